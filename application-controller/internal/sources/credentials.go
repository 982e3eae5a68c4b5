package sources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/application/repourl"
)

// loginKeys are the entries that say who signs in. A repository Secret with any of them takes nothing from a template.
var loginKeys = []string{
	"username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData", "githubAppPrivateKey",
	"gcpServiceAccountKey", "azureServicePrincipalClientSecret",
}

// entry is a repository Secret or a template.
type entry struct {
	name, project string
	data          map[string][]byte
	address       repourl.Address
}

func (e *entry) word(key string) string { return (&access.Secret{Data: e.data}).Word(key) }

// known holds the Secrets that one project may use, its own first.
type known struct{ repositories, templates []*entry }

func (p *Provider) knownCredentials(ctx context.Context, project string) (known, error) {
	repositories, err := p.namespace.Secrets(ctx, control.RepositorySecret)
	if err != nil {
		return known{}, err
	}
	templates, err := p.namespace.Secrets(ctx, control.TemplateSecret)
	return known{repositories: usable(repositories, project), templates: usable(templates, project)}, err
}

func usable(secrets []corev1.Secret, project string) []*entry {
	var own, common []*entry
	for i := range secrets {
		secret := &access.Secret{Data: secrets[i].Data}
		e := &entry{name: secrets[i].Name, project: secret.Word("project"), data: secret.Data}
		var err error
		switch e.address, err = repourl.Parse(secret.Word("url")); {
		case err != nil || secret.Err != nil:
			// It cannot be told whom, or what, this one is for.
		case e.project == "":
			common = append(common, e)
		case e.project == project:
			own = append(own, e)
		}
	}
	return append(own, common...)
}

// repositoryAt returns the address's repository Secret, or nil. With orAbove, that of a folder of its registry will do.
func (k known) repositoryAt(a repourl.Address, orAbove bool) *entry {
	return longest(k.repositories, func(e *entry) bool {
		return a.SameAs(e.address) || (orAbove && a.IsRegistry() && a.Below(e.address))
	})
}

// repositoryNamed returns the Secret of the Helm repository that an alias stands for, or nil.
func (k known) repositoryNamed(name string) *entry {
	for _, e := range k.repositories {
		if kind := e.word("type"); e.word("name") == name && (kind == "helm" || kind == "oci") {
			return e
		}
	}
	return nil
}

// longest returns the first of the fitting entries with the longest path.
func longest(entries []*entry, fits func(*entry) bool) (best *entry) {
	for _, e := range entries {
		if fits(e) && (best == nil || len(e.address.Path()) > len(best.address.Path())) {
			best = e
		}
	}
	return best
}

// credentials are the Secrets for one repository. The first that has an entry decides it.
type credentials []*entry

// choose adds a template to the repository's Secret, which may be nil, unless that has a login.
func (k known) choose(a repourl.Address, repository *entry) (c credentials) {
	if repository != nil {
		c = append(c, repository)
		if slices.ContainsFunc(loginKeys, func(key string) bool { return repository.word(key) != "" }) {
			return c
		}
	}
	if template := longest(k.templates, func(e *entry) bool { return a.StartsWith(e.address) }); template != nil {
		c = append(c, template)
	}
	return c
}

func (c credentials) merged() *access.Secret {
	data := map[string][]byte{}
	for _, e := range slices.Backward(c) {
		for key, value := range e.data {
			if e.word(key) != "" || data[key] == nil {
				data[key] = value
			}
		}
	}
	return &access.Secret{Data: data}
}

// identity outlasts a new password. It does not outlast a move to another project, which must not inherit what was fetched.
func (c credentials) identity() (parts []string) {
	for _, e := range c {
		parts = append(parts, e.name, e.project)
	}
	return parts
}

func (c credentials) String() string {
	var names []string
	for _, e := range c {
		names = append(names, fmt.Sprintf("the Secret '%s'", e.name))
	}
	return strings.Join(names, " with ")
}
