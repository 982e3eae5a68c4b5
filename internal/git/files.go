package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/winchcd/winch/internal/text"
)

const (
	maxPathLength     = 4096
	maxSubmoduleDepth = 16
	// averagePathLength is what Limits.Files allows for.
	averagePathLength = 160
)

// File is a regular file or a directory of a Snapshot.
type File struct {
	// Path is relative, clean and slash-separated.
	Path string
	// Mode is fs.ModeDir for a directory, 0o755 for an executable and 0o644 otherwise.
	Mode fs.FileMode
	// Content is nil for a directory.
	Content *io.SectionReader
}

// Selection says which files of a Snapshot are wanted.
type Selection struct {
	// Directories, unless empty, are the only ones to read. They are clean relative paths.
	Directories []string
	// Submodules fetches submodules, at any depth. Otherwise they are empty directories.
	Submodules bool
	// Links replaces symbolic links by copies of their targets. Otherwise they are left out. It needs every directory.
	Links bool `json:",omitempty"`
}

// Files lists the snapshot's files, each after its directory.
func (s *Snapshot) Files(ctx context.Context, selection Selection) ([]File, error) {
	w := &walker{store: s.store, selection: selection, missing: slices.Clone(selection.Directories), links: map[string]string{}}
	if err := w.walkCommit(ctx, &module{remote: s.remote}, s.commit); err != nil {
		return nil, err
	}
	if len(w.missing) > 0 {
		return nil, fmt.Errorf("the sparse checkout names %q, which is not a directory in %s", w.missing[0], s.Revision())
	}
	if len(w.links) > 0 {
		if err := w.copyLinks(ctx); err != nil {
			return nil, err
		}
	}
	s.listed = true
	return w.files, nil
}

// module is the repository, or one of its submodules.
type module struct {
	remote *Remote
	root   string
	depth  int
	// submodules maps paths in the snapshot to URLs.
	submodules map[string]string
}

// walker counts as it goes: a few objects can describe a tree of any size.
type walker struct {
	store     *store
	selection Selection
	missing   []string
	files     []File
	// links maps the paths of symbolic links to their text.
	links map[string]string

	regularFiles, entries, pathBytes int
	size                             int64
}

func (w *walker) walkCommit(ctx context.Context, m *module, hash plumbing.Hash) error {
	commit, err := w.store.commit(hash)
	if err != nil {
		return err
	}
	tree, err := commit.link("tree")
	if err != nil {
		return err
	}
	if w.selection.Submodules {
		if m.submodules, err = w.readGitmodules(m.root, tree); err != nil {
			return fmt.Errorf("%s: %w", path.Join(m.root, ".gitmodules"), err)
		}
	}
	return w.walkTree(ctx, m, m.root, tree)
}

func (w *walker) walkTree(ctx context.Context, m *module, dir string, tree plumbing.Hash) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	entries, err := w.store.tree(tree)
	if err != nil {
		return err
	}
	if err := w.admit(dir, entries); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.visit(ctx, m, path.Join(dir, entry.Name), entry); err != nil {
			return err
		}
	}
	return nil
}

// admit checks a directory's names, and counts the memory that they take, before any is followed.
func (w *walker) admit(dir string, entries []object.TreeEntry) error {
	seen := map[string]bool{}
	for _, entry := range entries {
		length := len(dir) + len(entry.Name)
		if !isSafeName(entry.Name) || seen[entry.Name] || length >= maxPathLength {
			return fmt.Errorf("the directory %.200q has an entry %.200q, which Git would refuse to check out", "/"+dir, entry.Name)
		}
		seen[entry.Name] = true
		if err := w.count(length); err != nil {
			return err
		}
	}
	return nil
}

// count counts one path that is held in memory.
func (w *walker) count(length int) error {
	room := 2*w.store.limits.Files + spareObjects
	w.entries++
	if w.pathBytes += length; w.entries > room || w.pathBytes/averagePathLength > room {
		return ErrTooManyFiles
	}
	return nil
}

func isSafeName(name string) bool {
	return name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.Contains(name, "/")
}

func (w *walker) visit(ctx context.Context, m *module, name string, entry object.TreeEntry) error {
	isDir := entry.Mode == filemode.Dir || entry.Mode == filemode.Submodule
	if entry.Mode == filemode.Symlink && w.selection.Links {
		return w.addLink(name, entry)
	}
	if entry.Mode == filemode.Symlink || !w.selects(name, isDir) {
		return nil
	}
	if !isDir {
		return w.addFile(name, entry)
	}
	w.files = append(w.files, File{Path: name, Mode: fs.ModeDir})
	w.missing = slices.DeleteFunc(w.missing, func(dir string) bool { return dir == name })
	if entry.Mode == filemode.Dir {
		return w.walkTree(ctx, m, name, entry.Hash)
	}
	if !w.selection.Submodules {
		return nil
	}
	address := m.submodules[name]
	if address == "" {
		// As an empty directory, it would have its objects pruned.
		return fmt.Errorf("submodule %q: %s has no URL for this path", name, path.Join(m.root, ".gitmodules"))
	}
	if err := w.walkSubmodule(ctx, m, name, address, entry.Hash); err != nil {
		return fmt.Errorf("submodule %q: %w", name, err)
	}
	return nil
}

// selects reports whether the path is in a selected directory, or is a directory on the way to one.
func (w *walker) selects(name string, isDir bool) bool {
	return len(w.selection.Directories) == 0 || slices.ContainsFunc(w.selection.Directories, func(dir string) bool {
		return strings.HasPrefix(name, dir+"/") || (isDir && strings.HasPrefix(dir+"/", name+"/"))
	})
}

func (w *walker) addFile(name string, entry object.TreeEntry) error {
	content, err := w.store.find(entry.Hash, plumbing.BlobObject)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	file := File{Path: name, Mode: 0o644, Content: w.store.open(content)}
	if entry.Mode == filemode.Executable {
		file.Mode = 0o755
	}
	return w.add(file)
}

func (w *walker) add(file File) error {
	if !file.Mode.IsDir() {
		if w.regularFiles++; w.regularFiles > w.store.limits.Files {
			return ErrTooManyFiles
		}
		if w.size += file.Content.Size(); w.size > w.store.limits.Size {
			return ErrTooLarge
		}
	}
	w.files = append(w.files, file)
	return nil
}

func (w *walker) walkSubmodule(ctx context.Context, parent *module, root, address string, commit plumbing.Hash) error {
	if parent.depth == maxSubmoduleDepth {
		return fmt.Errorf("submodules are nested more than %d deep", maxSubmoduleDepth)
	}
	u, err := parent.remote.url.submodule(address)
	if err != nil {
		return err
	}
	if home := parent.remote.home; u.parsed.User == nil && home.vouchesFor(u) {
		u.parsed.User = home.parsed.User
	}
	remote := newRemote(u, parent.remote.home, parent.remote.options)
	err = remote.downloadCommit(ctx, w.store, commit)
	remote.Close()
	if err != nil {
		return remote.explain(ctx, "fetching", err)
	}
	return w.walkCommit(ctx, &module{remote: remote, root: root, depth: parent.depth + 1}, commit)
}

func (w *walker) readGitmodules(root string, tree plumbing.Hash) (map[string]string, error) {
	entries, err := w.store.tree(tree)
	index := slices.IndexFunc(entries, func(e object.TreeEntry) bool { return e.Name == ".gitmodules" })
	if err != nil || index < 0 {
		return nil, err
	}
	data, err := w.store.read(entries[index].Hash, plumbing.BlobObject)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	parsed := config.New()
	if config.NewDecoder(bytes.NewReader(data)).Decode(parsed) != nil {
		// The parser's message may quote a URL with a password.
		return nil, errors.New("it is not in Git's configuration format")
	}
	submodules := map[string]string{}
	for _, section := range parsed.Section("submodule").Subsections {
		submodules[path.Join(root, section.Option("path"))] = section.Option("url")
	}
	return submodules, nil
}
