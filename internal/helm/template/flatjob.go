package template

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/winchcd/winch/internal/helm/charts"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
)

// flatJob is a FlatRequest as the child process gets it.
type flatJob struct {
	FlatRequest
	MaxSize    int64
	MaxObjects int
}

// Run implements render.Task.
func (f *flatJob) Run(ask func(any) (any, error), secrets *redact.Values) (any, error) {
	// Helm's warnings quote values.
	log.SetOutput(io.Discard)
	out, err := f.render(&parentFiles{ask: ask}, secrets)
	if err != nil {
		return nil, errors.New(withoutPieces(err.Error(), secrets))
	}
	return out, nil
}

func (f *flatJob) render(source *parentFiles, secrets *redact.Values) (*FlatOutput, error) {
	if err := chartutil.ValidateReleaseName(f.Release.Name); err != nil {
		return nil, fmt.Errorf("release name %q: %w", f.Release.Name, err)
	}
	limits := charts.Limits{Size: f.MaxSize, FileSize: f.MaxSize, Flag: "--max-manifest-size"}
	assembled, err := charts.Assemble(source, f.Folder, f.IsPackage, limits, source.dependency)
	if err = cmp.Or(source.failure, err); err != nil {
		return nil, err
	} else if len(source.missing) > 0 {
		return &FlatOutput{Missing: source.missing}, nil
	}
	config, err := f.values()
	if err != nil {
		return nil, err
	}
	j := &job{Files: assembled.Files(), Release: f.Release, SkipSchemaValidation: f.SkipSchemaValidation, MaxSize: f.MaxSize, MaxObjects: f.MaxObjects}
	c, err := j.load()
	if err != nil {
		return nil, err
	}
	if err := enableDependencies(c, config); err != nil {
		return nil, err
	}
	out := &FlatOutput{}
	// Before any template runs, since one can change what it is given.
	words := scanActions(c, config)
	if words.volatile {
		out.Recipe = f.recipe(j, config)
	}
	var objects []*object
	if !f.SkipCRDs {
		if objects, err = readCRDFolders(c); err != nil {
			return nil, err
		}
	}
	target, err := f.target(onlyCRDs(objects), secrets)
	if err != nil {
		return nil, err
	}
	finish := watch(target, servedBy(onlyCRDs(objects)))
	files, err := j.execute(c, config, target)
	out.Consulted = finish()
	if err != nil {
		return nil, err
	}
	out.Consulted.Version = out.Consulted.Version || words.version || c.Metadata.KubeVersion != ""
	out.Consulted.AllAPIs = out.Consulted.AllAPIs || words.allAPIs
	takeNotes(c, files)
	documents, err := j.parse(files, secrets)
	if err != nil {
		return nil, err
	}
	noteSecrets(objects, secrets)
	out.Objects, err = identify(append(objects, f.hooksLast(objectsOf(documents))...))
	return out, err
}

func (f *flatJob) values() (map[string]any, error) {
	merged := charts.Values{}
	for _, file := range f.ValueFiles {
		if err := mergeValues(merged, file.Content); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	values, err := withFloats(merged)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(f.Parameters, func(a, b Parameter) int { return cmp.Compare(a.Kind, b.Kind) })
	for _, p := range f.Parameters {
		switch p.Kind {
		case TypedParameter:
			err = strvals.ParseInto(p.Name+"="+escapeCommas(p.Value), values)
		case TextParameter:
			err = strvals.ParseIntoString(p.Name+"="+escapeCommas(p.Value), values)
		case FileParameter:
			err = strvals.ParseIntoFile(p.Name+"=file", values, func([]rune) (any, error) { return p.Value, nil })
		}
		if err != nil {
			// Helm's message may quote a part of the value.
			return nil, fmt.Errorf("the parameter %q cannot be set: helm --set does not accept its name or value, or it takes a scalar, a list or a mapping for another of these", p.Name)
		}
	}
	return values, nil
}

// escapeCommas keeps a value from starting a second assignment.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}

func (f *flatJob) recipe(j *job, config map[string]any) []byte {
	sum := sha256.New()
	for _, file := range j.Files {
		fmt.Fprintf(sum, "%q %x\n", file.Name, sha256.Sum256(file.Data))
	}
	// Unlike JSON, this keeps binary text apart. It sorts keys too.
	fmt.Fprintf(sum, "%#v %q %q %t %t %t", config, f.Release.Name, f.Release.Namespace, f.SkipCRDs, f.SkipTests, f.BuiltInAPIs)
	return sum.Sum(nil)
}

// target is a cluster with nothing in it. It serves the chart's own CRDs, so that applying them changes no output.
func (f *flatJob) target(crds []*object, secrets *redact.Values) (*cluster, error) {
	// This drops a vendor's suffix, which version ranges would take for a pre-release.
	version, err := chartutil.ParseKubeVersion(cmp.Or(f.KubeVersion, offlineKubeVersion))
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes version: %w", err)
	}
	given := &Capabilities{KubeVersion: version.Version, APIVersions: f.APIVersions}
	if f.BuiltInAPIs {
		given.APIVersions = slices.Concat(f.APIVersions, chartutil.DefaultVersionSet)
	}
	capabilities, err := given.with(crds)
	return &cluster{ask: func(any) (any, error) { return lookupAnswer{}, nil }, capabilities: capabilities, secrets: secrets}, err
}

func (f *flatJob) hooksLast(objects []*object) []*object {
	var ordinary, hooks []*object
	for _, o := range objects {
		events, isHook := asTable(o.metadata()["annotations"])[release.HookAnnotation]
		if !isHook {
			ordinary = append(ordinary, o)
		} else if !f.SkipTests || !slices.ContainsFunc(strings.Split(asText(events), ","), isTestEvent) {
			hooks = append(hooks, o)
		}
	}
	return append(ordinary, hooks...)
}

func isTestEvent(event string) bool {
	event = strings.ToLower(strings.TrimSpace(event))
	return event == release.HookTest.String() || event == "test-success"
}

func identify(objects []*object) ([]render.Object, error) {
	identified := make([]render.Object, len(objects))
	for i, o := range objects {
		for _, field := range []string{"name", "namespace"} {
			if value := o.metadata()[field]; value != nil && value != asText(value) {
				return nil, fmt.Errorf("%s: metadata.%s must be a string; put it in quotes", o, field)
			}
		}
		if o.apiVersion() == "" || o.kind() == "" {
			return nil, fmt.Errorf("%s: a document lacks apiVersion or kind", o.file)
		} else if o.name()+asText(o.metadata()["generateName"]) == "" {
			return nil, fmt.Errorf("%s: metadata.name is missing", o)
		}
		encoded, err := json.Marshal(o.fields)
		if err != nil {
			return nil, err
		}
		identified[i] = render.Object{APIVersion: o.apiVersion(), Kind: o.kind(), Namespace: asText(o.metadata()["namespace"]), Name: o.name(), JSON: encoded}
	}
	return identified, nil
}

// eachChart visits a chart and its enabled subcharts.
func eachChart(c *chart.Chart, visit func(*chart.Chart)) {
	visit(c)
	for _, sub := range c.Dependencies() {
		eachChart(sub, visit)
	}
}
