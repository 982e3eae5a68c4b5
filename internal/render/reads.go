package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/build"
)

// Reads is a view of an artifact that notes all that is asked of it. It serves one render at a time.
type Reads struct {
	files       *artifact.Artifact
	maxFileSize int64
	paths       map[string]pathInput
}

// Track returns a view with nothing noted yet. It lasts as long as the caller's hold on the artifact.
func (r *Renderer) Track(files *artifact.Artifact) *Reads {
	return &Reads{files: files, maxFileSize: r.opts.MaxFileSize, paths: map[string]pathInput{}}
}

// Stat says what is at a path.
func (r *Reads) Stat(path string) artifact.Kind {
	return r.open(path, artifact.Missing).Kind
}

// List returns a folder's children, sorted by name. The caller must not change them.
func (r *Reads) List(path string) []artifact.Child {
	r.open(path, artifact.Folder)
	return r.files.List(path)
}

// Read says what is at a path, and returns a file's content.
func (r *Reads) Read(path string) (artifact.Kind, []byte, error) {
	entry := r.open(path, artifact.File)
	if entry.Kind != artifact.File {
		return entry.Kind, nil, nil
	}
	if entry.Size > r.maxFileSize {
		return entry.Kind, nil, build.TooLarge(path, r.maxFileSize)
	}
	data, err := r.files.ReadFile(path)
	return entry.Kind, data, err
}

// FilesIn returns the paths of the files below a folder. A folder's own come before those of its folders.
func (r *Reads) FilesIn(folder string) []string {
	var own, below []string
	for _, child := range r.List(folder) {
		if name := path.Join(folder, child.Name); child.Kind == artifact.Folder {
			below = append(below, r.FilesIn(name)...)
		} else {
			own = append(own, name)
		}
	}
	return append(own, below...)
}

// Folder returns the clean form of a folder's path. Its error is an ErrPathNotFound.
func (r *Reads) Folder(name string) (string, error) {
	// As in Flux, a leading slash means the root of the source.
	dir := path.Clean(strings.TrimLeft(name, "/"))
	if dir == ".." || strings.HasPrefix(dir, "../") {
		return "", fmt.Errorf("%w: %q leads out of it", ErrPathNotFound, name)
	}
	switch r.Stat(dir) {
	case artifact.Missing:
		return "", fmt.Errorf("%w: %q does not exist", ErrPathNotFound, name)
	case artifact.File:
		return "", fmt.Errorf("%w: %q is a file, not a folder", ErrPathNotFound, name)
	}
	return dir, nil
}

// open notes a path as an input. Its content counts only if it is of the wanted
// kind: trying a folder as a file does not depend on the folder's listing.
func (r *Reads) open(path string, wanted artifact.Kind) artifact.Entry {
	entry := r.files.Stat(path)
	opened := r.paths[path].opened || entry.Kind == wanted
	r.paths[path] = pathInput{path: path, kind: entry.Kind, opened: opened, hash: entry.Hash}
	return entry
}

// Footprint returns what has been noted so far.
func (r *Reads) Footprint() Footprint { return Footprint{paths: slices.Collect(maps.Values(r.paths))} }

// Footprint is what a render learned from an artifact.
type Footprint struct{ paths []pathInput }

// pathInput is what a render learned about a path: what is there, and, if it
// read the file or listed the folder, the hash of that.
type pathInput struct {
	path   string
	kind   artifact.Kind
	opened bool
	hash   hash
}

// Fits reports whether the render would learn the same from another artifact.
func (f Footprint) Fits(files *artifact.Artifact) bool {
	for _, was := range f.paths {
		if now := files.Stat(was.path); now.Kind != was.kind || was.opened && now.Hash != was.hash {
			return false
		}
	}
	return true
}
