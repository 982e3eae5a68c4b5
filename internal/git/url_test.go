package git

import "testing"

func mustParse(t *testing.T, raw string) URL {
	t.Helper()
	u, err := ParseURL(raw)
	if err != nil {
		t.Fatalf("%s: %v", raw, err)
	}
	return u
}

func TestSubmoduleURLs(t *testing.T) {
	parent := mustParse(t, "ssh://git@git.example.com/~ann@example.com/top.git")
	for raw, want := range map[string]string{
		"../lib.git":                        "ssh://git.example.com/~ann@example.com/lib.git",
		"./lib":                             "ssh://git.example.com/~ann@example.com/top.git/lib",
		"../../../../other.example.com/lib": "ssh://git.example.com/other.example.com/lib",
		"git@git.example.com:org/lib.git":   "ssh://git.example.com/org/lib.git",
		"https://u:pw@example.com/lib?a=b":  "https://example.com/lib",
	} {
		if got, err := parent.submodule(raw); err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v, want %s", raw, got, err, want)
		}
	}
}

func TestWhereCredentialsMayGo(t *testing.T) {
	for _, c := range []struct {
		home, other string
		want        bool
	}{
		{"https://example.com/a", "https://EXAMPLE.com:443/b", true},
		{"http://example.com/a", "https://example.com/a", true},
		{"https://example.com/a", "http://example.com/a", false},
		{"https://example.com/a", "http://example.com:443/a", false},
		{"https://example.com/a", "https://example.com:8443/a", false},
		{"https://example.com/a", "https://sub.example.com/a", false},
		{"http://example.com/a", "https://example.org/a", false},
	} {
		if got := mustParse(t, c.home).vouchesFor(mustParse(t, c.other)); got != c.want {
			t.Errorf("from %s to %s: got %t", c.home, c.other, got)
		}
	}
}

func TestAPasswordIsNotTakenForAPortAndAPath(t *testing.T) {
	for _, password := range []string{"12/34", "1/~x", "/~x", "1?/~x", "1#/~x", "a@b/~x"} {
		if u, err := ParseAddress("https://ann:" + password + "@git.example.com/app"); err == nil {
			t.Errorf("with the password %q, the URL is shown as %s", password, u)
		}
	}
}
