package project

import (
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

func TestNoSpellingOfAPortEscapesAVeto(t *testing.T) {
	p := shopWith(argov1.AppProjectSpec{SourceRepos: []string{
		"*", "!https://a.invalid/**", "!https://b.invalid:8443/**", "!ssh://c.invalid/**", "!d.invalid/**",
	}})
	for address, allowed := range map[string]bool{
		"https://a.invalid:/app": false, "https://a.invalid.:00443/app": false, "https://b.invalid:08443/app": false,
		"ssh://git@c.invalid:/app": false, "ssh://git@c.invalid:022/app": false, "d.invalid:443/app": false, "oci://d.invalid:/app": false,
		"https://a.invalid:4430/app": true, "https://b.invalid:/app": true, "d.invalid:5000/app": true,
	} {
		if err := p.PermitRepository(address); (err == nil) != allowed {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
