package charts

import (
	"errors"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart/loader"
)

// Unpacked returns the files of a chart in a remote repository, or nil if they are not to hand. version may be a range.
type Unpacked func(repository, name, version string) (map[string][]byte, error)

var errNotToHand = errors.New("it has not been fetched")

// Assemble is Load for a folder whose remote dependencies are already unpacked. It asks for all of them, and
// leaves out those that are not to hand. If the folder is an unpacked package, its .helmignore is not applied again.
func Assemble(source Source, at string, isPackage bool, limits Limits, unpacked Unpacked) (*Chart, error) {
	r := &resolver{budget: budget{Limits: limits}, source: source, at: at}
	r.remote = func(repository, name, version string) (*Chart, error) {
		files, err := unpacked(repository, name, version)
		if err != nil {
			return nil, err
		} else if files == nil {
			return nil, errNotToHand
		}
		for _, content := range files {
			if err := r.spend(entrySize + int64(len(content))); err != nil {
				return nil, err
			}
		}
		return r.complete(files, 1)
	}
	var c *Chart
	var err error
	if isPackage {
		c, err = r.loadFolder(source, at, func(string) bool { return false }, 0)
	} else {
		c, err = r.load(source, at, 0)
	}
	if err != nil {
		return nil, err
	}
	return c, r.resolve(c)
}

// Files returns the chart as Helm's loader takes it, sorted by name.
func (c *Chart) Files() []*loader.BufferedFile {
	var files []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		files = append(files, &loader.BufferedFile{Name: name, Data: c.files[name]})
	}
	return files
}
