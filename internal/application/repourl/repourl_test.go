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
