package inspect

import "testing"

func TestAURLShowsNoCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://git.example.com/a.git":                  "https://git.example.com/a.git",
		"https://bot:secret@git.example.com/a":           "https://***@git.example.com/a",
		"https://secret@git.example.com/a":               "https://***@git.example.com/a",
		"https://bot:se/c#r@e t@git.example.com/a":       "https://***@git.example.com/a",
		"https://bot:se?cret@git.example.com/a":          "https://***",
		"https://charts.example.com/?sig=se@cret":        "https://***",
		"https://charts.example.com/a?sig=secret":        "https://charts.example.com/a?***",
		"ssh://git@git.example.com:22/a":                 "ssh://git@git.example.com:22/a",
		"ssh://git:secret@git.example.com/a":             "ssh://***@git.example.com/a",
		"oci://registry.example.com/a@sha256:0123abcd":   "oci://registry.example.com/a@sha256:0123abcd",
		"oci://u:secret@r.example.com/a@sha256:0123abcd": "oci://***@r.example.com/a@sha256:0123abcd",
		"key:secret@bucket.example.com":                  "***@bucket.example.com",
		"":                                               "",
	} {
		if got := HideInURL(address); got != want {
			t.Errorf("%q is shown as %q, want %q", address, got, want)
		}
	}
	got := HideCredentials(`Get "https://a:b@example.com/x?t=c": ask jo@example.com`)
	if want := `Get "https://***@example.com/x?***": ask jo@example.com`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheKubeletsPartOfAProbeFailureIsKept(t *testing.T) {
	for message, want := range map[string]string{
		"Liveness probe failed: token=secret":                                                                  "Liveness probe failed",
		"Readiness probe failed: HTTP probe failed with statuscode: 503":                                       "",
		`Readiness probe failed: Get "http://10.0.0.1:80/": dial tcp 10.0.0.1:80: connect: connection refused`: "",
	} {
		if want == "" {
			want = message
		}
		if got := probeFailure.FindString(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
