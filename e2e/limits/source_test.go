//go:build e2e

package limits

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/winchcd/winch/e2e/stack"
)

// trySource has below fill the work tree, and past add to it.
func trySource(t *testing.T, below, past func(*app), parts ...string) {
	t.Helper()
	a := newWorld(t).newApp("large")
	below(a)
	good := a.commit("below")
	a.start(good)
	a.holds("below")
	source, before := stack.GitRepository(a.repo, time.Hour), a.versions()
	a.accepts(source, revisionOf(source), good)

	past(a)
	a.commit("above")
	a.must(a.stack.Announce(t.Context(), a.repo))
	a.refuses(source, revisionOf(source), parts...)
	a.othersCarryOn()
	a.serves(source.GetArtifact())
	a.untouchedSince(before)
}

func TestTheSizeOfASource(t *testing.T) {
	// Git's commit and trees count too.
	const limit, spare = 1 << 30, 4 << 10
	file := func(name string, size int) func(*app) {
		return func(a *app) { a.write(name, func(out io.Writer) error { return padded(out, "", "", size) }) }
	}
	others := spare - len(configMap("large", "above"))
	trySource(t, file("padding/large", limit-spare), file("padding/small", others+1), "1073741824 bytes", "--max-source-size")
}

func TestTheFilesOfASource(t *testing.T) {
	const limit = 200_000
	add := func(a *app, i int) {
		a.must(a.repo.Write(map[string]string{fmt.Sprintf("padding/%d/%d", i/1000, i): ""}))
	}
	trySource(t, func(a *app) {
		// The ConfigMap's file is the last.
		for i := range limit - 1 {
			add(a, i)
		}
	}, func(a *app) { add(a, limit) }, "200000 files", "--max-source-files")
}
