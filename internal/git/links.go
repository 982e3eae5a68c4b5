package git

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// maxLinks is how many links Linux follows for one path.
const maxLinks = 40

func (w *walker) addLink(name string, entry object.TreeEntry) error {
	target, err := w.store.read(entry.Hash, plumbing.BlobObject)
	switch {
	case err != nil:
		return fmt.Errorf("%q: %w", name, err)
	case len(target) >= maxPathLength:
		return fmt.Errorf("the symbolic link %q has a target of more than %d bytes", name, maxPathLength)
	}
	w.links[name] = string(target)
	return w.count(len(target))
}

// linker puts a copy of what each symbolic link points at in its place.
type linker struct {
	*walker
	// committed has the files and directories that are no copies.
	committed map[string]File
	// children lists those and the links, by directory.
	children map[string][]string
	// targets has the committed path behind each link. It is empty for one that points at nothing.
	targets map[string]string
}

// CopyLinks does for any files what Selection.Links does for a commit's. links maps paths to their text. The copies come after files.
func CopyLinks(ctx context.Context, files []File, links map[string]string, limits Limits) ([]File, error) {
	w := &walker{store: &store{limits: limits}, files: slices.Clip(files), links: links}
	err := w.copyLinks(ctx)
	return w.files, err
}

func (w *walker) copyLinks(ctx context.Context) error {
	l := linker{
		walker: w, committed: map[string]File{".": {Path: ".", Mode: fs.ModeDir}},
		children: map[string][]string{}, targets: map[string]string{},
	}
	for _, file := range w.files {
		l.committed[file.Path] = file
		l.children[path.Dir(file.Path)] = append(l.children[path.Dir(file.Path)], file.Path)
	}
	links := slices.Sorted(maps.Keys(w.links))
	for _, link := range links {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var inside bool
		// Left out, it would pass for a deleted file, and have its objects pruned.
		if l.targets[link], inside = l.resolve(link); !inside {
			return fmt.Errorf("the symbolic link %q points at %.200q, which is outside the repository", link, w.links[link])
		}
		l.children[path.Dir(link)] = append(l.children[path.Dir(link)], link)
	}
	for _, link := range links {
		if err := l.copy(link, link, nil, false); err != nil {
			return fmt.Errorf("following the symbolic link %q: %w", link, err)
		}
	}
	return nil
}

// resolve follows a link as a file system would, where ".." after a link leaves that link's target.
func (l linker) resolve(link string) (target string, inside bool) {
	at, rest := path.Dir(link), []string{path.Base(link)}
	for followed := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		text, isLink := l.links[next]
		switch {
		case next == ".." || path.IsAbs(text):
			return "", false
		case isLink && (followed == maxLinks || text == ""):
			return "", true
		case isLink:
			followed, rest = followed+1, append(strings.Split(text, "/"), rest...)
		default:
			if file, exists := l.committed[next]; !exists || (len(rest) > 0 && !file.Mode.IsDir()) {
				whole := path.Join(next, strings.Join(rest, "/"))
				return "", whole != ".." && !strings.HasPrefix(whole, "../")
			}
			at = next
		}
	}
	return at, true
}

// copy adds what is committed at from as to. through lists the links on the way there. A link
// that leads back to a directory around one of them is a loop, and a path may take only one.
func (l linker) copy(from, to string, through []string, looped bool) error {
	if target, isLink := l.targets[from]; isLink {
		through = append(slices.Clip(through), from)
		loops := target == "." || slices.ContainsFunc(through, func(link string) bool { return strings.HasPrefix(link, target+"/") })
		if target == "" || (loops && looped) || len(through) > maxLinks {
			return nil
		}
		from, looped = target, looped || loops
	}
	if len(to) >= maxPathLength {
		return fmt.Errorf("it makes a path of more than %d bytes", maxPathLength)
	}
	file := l.committed[from]
	if file.Path = to; file.Content != nil {
		file.Content = io.NewSectionReader(file.Content, 0, file.Content.Size())
	}
	if err := l.add(file); err != nil {
		return err
	}
	for _, child := range l.children[from] {
		name := path.Join(to, path.Base(child))
		if err := l.count(len(name)); err != nil {
			return err
		}
		if err := l.copy(child, name, through, looped); err != nil {
			return err
		}
	}
	return nil
}
