// Package charts reads, completes and packages Helm charts.
//
// Helm changes a parsed chart as it uses it, so a Chart holds only bytes, which are never written to.
package charts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/internal/text"
)

const (
	metadataFile = "Chart.yaml"
	valuesFile   = "values.yaml"
	subchartsDir = "charts/"
)

// ErrNotFound means that a path holds no chart.
var ErrNotFound = errors.New("there is no chart")

// Chart is a chart's files. Its subcharts are folders, never packages.
type Chart struct {
	Name, Version string
	files         map[string][]byte
}

// newChart reads the name and version from the files.
func newChart(files map[string][]byte) (*Chart, error) {
	c := &Chart{files: files}
	metadata, err := c.metadata()
	if err != nil {
		return nil, err
	}
	c.Name, c.Version = metadata.Name, metadata.Version
	return c, nil
}

func (c *Chart) metadata() (*chart.Metadata, error) {
	if _, found := c.files[metadataFile]; !found {
		return nil, fmt.Errorf("it has no %s", metadataFile)
	}
	metadata := &chart.Metadata{APIVersion: chart.APIVersionV1}
	if err := c.decode(metadataFile, metadata); err != nil {
		return nil, err
	}
	if err := metadata.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", metadataFile, err)
	}
	return metadata, nil
}

// decode reads a YAML file as Helm does. A missing one leaves into as it is.
func (c *Chart) decode(name string, into any) error {
	content, err := text.ToUTF8(c.files[name])
	if err == nil {
		err = yaml.Unmarshal(content, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// File returns one of the chart's files, which must not be changed.
func (c *Chart) File(name string) (content []byte, found bool) {
	content, found = c.files[name]
	return content, found
}

// Check fails if Helm cannot load the chart.
func (c *Chart) Check() error {
	_, err := loader.LoadFiles(c.Files())
	return err
}

// SetVersion rewrites Chart.yaml.
func (c *Chart) SetVersion(version string) error {
	metadata, err := c.metadata()
	if err != nil {
		return err
	}
	metadata.Version = version
	encoded, err := yaml.Marshal(metadata)
	if err != nil {
		return err
	}
	c.Version, c.files[metadataFile] = version, encoded
	return nil
}

// WithBuild returns a version with its build metadata replaced.
func WithBuild(version, build string) (string, error) {
	parsed, err := semver.NewVersion(version)
	if err == nil {
		*parsed, err = parsed.SetMetadata(build)
	}
	if err != nil {
		return "", fmt.Errorf("adding '+%s' to the version '%s': %w", build, version, err)
	}
	return parsed.String(), nil
}

// subcharts returns the folders under charts/ that Helm loads, each with a final slash.
func (c *Chart) subcharts() []string {
	var folders []string
	for name := range c.files {
		if folder, rest := splitSubchart(name); rest == metadataFile {
			folders = append(folders, folder+"/")
		}
	}
	slices.Sort(folders)
	return folders
}

// splitSubchart splits charts/<name>/<rest>. Both results are empty for a path that belongs to no subchart.
func splitSubchart(name string) (subchart, rest string) {
	inside, found := strings.CutPrefix(name, subchartsDir)
	if !found || strings.IndexAny(inside, "_.") == 0 {
		return "", ""
	}
	first, rest, _ := strings.Cut(inside, "/")
	return subchartsDir + first, rest
}

// filesIn returns what is in a folder, by paths that start there.
func (c *Chart) filesIn(folder string) map[string][]byte {
	files := map[string][]byte{}
	for name, content := range c.files {
		if inside, found := strings.CutPrefix(name, folder); found {
			files[inside] = content
		}
	}
	return files
}

func (c *Chart) put(folder string, files map[string][]byte) {
	for name, content := range files {
		c.files[folder+name] = content
	}
}

// adopt adds a subchart, in a folder of its own. Helm goes by its Chart.yaml, not by the folder's name.
func (c *Chart) adopt(sub *Chart) {
	base := subchartsDir + strings.TrimLeft(sub.Name, "_.")
	folder := base
	for n := 2; folder == subchartsDir || strings.HasSuffix(folder, ".tgz") || c.files[folder] != nil || len(c.filesIn(folder+"/")) > 0; n++ {
		folder = fmt.Sprintf("%s-%d", base, n)
	}
	c.put(folder+"/", sub.files)
}
