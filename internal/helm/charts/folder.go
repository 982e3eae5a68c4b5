package charts

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"helm.sh/helm/v3/pkg/ignore"

	"github.com/winchcd/winch/internal/text"
)

// Source is a tree of files that holds charts. Its paths are clean, and its root is ".".
type Source interface {
	// Content returns a new reader of a regular file, or nil.
	Content(name string) *io.SectionReader
	// FileNames returns the paths of all regular files, in order.
	FileNames() []string
}

// Identify returns the name and version of the folder or package at a path.
func Identify(source Source, at string, limits Limits) (name, version string, err error) {
	b := &budget{Limits: limits}
	var c *Chart
	if metadata := source.Content(path.Join(at, metadataFile)); metadata == nil {
		c, err = b.load(source, at, 0)
	} else if content, readErr := b.read(metadataFile, metadata.Size(), metadata); readErr != nil {
		err = readErr
	} else {
		c, err = b.complete(map[string][]byte{metadataFile: content}, 0)
	}
	if err != nil {
		return "", "", err
	}
	return c.Name, c.Version, nil
}

// load reads a folder or a package.
func (b *budget) load(source Source, at string, depth int) (*Chart, error) {
	if packed := source.Content(at); packed != nil {
		if packed.Size() > b.Size {
			return nil, b.TooLarge()
		}
		return b.unpack(packed, depth)
	}
	if source.Content(path.Join(at, metadataFile)) == nil {
		return nil, fmt.Errorf("%w at '%s': it is neither a package nor a folder with a %s", ErrNotFound, at, metadataFile)
	}
	rules, err := b.ignoreRules(source.Content(path.Join(at, ignore.HelmIgnore)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	return b.loadFolder(source, at, func(name string) bool { return isIgnored(rules, name, false) }, depth)
}

// folderLister is a Source that can list one folder, so that a chart does not depend on the others.
type folderLister interface {
	FilesIn(folder string) []string
}

func (b *budget) loadFolder(source Source, at string, ignored func(name string) bool, depth int) (*Chart, error) {
	var names []string
	if lister, can := source.(folderLister); can {
		names = lister.FilesIn(at)
	} else {
		names = source.FileNames()
	}
	files := map[string][]byte{}
	for _, inSource := range names {
		name, inside := strings.CutPrefix(inSource, at+"/")
		if (!inside && at != ".") || ignored(name) {
			continue
		}
		content := source.Content(inSource)
		var err error
		files[name], err = b.read(name, content.Size(), content)
		if err = cmp.Or(err, b.spend(entrySize+int64(len(name)))); err != nil {
			return nil, err
		}
	}
	return b.complete(files, depth)
}

func (b *budget) ignoreRules(file *io.SectionReader) (*ignore.Rules, error) {
	if file == nil {
		return parseIgnoreRules(nil)
	}
	content, err := b.read(ignore.HelmIgnore, file.Size(), file)
	if err != nil {
		return nil, err
	}
	return parseIgnoreRules(content)
}

// Ignorer returns a test for the files that a .helmignore leaves out of a chart's folder.
func Ignorer(helmignore []byte) (func(name string) bool, error) {
	rules, err := parseIgnoreRules(helmignore)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	return func(name string) bool { return isIgnored(rules, name, false) }, nil
}

func parseIgnoreRules(content []byte) (*ignore.Rules, error) {
	content, err := text.Decode(content)
	if err != nil {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	rules.AddDefaults()
	return rules, nil
}

// isIgnored also asks about the folders above, which Helm would not enter.
func isIgnored(rules *ignore.Rules, name string, isDir bool) bool {
	return name != "." && (rules.Ignore(name, fileKind{isDir: isDir}) || isIgnored(rules, path.Dir(name), true))
}

// fileKind answers the one question that ignore rules ask.
type fileKind struct {
	fs.FileInfo
	isDir bool
}

func (k fileKind) IsDir() bool { return k.isDir }
