package project

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/lifecycle"
)

var (
	// scpLike matches user@host:path.
	scpLike = regexp.MustCompile(`^[^/]*@`)
	port    = regexp.MustCompile(`^(\d+|\*)$`)
	slashes = regexp.MustCompile(`//+`)
	// paddedPort matches zeros that a client ignores.
	paddedPort = regexp.MustCompile(`:0+(\d+)$`)
	// wandering matches a path that a server may resolve to another than the one that was checked.
	wandering = regexp.MustCompile(`(^|/)\.\.?(/|$)|\\`)

	// An address without a scheme is a registry's.
	defaultPorts = map[string]string{"https": ":443", "http": ":80", "ssh": ":22", "oci": ":443", "": ":443"}
)

// WithRepositories returns the project with the repositories allowed whose Secrets name it. Its vetoes still hold.
func (p Project) WithRepositories(secrets []corev1.Secret) Project {
	wider := *p.AppProject
	wider.Spec.SourceRepos = slices.Clip(wider.Spec.SourceRepos)
	for i := range secrets {
		if entries := (&access.Secret{Data: secrets[i].Data}); entries.Word("project") == p.Name && entries.Word("url") != "" {
			wider.Spec.SourceRepos = append(wider.Spec.SourceRepos, quote(normalise(entries.Word("url"))))
		}
	}
	return Project{&wider}
}

// PermitRepository checks the URL of a source, or of a chart's dependency.
func (p Project) PermitRepository(address string) error {
	parsed, err := repourl.Parse(address)
	if err != nil {
		return lifecycle.Stall(argov1.InvalidSpecReason, fmt.Errorf("repoURL %w", err))
	}
	address = normalise(parsed.String())
	if wandering.MatchString(address) {
		return p.errorf("spec.sourceRepos cannot vouch for a URL with a dot segment or a backslash, as '%s' has", address)
	}
	spellings := []string{address}
	// A chart's registry is written with and without its scheme.
	if bare := strings.TrimPrefix(address, "oci://"); !strings.Contains(bare, "://") {
		spellings = []string{bare, "oci://" + bare}
	}
	allowed := false
	for i, rule := range p.Spec.SourceRepos {
		pattern, vetoes := strings.CutPrefix(rule, "!")
		normal := normalise(pattern)
		if pattern != "*" && !slices.ContainsFunc(spellings, func(spelling string) bool { return paths.match(normal, spelling) }) {
			continue
		}
		if vetoes {
			return p.errorf("spec.sourceRepos[%d] forbids the repository '%s'", i, address)
		}
		allowed = true
	}
	if !allowed {
		return p.errorf("spec.sourceRepos does not allow the repository '%s'", address)
	}
	return nil
}

// normalise makes the spellings of a URL, or of a pattern for URLs, equal. It drops the user and password.
func normalise(address string) string {
	address = strings.TrimSpace(address)
	scheme, rest, hasScheme := strings.Cut(address, "://")
	scp := !hasScheme && scpLike.MatchString(address)
	if scheme = strings.ToLower(scheme); scp {
		scheme, rest = "ssh", address
	} else if !hasScheme {
		scheme, rest = "", address
	}
	host, path, _ := strings.Cut(rest, "/")
	login := host
	if scp {
		// What follows the colon is a path, which may hold an @ too.
		login, _, _ = strings.Cut(host, ":")
	}
	host = host[strings.LastIndexByte(login, '@')+1:]
	if name, after, found := strings.Cut(host, ":"); found && scheme == "ssh" && !strings.Contains(name, "[") && (scp || !port.MatchString(after)) {
		host, path = name, after+"/"+path
	}
	// An empty port is the default one.
	host = strings.TrimSuffix(paddedPort.ReplaceAllString(host, ":$1"), ":")
	host = strings.TrimSuffix(strings.TrimSuffix(host, defaultPorts[scheme]), ".")
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	address = strings.ToLower(slashes.ReplaceAllString(host+"/"+path, "/"))
	address = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(address, "/"), ".git"), "/")
	if scheme == "" {
		return address
	}
	return scheme + "://" + address
}
