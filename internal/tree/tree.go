// Package tree gathers a source's files, filters them and packs them. Paths
// exist only in memory, so no name in a source can reach the file system.
package tree

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/winchcd/winch/internal/bounds"
	"github.com/winchcd/winch/internal/scratch"
	"github.com/winchcd/winch/internal/tarball"
)

// Limits bound one source, unpacked.
type Limits = bounds.Source

// Tree is a set of regular files and directories. The caller must Close it.
type Tree struct {
	limits  Limits
	entries map[string]entry
	files   int
	size    int64
	// nameBytes is the length of all names, which are held in memory.
	nameBytes int
	// spool holds the content of files that came from tarballs.
	spool     *scratch.File
	spoolSize int64
}

type entry struct {
	mode    fs.FileMode
	content *io.SectionReader
}

// New returns an empty tree.
func New(limits Limits) *Tree {
	return &Tree{limits: limits, entries: map[string]entry{".": {mode: fs.ModeDir}}}
}

// Close frees the disk space that the tree took.
func (t *Tree) Close() { t.spool.Discard() }

// CleanPath makes a path relative to the root, which is ".". It fails if the path leaves the root.
func CleanPath(name string) (string, error) { return tarball.CleanPath(name) }

// Add adds a file, or a directory if mode says so, with the directories above
// it. A file replaces an earlier one. The name must be clean.
func (t *Tree) Add(name string, mode fs.FileMode, content *io.SectionReader) error {
	old, exists := t.entries[name]
	switch {
	case exists && old.mode.IsDir() != mode.IsDir():
		return fmt.Errorf("%q would be both a file and a directory", name)
	case !exists:
		t.nameBytes += len(name)
		if err := t.Add(path.Dir(name), fs.ModeDir, nil); err != nil {
			return err
		}
	case !mode.IsDir():
		t.files, t.size = t.files-1, t.size-old.content.Size()
	}
	t.entries[name] = entry{mode: mode, content: content}
	if !mode.IsDir() {
		t.files, t.size = t.files+1, t.size+content.Size()
	}
	// Directories are not files, but they must not be free either.
	if t.files > t.limits.Files || len(t.entries) > maxEntries(t.limits) {
		return t.limits.TooManyFiles()
	}
	if limit := maxEntries(t.limits) * nameAllowance; t.nameBytes > limit {
		return fmt.Errorf("the source's paths take more than the limit of %d bytes (--max-source-files)", limit)
	}
	if t.size > t.limits.Size {
		return t.limits.TooLarge()
	}
	return nil
}

const (
	spareDirectories = 100_000
	// nameAllowance is how long names may be on average, in a tree that is full.
	nameAllowance = 128
)

// maxEntries is how many files and directories there may be together.
func maxEntries(l Limits) int { return 2*l.Files + spareDirectories }

// names lists everything but the root, each after its directory.
func (t *Tree) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.entries)), func(name string) bool { return name == "." })
}

// open returns a reader of its own, so that a file can be read more than once.
func (e entry) open() io.Reader { return io.NewSectionReader(e.content, 0, e.content.Size()) }
