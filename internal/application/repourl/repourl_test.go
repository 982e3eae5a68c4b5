package repourl

import "testing"

func TestRepositoryIsTheSameOverHTTPAndSSH(t *testing.T) {
	for url, same := range map[string]bool{
		"https://me@Git.invalid:443/Org/App.git/": true, "git@git.invalid:org/app.git": true, "ssh://git@git.invalid:2222/org/app": true,
		"https://git.invalid:8443/org/app": false, "https://git.invalid/org/apps": false, "git@other.invalid:org/app": false, "": false,
	} {
		if got := Repository(url); (got == "git.invalid/org/app") != same {
			t.Errorf("%s is %q", url, got)
		}
	}
}

func TestAPersonalPathIsTakenUnlessItMayBeAPassword(t *testing.T) {
	for url, taken := range map[string]bool{
		"https://git.invalid/scm/~ann@example.com/app": true, "https://ann@git.invalid/~ann@example.com/app": true,
		"ssh://git@git.invalid:7999/~ann@example.com/app": true, "git@git.invalid:~ann@example.com/app": true,
		"https://[2001:db8::1]/~ann@example.com/app": true, "https://ann:pw@git.invalid:8443/~ann%40example.com/app": true,
		"https://ann:1/~x@git.invalid/app": false, "https://ann:/~x@git.invalid/app": false, "https://ann:a@b/~x@git.invalid/app": false,
		"https://ann@example.com:1/~x@git.invalid/app": false, "ssh://ann:1/~x@git.invalid/app": false, "ann:1/~x@git.invalid/app": false,
	} {
		if a, err := Parse(url); (err == nil) != taken {
			t.Errorf("%s reads as %s, %v", url, a, err)
		}
	}
}
