package artifact_test

import (
	"maps"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/winchcd/winch/internal/artifact"
)

func TestChangesAreListedWithTheFoldersAboveThem(t *testing.T) {
	t.Parallel()
	snapshot := func(files map[string]string) *artifact.Artifact {
		dir, tree := t.TempDir(), fstest.MapFS{}
		for name, content := range files {
			tree[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if err := os.CopyFS(dir, tree); err != nil {
			t.Fatal(err)
		}
		a, err := artifact.FromDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(a.Release)
		return a
	}
	before := snapshot(map[string]string{"apps/same/a": "1", "apps/edited/deep/a": "1", "apps/shrunk/a": "1", "apps/shrunk/b": "1", "docs/a": "1"})
	after := snapshot(map[string]string{"apps/same/a": "1", "apps/edited/deep/a": "2", "apps/shrunk/a": "1", "apps/new/a": "1", "docs/a": "1"})
	want := []string{".", "apps", "apps/edited", "apps/edited/deep", "apps/edited/deep/a", "apps/new", "apps/new/a", "apps/shrunk"}
	if got := slices.Sorted(maps.Keys(after.ChangedSince(before))); !slices.Equal(got, want) {
		t.Errorf("changed: %q, want %q", got, want)
	}
	if got := after.ChangedSince(after); len(got) > 0 {
		t.Errorf("an artifact differs from itself in %v", got)
	}
}
