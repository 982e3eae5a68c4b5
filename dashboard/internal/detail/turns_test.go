package detail

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneNamespaceCannotHoldEveryTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		renders := newTurns()
		var releases []func()
		ask := func(namespaces, want string) {
			t.Helper()
			var granted string
			for namespace := range strings.SplitSeq(namespaces, "") {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				if release, err := renders.take(ctx, namespace); err == nil {
					granted, releases = granted+namespace, append(releases, release)
				}
				cancel()
			}
			if granted != want {
				t.Errorf("of %s, %s got a turn, want %s", namespaces, granted, want)
			}
		}
		ask("aaaabcbd", "aabc")
		releases[0]()
		releases = releases[1:]
		ask("ba", "b")
		for _, release := range releases {
			release()
		}
		if len(renders.shares)+len(renders.all) > 0 {
			t.Errorf("%d namespaces and %d turns are left", len(renders.shares), len(renders.all))
		}
	})
}
