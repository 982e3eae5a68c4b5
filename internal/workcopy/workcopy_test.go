package workcopy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/artifact"
)

func write(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		name = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestLocate(t *testing.T) {
	top := write(t, map[string]string{
		"repo/.git": "", "repo/apps/prod/a": "", "repo/apps/test/a": "", "repo/k8s/k8s/a": "",
		"export/apps/prod/a": "", "export/k8s/k8s/a": "", "k8s/.git": "", "k8s/k8s/a": "", "prod/.git": "",
	})
	for _, c := range []struct{ dir, specPath, want string }{
		{"repo/apps/prod", "./apps/prod/", "repo apps/prod"},
		{"repo", "/apps/prod", "repo apps/prod"},
		{"repo/apps/test", "apps/prod", "repo apps/test"},
		{"repo/apps", "", "repo/apps ."},
		{"repo/k8s", "k8s", "repo k8s"},
		{"k8s", "k8s", "k8s k8s"},
		{"export/apps/prod", "apps/prod", "export apps/prod"},
		{"export", "apps/prod", "export apps/prod"},
		{"export/apps/prod", "elsewhere", "export/apps/prod ."},
		{"export/k8s", "k8s", "may be spec.path"},
		{"repo", "missing", `has no folder "missing"`},
		{"prod", "prod", `has no folder "prod"`},
		{"repo/apps/prod/a", ".", "is not a folder"},
		{"nothing", ".", "no such file"},
	} {
		at, err := Locate(filepath.Join(top, c.dir), c.specPath)
		if got := strings.TrimPrefix(at.Root, top+"/") + " " + at.Path; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s for %q: got %s, %v; want %s", c.dir, c.specPath, got, err, c.want)
		}
	}
}

func TestSnapshotHoldsWhatASourceWouldServe(t *testing.T) {
	for name, c := range map[string]struct{ sourceignore, extra, want string }{
		"built-in rules": {want: "app/été.yaml app/draft.yaml app/forced.local"},
		"own rules":      {sourceignore: "\uFEFFdraft.yaml\r\n", want: "app/été.yaml app/forced.local .sops.yaml"},
		"spec.ignore":    {sourceignore: "draft.yaml", extra: "/*\n!/app/draft.yaml", want: "app/draft.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			all := []string{"app/été.yaml", "app/draft.yaml", "app/forced.local", "app/mine.local", "cache/a.yaml", ".sops.yaml"}
			files := map[string]string{".gitignore": "*.local\ncache/", "app/.sourceignore": c.sourceignore}
			for _, name := range all {
				files[name] = name
			}
			root := write(t, files)
			for _, line := range []string{"init", "add --force app/forced.local"} {
				if out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", root}, strings.Fields(line)...)...).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
			}
			snapshot, err := Snapshot(t.Context(), root, c.extra)
			if err != nil {
				t.Fatal(err)
			}
			defer snapshot.Release()
			var got []string
			for _, name := range all {
				if snapshot.Stat(name).Kind == artifact.File {
					content, _ := snapshot.ReadFile(name)
					got = append(got, string(content))
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func TestSnapshotWholeFollowsOnlyLinksToWhatIsCommitted(t *testing.T) {
	top := write(t, map[string]string{"outside": "secret", "repo/.git/config": "secret", "repo/base/a.yaml": "a", "repo/.sourceignore": "base", "repo/app/b.yaml": "b"})
	for link, target := range map[string]string{
		"app/base": "../base", "app/file.yaml": "base/a.yaml", "base/loop": "../app", "app/git": "../.git/config", "app/gone": "nothing",
	} {
		if err := os.Symlink(target, filepath.Join(top, "repo", link)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := SnapshotWhole(t.Context(), filepath.Join(top, "repo"))
	if err != nil {
		t.Fatal(err)
	}
	defer files.Release()
	for name, want := range map[string]string{
		"base/a.yaml": "a", "app/base/a.yaml": "a", "app/file.yaml": "a", "app/base/loop/b.yaml": "b", "app/git": "", "app/gone": "",
	} {
		if got, _ := files.ReadFile(name); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if err := os.Symlink("../../outside", filepath.Join(top, "repo", "app", "out")); err != nil {
		t.Fatal(err)
	}
	if _, err := SnapshotWhole(t.Context(), filepath.Join(top, "repo")); err == nil || !strings.Contains(err.Error(), "outside the repository") {
		t.Errorf("got %v", err)
	}
}
