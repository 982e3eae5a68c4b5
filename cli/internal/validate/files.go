package validate

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winchcd/winch/cli/internal/yamlfile"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/bounds"
	"github.com/winchcd/winch/internal/compose"
	"github.com/winchcd/winch/internal/tree"
	"github.com/winchcd/winch/internal/workcopy"
)

// files is what a source would serve, and where each file is on disk.
type files struct {
	*artifact.Artifact
	// dir is the folder that holds the files under the same names. It is empty for a generated artifact.
	dir string
	// origins gives the place of a line of each file that came from elsewhere.
	origins map[string]func(line int) Place
	// gaps are folders that the source includes from one that is not at hand.
	gaps []string

	parsed map[string]yamlfile.File
	// copied holds the files again, in the form that others are cut from.
	copied *compose.Source
	tree   *tree.Tree
}

func (v *validator) hold(f *files) *files {
	f.parsed, v.opened = map[string]yamlfile.File{}, append(v.opened, f)
	return f
}

func (f *files) close() {
	f.Release()
	if f.tree != nil {
		f.tree.Close()
	}
}

// folder returns a working copy's files. ignore is the source's spec.ignore.
func (v *validator) folder(ctx context.Context, dir, ignore string) (*files, error) {
	id := fmt.Sprintf("%q %q", dir, ignore)
	if v.folders[id].files == nil {
		snapshot, err := workcopy.Snapshot(ctx, dir, ignore)
		if err != nil {
			return nil, err
		}
		v.folders[id] = source{files: v.hold(&files{Artifact: snapshot, dir: dir})}
	}
	return v.folders[id].files, nil
}

// pack completes f with the content of a tree.
func (v *validator) pack(f *files, content *tree.Tree) (*files, error) {
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(content.WriteTarball(writer))
	}()
	var err error
	f.Artifact, err = artifact.FromTarball(reader)
	_ = reader.Close()
	<-written
	return v.hold(f), err
}

// unpacked returns the files as a tree, which lasts as long as they do.
func (f *files) unpacked() (*tree.Tree, error) {
	if f.tree == nil {
		f.tree = tree.New(bounds.Default)
		if err := f.copyBelow("."); err != nil {
			return nil, err
		}
		f.copied = compose.SourceOf(f.tree)
	}
	return f.tree, nil
}

func (f *files) copyBelow(name string) error {
	if f.Stat(name).Kind == artifact.File {
		content, err := f.ReadFile(name)
		if err != nil {
			return err
		}
		return f.tree.AddBytes(name, content)
	}
	for _, child := range f.List(name) {
		if err := f.copyBelow(path.Join(name, child.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) place(name string, line int) Place {
	if origin := f.origins[name]; origin != nil {
		return origin(line)
	}
	return Place{filepath.Join(f.dir, filepath.FromSlash(name)), line}
}

func (f *files) placesIn(name string) func(line int) Place {
	return func(line int) Place { return f.place(name, line) }
}

func (f *files) parse(name string) yamlfile.File {
	parsed, known := f.parsed[name]
	if !known {
		content, _ := f.ReadFile(name) // The render reports what cannot be read.
		parsed = yamlfile.Parse(content)
		f.parsed[name] = parsed
	}
	return parsed
}

func isWithin(name, folder string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// explainAbsence says why the source lacks a path.
func (f *files) explainAbsence(name string) (Severity, string) {
	if slices.ContainsFunc(f.gaps, func(gap string) bool { return isWithin(name, gap) }) {
		return NotChecked, "is included from a repository that is not at hand; name its folder with --source"
	}
	if f.dir == "" {
		return Error, "does not exist in the generated artifact"
	}
	if _, err := os.Lstat(f.place(name, 0).File); err == nil {
		return Error, "is on disk, but not in the source: it is ignored by Git or the source, is a symbolic link, or differs in letter case"
	}
	return Error, "does not exist"
}
