package template

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
)

const notesFile = "NOTES.txt"

// job is a Request as the child process gets it.
type job struct {
	Files   []*loader.BufferedFile
	Version string
	Values  packed
	Secrets []string

	ReuseValues                         bool
	PreviousChartValues, PreviousConfig packed

	Release      Release
	PostRender   PostRender
	Capabilities *Capabilities

	SkipSchemaValidation, AllowDNS, SkipCRDs bool

	MaxSize    int64
	MaxObjects int
}

// output is a Result as the child process sends it.
type output struct {
	// Chart is JSON, as Helm stores it.
	Chart           []byte
	Config          packed
	Manifest, Notes string
	Hooks           []*release.Hook
	CRDs            []render.Object
}

// Run implements render.Task.
func (j *job) Run(ask func(any) (any, error), secrets *redact.Values) (any, error) {
	// Helm's warnings quote values.
	log.SetOutput(io.Discard)
	secrets.Add(j.Secrets...)
	out, err := j.render(ask, secrets)
	if err != nil {
		return nil, errors.New(withoutPieces(err.Error(), secrets))
	}
	return out, nil
}

func (j *job) render(ask func(any) (any, error), secrets *redact.Values) (*output, error) {
	if err := chartutil.ValidateReleaseName(j.Release.Name); err != nil {
		return nil, fmt.Errorf("release name %q: %w", j.Release.Name, err)
	}
	c, err := j.load()
	if err != nil {
		return nil, err
	}
	config := j.Values.table()
	if j.ReuseValues {
		if config, err = j.reuseValues(c, config, secrets); err != nil {
			return nil, err
		}
	}
	out := &output{}
	if out.Config, err = pack(config); err != nil {
		return nil, err
	}
	if err := enableDependencies(c, config); err != nil {
		return nil, err
	}
	// Before any template runs, since one can change what it is given.
	if out.Chart, err = json.Marshal(c); err != nil {
		return nil, err
	}
	crds, err := readCRDs(c)
	if err != nil && !j.SkipCRDs {
		return nil, err
	}
	if out.CRDs, err = labelCRDs(crds, j.PostRender.OriginLabels); err != nil {
		return nil, err
	}
	if j.SkipCRDs {
		crds = nil
	}
	capabilities, err := j.Capabilities.with(crds)
	if err != nil {
		return nil, err
	}
	files, err := j.execute(c, config, &cluster{ask: ask, capabilities: capabilities, secrets: secrets})
	if err != nil {
		return nil, err
	}
	out.Notes = takeNotes(c, files)
	out.Manifest, out.Hooks, err = j.assemble(files, secrets)
	return out, err
}

func (j *job) load() (*chart.Chart, error) {
	c, err := loader.LoadFiles(j.Files)
	if err != nil {
		return nil, err
	}
	if c.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", c.Name())
	}
	c.Metadata.Version = cmp.Or(j.Version, c.Metadata.Version)
	sortSubcharts(c)
	return c, nil
}

// sortSubcharts undoes the loader's random order, which would reach the CRDs.
func sortSubcharts(c *chart.Chart) {
	slices.SortFunc(c.Dependencies(), func(a, b *chart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, sub := range c.Dependencies() {
		sortSubcharts(sub)
	}
}

// reuseValues keeps the previous chart's defaults as well as the previous values, as Helm does.
func (j *job) reuseValues(c *chart.Chart, config map[string]any, secrets *redact.Values) (map[string]any, error) {
	previous := &chart.Chart{Metadata: c.Metadata, Values: j.PreviousChartValues.table()}
	defaults, err := chartutil.CoalesceValues(previous, j.PreviousConfig.table())
	if err != nil {
		return nil, fmt.Errorf("reusing the previous values: %w", err)
	}
	c.Values = defaults
	// Nothing says where a stored value came from, so one that the spec no longer has may be a Secret's.
	current := map[string]bool{}
	for _, value := range Sensitive(config) {
		current[value] = true
	}
	secrets.Add(slices.DeleteFunc(Sensitive(j.PreviousConfig.table()), func(value string) bool { return current[value] })...)
	return chartutil.CoalesceTables(config, j.PreviousConfig.table()), nil
}

// enableDependencies applies conditions, tags, aliases and import-values. A subchart
// that is enabled but missing is an error: going on would delete its objects.
func enableDependencies(c *chart.Chart, config map[string]any) error {
	missing := map[string]bool{}
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			missing[cmp.Or(wanted.Alias, wanted.Name)] = true
		}
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, config); err != nil {
		return fmt.Errorf("processing dependencies: %w", err)
	}
	for _, enabled := range c.Metadata.Dependencies {
		if missing[enabled.Name] {
			return fmt.Errorf("the dependency %q is in Chart.yaml, but not in the chart's charts folder", enabled.Name)
		}
	}
	return nil
}

// execute returns the output of each template.
func (j *job) execute(c *chart.Chart, config map[string]any, target *cluster) (map[string]string, error) {
	if err := checkKubeVersion(c.Metadata.KubeVersion, target.capabilities.KubeVersion.Version); err != nil {
		return nil, err
	}
	options := chartutil.ReleaseOptions{
		Name: j.Release.Name, Namespace: j.Release.Namespace, Revision: max(j.Release.Revision, 1),
		IsInstall: !j.Release.IsUpgrade, IsUpgrade: j.Release.IsUpgrade,
	}
	// Helm's own validation would follow references to files and servers.
	top, err := chartutil.ToRenderValuesWithSchemaValidation(c, config, options, target.capabilities, true)
	if err != nil {
		return nil, err
	}
	if !j.SkipSchemaValidation {
		if err := validate(c, top["Values"].(chartutil.Values)); err != nil {
			return nil, err
		}
	}
	if target.shown != nil {
		top["Capabilities"] = target.shown
	}
	return newEngine(target, j.AllowDNS).Render(c, top)
}

// takeNotes removes all notes from the templates' output, and returns those of the top chart.
func takeNotes(c *chart.Chart, files map[string]string) string {
	notes := files[path.Join(c.Name(), "templates", notesFile)]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
	return notes
}

// parse reads the templates' output, within the limits.
func (j *job) parse(files map[string]string, secrets *redact.Values) ([]*document, error) {
	var size int64
	for _, content := range files {
		size += int64(len(content))
	}
	if size > j.MaxSize {
		return nil, fmt.Errorf("its output is larger than the limit of %d bytes (--max-manifest-size)", j.MaxSize)
	}
	documents, err := parseFiles(files)
	if err != nil {
		return nil, err
	}
	objects := objectsOf(documents)
	if len(objects) > j.MaxObjects {
		return nil, fmt.Errorf("it has %d objects, more than the limit of %d (--max-objects)", len(objects), j.MaxObjects)
	}
	noteSecrets(objects, secrets)
	return documents, nil
}

// assemble post-renders the templates' output, and parts the hooks from the rest.
func (j *job) assemble(files map[string]string, secrets *redact.Values) (string, []*release.Hook, error) {
	documents, err := j.parse(files, secrets)
	if err != nil {
		return "", nil, err
	}
	if err := j.PostRender.apply(documents); err != nil {
		return "", nil, err
	}
	noteSecrets(objectsOf(documents), secrets)

	// Hooks are told apart only now, since a patch may change their annotations.
	hooks, others, err := releaseutil.SortManifests(joinFiles(documents), nil, releaseutil.InstallOrder)
	if err != nil {
		return "", nil, err
	}
	var manifest strings.Builder
	for _, m := range others {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	for _, hook := range hooks {
		// Helm trims the line end that a last block of text needs, and its reader puts it back. Other readers do not.
		hook.Manifest += "\n"
	}
	return manifest.String(), hooks, nil
}
