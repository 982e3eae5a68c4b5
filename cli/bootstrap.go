package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/winchcd/winch/cli/internal/bootstrap"
	"github.com/winchcd/winch/cli/internal/hosting"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/cli/internal/sshkey"
	"github.com/winchcd/winch/internal/git"
)

const bootstrapLong = `Commit Winch's manifests to a repository, install them, and make the cluster follow
that repository from then on.

A second run changes only what its flags change. To upgrade, run it with a new --tag.`

func (a *app) bootstrapCommand() *cobra.Command {
	cmd := group("bootstrap", "Install Winch, and make it manage itself from a Git repository", "")
	cmd.Long = bootstrapLong
	for _, child := range []*cobra.Command{
		a.bootstrapGitCommand(), a.bootstrapHostCommand(hosting.GitHub), a.bootstrapHostCommand(hosting.GitLab), a.bootstrapHostCommand(hosting.Gitea),
	} {
		first, _, _ := strings.Cut(child.Example, "\n")
		cmd.Example = joinPresent("\n", cmd.Example, first)
		cmd.AddCommand(child)
	}
	return cmd
}

// bootstrapFlags are those that every kind of host has.
type bootstrapFlags struct {
	set *pflag.FlagSet
	run bootstrap.Bootstrap
	git gitFlags

	branch, keyAlgorithm, ecdsaCurve string
	rsaBits                          int
}

func (a *app) bindBootstrapFlags(flags *pflag.FlagSet) *bootstrapFlags {
	f := &bootstrapFlags{set: flags, git: gitFlags{progress: a.progress}}
	const kept = "; without it, as before or else "
	run := &f.run
	flags.StringVar(&f.branch, "branch", "main", "Branch to commit to and to follow")
	flags.StringVar(&run.Path, "path", "", "The cluster's folder in the repository, such as clusters/prod; without it, the whole repository")
	flags.DurationVar(&run.Interval, "interval", 0, "How often the cluster looks for commits"+kept+"1m")
	flags.Bool("recurse-submodules", false, "Have the cluster fetch submodules too")
	flags.StringVar(&run.SecretName, "secret-name", "", "Secret for the cluster's login to Git"+kept+"the namespace's name")
	flags.StringVar(&run.MessageAppendix, "commit-message-appendix", "", "Text to end the commit's message with, such as '[ci skip]'")

	flags.StringVar(&run.Install.Registry, "registry", "", "Where the images are, such as registry.example.com/winch (required the first time)")
	flags.StringVar(&run.Install.Tag, "tag", "", "Tag of the images"+kept+"the version of this program")
	flags.StringVar(&run.Install.Profile, "profile", "", "One of "+strings.Join(install.Profiles(), ", ")+kept+"default")
	flags.StringSliceVar(&run.Install.Components, "components", nil, "Controllers to run"+kept+"all but "+install.ApplicationController+" and "+install.Dashboard)
	flags.StringSliceVar(&run.ExtraComponents, "components-extra", nil, "Controllers to run besides those")
	flags.StringVar(&run.Install.ControlNamespace, "control-namespace", "", "Namespace of the Applications"+kept+"argocd")
	flags.IntVar(&run.Install.SourceReplicas, "source-replicas", 0, "Replicas of source-controller"+kept+"1")
	flags.StringVar(&run.Install.ImagePullSecret, "image-pull-secret", "", "Secret in the namespace that holds the registry's credentials")
	flags.StringVar(&run.RegistryLogin, "registry-creds", "", "USER:PASSWORD to keep in that Secret")

	flags.Bool("token-auth", false, "Store your token in the cluster, and sync over HTTPS in place of a deploy key")
	flags.Bool("read-write-key", false, "Let the deploy key push, as image automation needs")
	flags.StringVar(&f.keyAlgorithm, "ssh-key-algorithm", "ecdsa", "Type of a new deploy key: rsa, ecdsa or ed25519")
	flags.IntVar(&f.rsaBits, "ssh-rsa-bits", 3072, "Size of a new RSA key")
	flags.StringVar(&f.ecdsaCurve, "ssh-ecdsa-curve", "p384", "Curve of a new ECDSA key: p256, p384 or p521")
	return f
}

// choice is nil for a boolean flag that was left out.
func (f *bootstrapFlags) choice(name string) *bool {
	if value, err := f.set.GetBool(name); err == nil && f.set.Changed(name) {
		return &value
	}
	return nil
}

func (f *bootstrapFlags) chosen(name string) bool {
	value := f.choice(name)
	return value != nil && *value
}

// runBootstrap completes the run with what every kind of host has in common.
func (a *app) runBootstrap(ctx context.Context, f *bootstrapFlags) (err error) {
	run, access := &f.run, &f.run.Access
	run.Progress, run.Install.Namespace, run.DefaultTag = a.progress, a.namespace, version
	run.RecurseSubmodules, access.TokenAuth, access.Writable = f.choice("recurse-submodules"), f.choice("token-auth"), f.choice("read-write-key")
	if f.chosen("token-auth") && f.chosen("read-write-key") {
		return usagef("--token-auth makes no deploy key, so --read-write-key cannot apply: the token's own rights count")
	}
	if access.NewKey, err = sshkey.Generate(f.keyAlgorithm, f.rsaBits, f.ecdsaCurve); err != nil {
		return usageError{err}
	}
	if err := run.Validate(); err != nil {
		return usageError{err}
	}
	if access.HTTP, err = f.git.httpSecret(); err != nil {
		return err
	}
	access.ShowKey = func(public []byte) { _, _ = a.stdout.Write(public) }
	access.KnownHosts = f.git.knownHosts
	if run.Config, err = a.restConfig(); err != nil {
		return err
	}
	if file := f.git.knownHostsFile; file != "" {
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("--known-hosts-file: %w", err)
		}
	}
	if err = run.Run(ctx); holdsError[bootstrap.FlagError](err) {
		return usageError{err}
	}
	return err
}

func (a *app) bootstrapGitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "git",
		Short: "Bootstrap from a repository that exists, on any Git server",
		Long: bootstrapLong + `

Your own key or password makes the commit. Over SSH the cluster gets a deploy key of
its own, whose public half is printed for you to register.`,
		Example: `  winch bootstrap git --url ssh://git@git.example.com/team/fleet.git --path clusters/prod --registry registry.example.com/winch
  GIT_PASSWORD=... winch bootstrap git --url https://git.example.com/team/fleet.git --token-auth --path clusters/prod --registry registry.example.com/winch
  winch bootstrap git --url ssh://git@git.example.com/team/fleet.git --path clusters/prod --tag v2`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	f := a.bindBootstrapFlags(flags)
	f.git.bind(flags)
	flags.StringVar(&f.run.URL, "url", "", "URL of the repository: ssh://, https:// or git@host:path (required)")
	flags.Bool("store-private-key", false, "Store --private-key-file in the cluster, in place of a new deploy key")
	flags.BoolVarP(&f.run.Access.NoWait, "silent", "s", false, "Fail if the deploy key is not registered yet, and do not wait for it")
	cmd.RunE = a.timed(func(ctx context.Context, _ []string) error {
		if err := f.checkGitURL(); err != nil {
			return err
		}
		if err := f.reachGitServer(ctx); err != nil {
			return err
		}
		return a.runBootstrap(ctx, f)
	})
	return cmd
}

func (f *bootstrapFlags) checkGitURL() error {
	if f.run.URL == "" {
		return usagef("--url is needed, such as ssh://git@git.example.com/team/fleet.git")
	}
	f.run.URL = git.ExpandSCP(f.run.URL)
	parsed, err := git.ParseURL(f.run.URL)
	if err != nil {
		return usagef("--url: %w", err)
	}
	parts, _ := url.Parse(f.run.URL) // It has just been parsed.
	_, hasPassword := parts.User.Password()
	switch ssh := parsed.IsSSH(); {
	case hasPassword || parts.RawQuery != "" || (!ssh && parts.User != nil):
		return usagef("--url is committed to Git, so it must hold no login or query: use --username and GIT_PASSWORD")
	case ssh && f.chosen("token-auth"):
		return usagef("--token-auth needs an https:// URL")
	case !ssh && f.chosen("read-write-key"):
		return usagef("--read-write-key needs an ssh:// URL")
	case !ssh && f.chosen("store-private-key"):
		return usagef("--store-private-key needs an ssh:// URL")
	case f.chosen("token-auth") && f.git.secret() == "":
		return usagef("--token-auth needs a password or token: set GIT_PASSWORD")
	case f.chosen("store-private-key") && f.git.privateKeyFile == "":
		return usagef("--store-private-key needs --private-key-file")
	}
	return nil
}

// reachGitServer gives the run the user's credentials.
func (f *bootstrapFlags) reachGitServer(ctx context.Context) (err error) {
	run := &f.run
	if !strings.HasPrefix(strings.ToLower(run.URL), "ssh:") {
		run.Repository, err = f.git.repository(ctx, run.URL, f.branch)
		return err
	}
	if run.Repository, err = f.git.committer(run.URL, f.branch); err != nil {
		return err
	}
	if f.chosen("store-private-key") {
		key, err := sshkey.ReadFile(f.git.privateKeyFile, f.git.secret())
		if err != nil {
			return fmt.Errorf("--private-key-file: %w", err)
		}
		run.Access.OwnKey, run.Access.Passphrase = &key, f.git.secret()
	}
	run.Access.DropOwnKey = f.choice("store-private-key") != nil && !f.chosen("store-private-key")
	run.SignIn = f.git.sshCredentials
	return nil
}
