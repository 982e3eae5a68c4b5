package template

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/helm/charts"
)

const (
	metadataFile    = "Chart.yaml"
	maxMetadataSize = 1 << 20
)

// Identity is a chart's name and version.
type Identity struct{ Name, Version string }

// Identify reads the Chart.yaml of an unpacked package, or of a chart at the root.
func Identify(files *artifact.Artifact) (Identity, error) {
	root, err := chartRoot(files)
	if err != nil {
		return Identity{}, err
	}
	at := path.Join(root, metadataFile)
	if files.Stat(at).Size > maxMetadataSize {
		return Identity{}, fmt.Errorf("%s is larger than %d bytes", metadataFile, maxMetadataSize)
	}
	content, err := files.ReadFile(at)
	if err != nil {
		return Identity{}, err
	}
	name, version, err := charts.Identify(onlyMetadata(content), ".", charts.Limits{Size: 2 * maxMetadataSize, FileSize: maxMetadataSize})
	return Identity{Name: name, Version: version}, err
}

// onlyMetadata is a charts.Source that holds a Chart.yaml.
type onlyMetadata []byte

func (m onlyMetadata) FileNames() []string { return []string{metadataFile} }

func (m onlyMetadata) Content(name string) *io.SectionReader {
	if name != metadataFile {
		return nil
	}
	return io.NewSectionReader(bytes.NewReader(m), 0, int64(len(m)))
}

func chartRoot(files *artifact.Artifact) (string, error) {
	if files.Stat(metadataFile).Kind == artifact.File {
		return ".", nil
	}
	var roots []string
	for _, child := range files.List(".") {
		if files.Stat(path.Join(child.Name, metadataFile)).Kind == artifact.File {
			roots = append(roots, child.Name)
		}
	}
	switch len(roots) {
	case 0:
		return "", errors.New("the artifact is not a chart: it has no Chart.yaml at its root or in a top folder")
	case 1:
		return roots[0], nil
	}
	return "", fmt.Errorf("the artifact holds more than one chart: %q and %q", roots[0], roots[1])
}

// readChart returns a chart's files, unparsed. As in Helm, .helmignore applies to a folder and not to a package.
func readChart(files *artifact.Artifact, maxSize int64) ([]*loader.BufferedFile, error) {
	root, err := chartRoot(files)
	if err != nil {
		return nil, err
	}
	r := chartReader{files: files, root: root, maxSize: maxSize, ignored: func(string) bool { return false }}
	if root == "." {
		var rules []byte
		if files.Stat(ignore.HelmIgnore).Kind == artifact.File {
			if rules, err = r.read(ignore.HelmIgnore); err != nil {
				return nil, err
			}
		}
		if r.ignored, err = charts.Ignorer(rules); err != nil {
			return nil, err
		}
	}
	err = r.walk(".")
	return r.found, err
}

type chartReader struct {
	files         *artifact.Artifact
	root          string
	ignored       func(name string) bool
	size, maxSize int64
	found         []*loader.BufferedFile
}

func (r *chartReader) walk(folder string) error {
	for _, child := range r.files.List(path.Join(r.root, folder)) {
		switch name := path.Join(folder, child.Name); {
		case child.Kind == artifact.Folder:
			if err := r.walk(name); err != nil {
				return err
			}
		case !r.ignored(name):
			data, err := r.read(name)
			if err == nil {
				data, err = charts.ForHelm(name, data)
			}
			if err != nil {
				return err
			}
			r.found = append(r.found, &loader.BufferedFile{Name: name, Data: data})
		}
	}
	return nil
}

func (r *chartReader) read(name string) ([]byte, error) {
	at := path.Join(r.root, name)
	if r.size += r.files.Stat(at).Size; r.size > r.maxSize {
		return nil, fmt.Errorf("its files are larger than the limit of %d bytes (--max-manifest-size)", r.maxSize)
	}
	return r.files.ReadFile(at)
}
