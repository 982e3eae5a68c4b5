package workcopy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/ignore"
)

// Snapshot returns the files under root that a source would serve if they were
// committed. extraRules is the source's spec.ignore. The caller must release the artifact.
func Snapshot(ctx context.Context, root, extraRules string) (*artifact.Artifact, error) {
	entries, _, err := list(ctx, root)
	if err != nil {
		return nil, err
	}
	rules, err := readRules(root, entries, extraRules)
	if err != nil {
		return nil, err
	}
	return gather(ctx, root, slices.DeleteFunc(entries, func(e entry) bool { return rules.Excludes(e.name, e.isFolder) }))
}

func gather(ctx context.Context, root string, entries []entry) (*artifact.Artifact, error) {
	// FromDir takes a whole folder, so what is kept is gathered in one that only this user can read.
	kept, err := os.MkdirTemp("", "winch-path-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(kept) }()
	for _, e := range entries {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := e.copy(root, kept); err != nil {
			return nil, err
		}
	}
	return artifact.FromDir(kept)
}

type entry struct {
	name     string
	isFolder bool
	// linked is the content, if a link leads to it.
	linked *io.SectionReader
}

func (e entry) in(dir string) string { return filepath.Join(dir, filepath.FromSlash(e.name)) }

// list leaves out what Git would not commit. Symbolic links, which no artifact holds, are named apart.
func list(ctx context.Context, root string) (entries []entry, links []string, err error) {
	// Without git, or outside a checkout, nothing is left out for this reason.
	ask := exec.CommandContext(ctx, "git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	ask.Dir = root
	answer, _ := ask.Output()
	uncommitted := map[string]bool{}
	for name := range strings.SplitSeq(string(answer), "\x00") {
		uncommitted[strings.TrimSuffix(name, "/")] = true
	}

	err = fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return cmp.Or(err, ctx.Err())
		case path.Base(name) == ".git" || uncommitted[name]:
			if d.IsDir() {
				return fs.SkipDir
			}
		case d.IsDir() || d.Type().IsRegular():
			entries = append(entries, entry{name: name, isFolder: d.IsDir()})
		case d.Type()&fs.ModeSymlink != 0:
			links = append(links, name)
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("reading %s: %w", root, err)
	}
	return entries, links, nil
}

func readRules(root string, entries []entry, extra string) (ignore.Rules, error) {
	var files []string
	for _, e := range entries {
		if !e.isFolder {
			files = append(files, e.name)
		}
	}
	rules, err := ignore.Read(files, func(name string) (io.ReadCloser, error) { return os.Open(entry{name: name}.in(root)) }, extra)
	return rules.WithBuiltIn(), err
}

func (e entry) copy(fromDir, toDir string) error {
	if e.isFolder {
		return os.MkdirAll(e.in(toDir), 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(e.in(toDir)), 0o700); err != nil {
		return err
	}
	var from io.Reader = e.linked
	if e.linked == nil {
		file, err := os.Open(e.in(fromDir))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		from = file
	}
	to, err := os.Create(e.in(toDir))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return cmp.Or(err, to.Close())
}
