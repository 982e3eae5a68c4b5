package pulls

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githost"
	"github.com/winchcd/winch/internal/githubapp"
)

const (
	publicGitHub = "https://api.github.com"
	publicGitLab = "https://gitlab.com"
	// These are the largest pages that the hosts give by default.
	hostedPageSize, giteaPageSize = 100, 50
)

var gitLabStates = []string{"opened", "closed", "merged", "locked", "all"}

// repository is one list of pull requests, and the way to it.
type repository struct {
	name string
	api  githost.API
	// path has the oldest first, so that a new request moves no other to another page.
	path     string
	pageSize int
	// labels are those that the host does not check itself.
	labels []string
	// account stands for the host and all the credentials.
	account digest
}

// target is what a generator says of a repository, whatever its host.
type target struct {
	repository
	root *url.URL
	// place is the repository's path below root.
	place []string
	token string
	// tls and app are in the form of a source's Secret.
	tls, app map[string][]byte
}

func (l *Lister) locate(ctx context.Context, generator *argov1.PullRequestGenerator, refs references) (*repository, error) {
	var t *target
	var field string
	var err error
	switch {
	case generator.GitHub != nil:
		field = "github"
		t, err = gitHub(ctx, generator.GitHub, refs)
	case generator.GitLab != nil:
		field = "gitlab"
		t, err = gitLab(ctx, generator.GitLab, refs)
	case generator.Gitea != nil:
		field = "gitea"
		t, err = gitea(ctx, generator.Gitea, refs)
	default:
		return nil, errors.New("one of github, gitlab and gitea is needed")
	}
	if err == nil {
		err = l.connect(t)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return &t.repository, nil
}

func (l *Lister) connect(t *target) error {
	// A server would resolve dots, and the request would go to another of its endpoints.
	if slices.ContainsFunc(t.place, func(element string) bool {
		return slices.ContainsFunc(strings.Split(element, "/"), func(part string) bool { return strings.Trim(part, ".") == "" })
	}) {
		return fmt.Errorf("%q does not name a repository", t.name)
	}
	tls, err := access.ReadTLS(t.tls)
	if err != nil {
		return err
	}
	a := &t.api
	a.Base, a.Site = t.root.String()+githost.Path(t.place...), t.root.Host
	a.UserAgent, a.Timeout = "winch-application-controller", listingTimeout.String()
	a.Authorities = cmp.Or(a.Authorities, "the controller's SSL_CERT_DIR")
	a.Transport = l.connections.Impatient(access.Route{TLS: tls})
	switch {
	case t.app != nil:
		a.Login.Tokens = &l.tokens
		a.Login.App, err = githubapp.Read(t.app)
	case t.token != "" && a.GitHub:
		a.Login.Header = githost.GitHubHeader(t.token)
	case t.token != "":
		a.Login.Header = map[string]string{"Authorization": "Bearer " + t.token}
	}
	t.account = sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", t.root, t.token, t.tls, t.app))
	return err
}

func gitHub(ctx context.Context, spec *argov1.GitHubPullRequests, refs references) (t *target, err error) {
	t = &target{place: []string{"repos", spec.Owner, spec.Repo}, repository: repository{
		name: spec.Owner + "/" + spec.Repo, labels: spec.Labels, pageSize: hostedPageSize,
		path: fmt.Sprint("/pulls?state=open&sort=created&direction=asc&per_page=", hostedPageSize),
		api:  githost.API{GitHub: true, Right: `"Pull requests: read", or the scope repo`},
	}}
	if t.root, err = gitHubRoot("api", spec.API); err != nil {
		return nil, err
	}
	if spec.AppSecretName == "" {
		t.token, err = refs.token(ctx, spec.TokenRef)
		return t, err
	}
	home, err := refs.app(ctx, spec, t)
	if err != nil {
		return nil, fmt.Errorf("appSecretName: %w", err)
	}
	if spec.API != "" && !access.VouchesFor(home, t.root) {
		return nil, fmt.Errorf("api is at %s, but the App of Secret '%s' belongs to %s, and its token goes nowhere else", t.root.Host, spec.AppSecretName, home.Host)
	}
	t.root = home
	return t, nil
}

// gitHubRoot takes an Enterprise server's address with or without the path of its API.
func gitHubRoot(field, address string) (*url.URL, error) {
	root, err := apiRoot(field, cmp.Or(address, publicGitHub), "/api/v3")
	switch {
	case err != nil:
		return nil, err
	case root.Host == "github.com":
		return url.Parse(publicGitHub)
	case strings.HasPrefix(root.Host, "api.") && !strings.Contains(address, "/api/v3"):
		root.Path = strings.TrimSuffix(root.Path, "/api/v3")
	}
	return root, nil
}

func gitLab(ctx context.Context, spec *argov1.GitLabPullRequests, refs references) (t *target, err error) {
	state := cmp.Or(spec.PullRequestState, "all")
	if !slices.Contains(gitLabStates, state) {
		return nil, fmt.Errorf("pullRequestState: %q is none of %s", state, strings.Join(gitLabStates, ", "))
	}
	query := url.Values{"state": {state}, "order_by": {"created_at"}, "sort": {"asc"}, "per_page": {strconv.Itoa(hostedPageSize)}}
	if len(spec.Labels) > 0 {
		query.Set("labels", strings.Join(spec.Labels, ","))
	}
	t = &target{place: []string{"projects", spec.Project}, tls: trust(spec.Insecure), repository: repository{
		name: spec.Project, pageSize: hostedPageSize, path: "/merge_requests?" + query.Encode(),
		api: githost.API{Right: "the scope read_api", Authorities: "caRef"},
	}}
	if t.root, err = apiRoot("api", cmp.Or(spec.API, publicGitLab), "/api/v4"); err != nil {
		return nil, err
	}
	if t.tls["ca.crt"], err = refs.authorities(ctx, spec.CARef); err != nil {
		return nil, fmt.Errorf("caRef: %w", err)
	}
	t.token, err = refs.token(ctx, spec.TokenRef)
	return t, err
}

func gitea(ctx context.Context, spec *argov1.GiteaPullRequests, refs references) (t *target, err error) {
	t = &target{place: []string{"repos", spec.Owner, spec.Repo}, tls: trust(spec.Insecure), repository: repository{
		name: spec.Owner + "/" + spec.Repo, labels: spec.Labels, pageSize: giteaPageSize,
		path: fmt.Sprint("/pulls?state=open&sort=oldest&limit=", giteaPageSize),
		api:  githost.API{Right: "the scope read:repository"},
	}}
	if t.root, err = apiRoot("api", spec.API, "/api/v1"); err != nil {
		return nil, err
	}
	t.token, err = refs.token(ctx, spec.TokenRef)
	return t, err
}

func trust(insecure bool) map[string][]byte {
	return map[string][]byte{access.SkipVerifyKey: strconv.AppendBool(nil, insecure)}
}

// apiRoot adds suffix unless the address has it. Its error does not repeat the address, which may hold a password.
func apiRoot(field, address, suffix string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !access.IsHTTP(parsed) || parsed.User != nil || parsed.RawQuery+parsed.Fragment != "" {
		return nil, fmt.Errorf("%s must be an http:// or https:// URL, with no user, password or query", field)
	}
	return &url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host), Path: strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), suffix) + suffix}, nil
}
