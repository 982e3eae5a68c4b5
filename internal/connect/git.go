package connect

import (
	"context"
	"errors"
	"fmt"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/cloud/cloudgit"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/githubapp"
	"github.com/winchcd/winch/internal/refwatch"
)

// GitURL parses a GitRepository's URL, and checks that its provider fits.
func GitURL(spec *sourcev1.GitRepositorySpec) (git.URL, error) {
	u, err := git.ParseAddress(spec.URL)
	switch {
	case err != nil:
		return u, stall(sourcev1.URLInvalidReason, fmt.Errorf("spec.url: %w", err))
	case spec.ServiceAccountName != "" && !UsesCloud(spec):
		return u, stall(sourcev1.InvalidProviderConfigurationReason, errors.New("spec.serviceAccountName needs spec.provider aws or azure"))
	case spec.Provider == sourcev1.ProviderGitHub && (spec.SecretRef == nil || u.IsSSH()):
		return u, stall(sourcev1.InvalidProviderConfigurationReason, errors.New("spec.provider github needs spec.secretRef, and an HTTPS spec.url"))
	}
	return u, nil
}

// GitRef converts a reference, which may be nil.
func GitRef(ref *sourcev1.GitReference) git.Ref {
	if ref == nil {
		return git.Ref{}
	}
	return git.Ref{Commit: ref.Commit, Name: ref.Name, Tag: ref.Tag, SemVer: ref.SemVer, Branch: ref.Branch}
}

// SelectedRef is what a GitRepository follows.
func SelectedRef(spec *sourcev1.GitRepositorySpec) git.Ref {
	if spec.Revision != "" {
		return git.Ref{Revision: spec.Revision, TagPrefix: spec.TagPrefix}
	}
	return GitRef(spec.Reference)
}

// UsesCloud reports whether a GitRepository signs in with a cloud identity.
func UsesCloud(spec *sourcev1.GitRepositorySpec) bool {
	return spec.Provider == sourcev1.ProviderAWS || spec.Provider == sourcev1.ProviderAzure
}

// GitOptions gathers what is needed to reach a GitRepository at u, which GitURL gave.
func (c *Connector) GitOptions(ctx context.Context, refs *refwatch.Reader, repo *sourcev1.GitRepository, u git.URL) (git.Options, error) {
	options := git.Options{Tokens: &c.tokens, SSHKeyExchanges: c.keyExchanges, SSHHostKeyAlgorithms: c.hostKeyAlgorithms}
	secrets := SecretsIn(ctx, refs, repo.Namespace)
	var err error
	if options.Credentials, err = readGitCredentials(&repo.Spec, u, secrets); err != nil {
		return options, err
	}
	if options.Proxy, err = ReadSecret(secrets, "spec.proxySecretRef", repo.Spec.ProxySecretRef, access.ReadProxy); err == nil && UsesCloud(&repo.Spec) {
		options.Credentials, err = c.signInToCloud(ctx, refs, repo, u, options)
	}
	return options, err
}

func readGitCredentials(spec *sourcev1.GitRepositorySpec, u git.URL, secrets Secrets) (credentials git.Credentials, err error) {
	if spec.SecretRef == nil {
		if u.IsSSH() {
			err = stall(sourcev1.AuthenticationFailedReason, errors.New("an SSH spec.url needs spec.secretRef, with identity and known_hosts"))
		}
		return credentials, err
	}
	data, err := secrets(spec.SecretRef.Name)
	if err == nil {
		credentials, err = git.ReadCredentials(u, data)
	}
	if err != nil {
		return credentials, SecretFault(sourcev1.AuthenticationFailedReason, "spec.secretRef", spec.SecretRef.Name, err)
	}
	if spec.Provider == sourcev1.ProviderGitHub {
		credentials, err = credentials.WithGitHubApp(data)
	} else if githubapp.Describes(data) {
		err = errors.New("it describes a GitHub App, so spec.provider must be github")
	}
	if err != nil {
		return credentials, SecretFault(sourcev1.InvalidProviderConfigurationReason, "spec.secretRef", spec.SecretRef.Name, err)
	}
	return credentials, nil
}

// signInToCloud returns credentials that replace any password or token in spec.secretRef.
func (c *Connector) signInToCloud(ctx context.Context, refs *refwatch.Reader, repo *sourcev1.GitRepository, u git.URL, options git.Options) (git.Credentials, error) {
	verified, err := cloudgit.Verify(repo.Spec.Provider, u.String(), options.Credentials.TLS())
	if err != nil {
		return git.Credentials{}, CloudFault(fmt.Errorf("spec.provider %s: %w", repo.Spec.Provider, err))
	}
	id, err := c.Identity(ctx, refs, repo.Namespace, repo.Spec.ServiceAccountName, options.Proxy)
	if err != nil {
		return git.Credentials{}, err
	}
	login, err := verified.Login(ctx, id)
	return options.Credentials.WithLogin(login.Username, login.Password, login.BearerToken), CloudFault(err)
}
