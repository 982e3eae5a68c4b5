package workcopy

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/bounds"
	"github.com/winchcd/winch/internal/git"
)

// SnapshotWhole is Snapshot for an Application: no ignore rule applies, and a link stands for what it leads to, if Git would commit that.
func SnapshotWhole(ctx context.Context, root string) (*artifact.Artifact, error) {
	entries, links, err := list(ctx, root)
	if err != nil {
		return nil, err
	}
	files := make([]git.File, len(entries))
	for i, e := range entries {
		if files[i] = (git.File{Path: e.name, Mode: fs.ModeDir}); e.isFolder {
			continue
		}
		info, err := os.Stat(e.in(root))
		if err != nil {
			return nil, err
		}
		files[i].Mode, files[i].Content = info.Mode(), io.NewSectionReader(closedFile(e.in(root)), 0, info.Size())
	}
	targets := map[string]string{}
	for _, link := range links {
		target, err := os.Readlink(entry{name: link}.in(root))
		if err != nil {
			return nil, err
		}
		targets[link] = filepath.ToSlash(target)
	}
	// A few links to folders can make more than a source may hold.
	all, err := git.CopyLinks(ctx, files, targets, bounds.Default)
	if err != nil {
		return nil, err
	}
	for _, file := range all[len(files):] {
		entries = append(entries, entry{name: file.Path, isFolder: file.Mode.IsDir(), linked: file.Content})
	}
	return gather(ctx, root, entries)
}

// closedFile is open only while it is read, since a working copy may have more files than a process may hold.
type closedFile string

func (name closedFile) ReadAt(p []byte, offset int64) (int, error) {
	file, err := os.Open(string(name))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(p, offset)
}
