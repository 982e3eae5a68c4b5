package repourl

import (
	"strings"
	"testing"
)

func FuzzWhatIsCheckedIsWhatIsFetched(f *testing.F) {
	for _, raw := range []string{
		"https://Example.com:443/team/App.git/", " http://ann:secret@example.com/a%20b\n", "git@example.com:team/app.git", "git@example.com",
		"ssh://git@[2001:db8::1]:2222/app", "example.com/charts/app", "oci://example.com:5000/app", "https://example.com/~ann@example.com/app",
		"https://example.com/a/%2e%2e/b", "https://example.com/a?b#c", "file:///app",
	} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		a, err := Parse(raw)
		if err != nil {
			return
		}
		for _, written := range []string{a.ForSpec(), a.String()} {
			again, err := Parse(written)
			if err != nil || !again.SameAs(a) || again.Login != nil || Climbs(again.URL.Path) {
				t.Errorf("%q is written as %q, which reads as %q at %q, %v", raw, written, again.Path(), again.Origin(), err)
			}
		}
	})
}

func FuzzAPasswordIsNeverShown(f *testing.F) {
	for _, around := range [][2]string{{"", ""}, {"12/", ""}, {"", "?a"}, {"a@", "#"}, {"%zz", ""}, {"", " é"}, {"1/~", ""}, {"/~", ""}, {"a@b/~", ""}} {
		f.Add(around[0], around[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const middle = "xyzzy"
		for _, scheme := range []string{"https://", "ssh://", "oci://", ""} {
			a, err := Parse(scheme + "ann:" + before + middle + after + "@example.com/app")
			shown := a.String() + " " + a.ForSpec()
			if err != nil {
				shown = err.Error()
			}
			if strings.Contains(shown, middle) {
				t.Errorf("the password %q shows in %q", before+middle+after, shown)
			}
		}
	})
}
