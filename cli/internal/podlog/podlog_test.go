package podlog

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestLinesAreReadableAndSafe(t *testing.T) {
	for line, want := range map[string]string{
		`{"level":"info","ts":"x","msg":"Starting","namespace":"gitops","shard":""}`:                                                                               "info pod - Starting namespace=gitops",
		`{"level":"error","msg":"Failed","controller":"x","kind":"Alert","namespace":"n","name":"a","error":"no\nway\u001b","for":"two words","n":3,"list":["a"]}`: `error Alert/a.n - Failed: no way� for="two words" list=["a"] n=3`,
		`{"level":"error","msg":"The pass panicked","stack":"main.f()\n\t/f.go:1\n"}`:                                                                              "error pod - The pass panicked\n  main.f()\n  /f.go:1",
		`{"time":"x","level":"INFO","msg":"Synced","user":"ana","kind":"Kustomization","namespace":"n","name":"a"}`:                                                "info Kustomization/a.n - Synced user=ana",
		"panic: nil map\x1b[2J": "- pod - panic: nil map�[2J",
		`{"other":"json"}`:      `- pod - {"other":"json"}`,
		`{"level":"info","ms`:   `- pod - {"level":"info","ms`,
		"null":                  "- pod - null",
	} {
		e := Parse(line)
		e.Time, e.Pod = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC), "pod"
		if got := e.String(); got != "2026-03-02T09:00:00.000Z "+want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestALogThatIsTakenUpAgainGivesEachLineOnce(t *testing.T) {
	const start = "2026-03-02T09:00:00.1Z a\n2026-03-02T09:00:00.2Z b\n"
	long := strings.Repeat("e", 1<<20)
	var at cursor
	var got []string
	scan := func(log io.Reader) error {
		return at.scan(log, func(_ time.Time, line string) { got = append(got, line) })
	}
	cut := errors.New("cut")
	if err := scan(io.MultiReader(strings.NewReader(start+"2026-03-02T09:00:00.2Z ha"), iotest.ErrReader(cut))); !errors.Is(err, cut) {
		t.Errorf("got the error %v", err)
	}
	// Lines of stdout and stderr may be a little out of order.
	rest := "2026-03-02T09:00:00.2Z half\n2026-03-02T09:00:00.4Z c\n2026-03-02T09:00:00.3Z d\n2026-03-02T09:00:01Z " + long
	for range 2 {
		if err := scan(strings.NewReader(start + rest)); err != nil {
			t.Error(err)
		}
	}
	if all := strings.Join(got, " "); all != "a b half c d "+long {
		t.Errorf("got %.40s", all)
	}
	if err := scan(strings.NewReader("unable to retrieve container logs")); err == nil {
		t.Error("the kubelet's complaint is lost")
	}
}
