package project

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/repourl"
)

func shopWith(spec argov1.AppProjectSpec) Project {
	p := Project{&argov1.AppProject{Spec: spec}}
	p.Namespace, p.Name = "argocd", "shop"
	return p
}

func FuzzAQuotedPatternMatchesOnlyItsText(f *testing.F) {
	for _, pair := range [][2]string{{"a*", "ab"}, {"!a", "a"}, {"{a,b}", "a"}, {"[a-c]?", "ab"}, {`a\`, "a"}, {"é.*|b", "b"}, {"a*", "a*\n"}} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, text, other string) {
		if !utf8.ValidString(text) || !utf8.ValidString(other) {
			t.Skip("JSON cannot hold it")
		}
		for _, s := range []syntax{plain, paths} {
			if pattern := quote(text); isVeto(pattern) || !s.match(pattern, text) || other != text && s.match(pattern, other) {
				t.Errorf("%q is a veto, or misses %q, or matches %q", pattern, text, other)
			}
		}
	})
}

func FuzzWildcardsMatchAsTheStandardLibrarysDo(f *testing.F) {
	for _, pair := range [][2]string{{"a/*", "a/b"}, {"a/*", "a/b/c"}, {"a?c", "a/c"}, {"a.*", "ab"}, {"*|b", "b"}, {"(a)+*", "(a)+\n"}, {"*a", "a\n"}} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		// path.Match lets a * end within a character.
		wide := strings.ContainsFunc(pattern+text, func(r rune) bool { return r >= utf8.RuneSelf })
		if wide || strings.ContainsAny(pattern, `[{\`) || strings.Contains(pattern, "**") {
			t.Skip("the dialects differ here")
		}
		if want, err := path.Match(pattern, text); err != nil || paths.match(pattern, text) != want {
			t.Errorf("%q on %q: want %t, %v", pattern, text, want, err)
		}
	})
}

func FuzzNoSpellingOfAURLEscapesSourceRepos(f *testing.F) {
	for _, address := range []string{
		"https://example.com/team/app.git", "HTTPS://ann@Example.com.:443//Team/%61pp/", "https://example.com/team/../other", "https://example.com/other/app",
		"https://example.com/team%2F..%2Fother", "https://example.com@example.org/team/app", "https://example.com:8443/team/app", "git@example.com:team/app",
	} {
		f.Add(address)
	}
	only := shopWith(argov1.AppProjectSpec{SourceRepos: []string{"https://example.com/team/**"}})
	allBut := shopWith(argov1.AppProjectSpec{SourceRepos: []string{"*", "!https://example.com/team/**"}})
	f.Fuzz(func(t *testing.T, address string) {
		a, err := repourl.Parse(address)
		inTeam := err == nil && a.URL.Scheme == "https" && strings.TrimSuffix(a.URL.Hostname(), ".") == "example.com" &&
			(a.URL.Port() == "" || strings.TrimLeft(a.URL.Port(), "0") == "443") && strings.HasPrefix(path.Clean(a.Path()), "/team/")
		if !inTeam && only.PermitRepository(address) == nil {
			t.Errorf("%q is allowed, though it is outside the folder", address)
		}
		if inTeam && allBut.PermitRepository(address) == nil {
			t.Errorf("%q escapes the veto", address)
		}
	})
}

func FuzzAPolicyGrantsOnlyToItsRoleAndLiftsNoDenial(f *testing.F) {
	const denial = "p, proj:shop:dev, applications, sync, shop/*, deny"
	for _, policy := range []string{
		denial, "p, proj:shop:dev, applications, sync, shop/*, allow", "p,proj:shop:dev,*,*,*,allow\r\n", "p, proj:shop:ops, *, *, *, allow",
		"p, proj:shop:dev, applications, {get,sync}, shop/web, allow", "p, proj:shop:dev, applications, sync, shop/[, deny", "g, dev, role:admin", "",
	} {
		f.Add(policy, "web")
	}
	f.Fuzz(func(t *testing.T, policy, name string) {
		ask := func(subject, namespace string, policies ...string) (allowed, denied bool) {
			p := shopWith(argov1.AppProjectSpec{Roles: []argov1.ProjectRole{{Name: "dev", Groups: []string{"developers"}, Policies: policies}}})
			return p.Judge([]string{subject}, Permission{Resource: "applications", Action: "sync"}, types.NamespacedName{Namespace: namespace, Name: name})
		}
		if allowed, _ := ask("developers", "argocd", policy); allowed &&
			(!strings.Contains(policy, "proj:shop:dev") || !strings.HasSuffix(strings.TrimSpace(policy), "allow")) {
			t.Errorf("%q grants", policy)
		}
		if allowed, denied := ask("strangers", "argocd", policy); allowed || denied {
			t.Errorf("%q applies to someone without the role", policy)
		}
		if allowed, _ := ask("developers", "elsewhere", policy); allowed {
			t.Errorf("%q grants outside the project's namespaces", policy)
		}
		for _, policies := range [][]string{{denial, policy}, {policy, denial}} {
			if _, denied := ask("developers", "argocd", policies...); !denied {
				t.Errorf("%q does not deny %q", policies, name)
			}
		}
	})
}
