package doccheck

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/winchcd/winch/cli/internal/crdcheck"
	"github.com/winchcd/winch/cli/internal/validate"
	"github.com/winchcd/winch/cli/internal/yamlfile"
	"github.com/winchcd/winch/internal/workcopy"
)

// audit is the result of checking a project's manifests.
type audit struct {
	problems []string
	// These count what was held to a CRD.
	objects, fragments, hereDocuments, examples int
}

func checkManifests(t *testing.T, project fs.FS) *audit {
	t.Helper()
	a := &audit{}
	for _, page := range pagesOf(t, project) {
		blocks, _ := split(read(t, project, page))
		for _, b := range blocks {
			switch b.language {
			case "yaml", "yml":
				a.objects += a.check(page, b)
			case "sh", "bash", "shell", "console":
				for _, inner := range hereDocuments(b) {
					a.hereDocuments += a.check(page, inner)
				}
			}
		}
	}
	for _, name := range filesBelow(t, project, "examples", ".yaml", ".yml") {
		if !isInChart(project, name) {
			a.examples += a.check(name, block{text: read(t, project, name)})
		}
	}
	return a
}

func isInChart(project fs.FS, name string) bool {
	_, err := fs.Stat(project, path.Join(path.Dir(name), "Chart.yaml"))
	return err == nil || name != "." && isInChart(project, path.Dir(name))
}

var hereDocumentStart = regexp.MustCompile(`(?:^|[^<])<<-? *['"]?(\w+)`)

func hereDocuments(script block) (found []block) {
	lines := strings.Split(script.text, "\n")
	for i := 0; i < len(lines); i++ {
		start := hereDocumentStart.FindStringSubmatch(lines[i])
		if start == nil {
			continue
		}
		inner := block{line: script.line + i + 1, language: script.language, label: script.label}
		for i++; i < len(lines) && strings.TrimSpace(lines[i]) != start[1]; i++ {
			inner.text += lines[i] + "\n"
		}
		if strings.Contains(inner.text, "apiVersion:") || strings.Contains(inner.text, "kind:") {
			found = append(found, inner)
		}
	}
	return found
}

// variable is a value that a shell or a Kustomization fills in.
var variable = regexp.MustCompile(`\$[{(A-Za-z_]`)

// check returns how many whole objects of Winch's kinds a block has.
func (a *audit) check(name string, b block) (count int) {
	complain := func(line int, what any) {
		a.problems = append(a.problems, fmt.Sprintf("%s:%d: %v", name, b.line+line, what))
	}
	file := yamlfile.Parse([]byte(b.text))
	for _, fault := range file.Faults {
		complain(fault.Line, fault.Message)
	}
	for _, d := range file.Documents {
		if b.label == "other" {
			continue
		}
		for _, fault := range d.Repeated {
			complain(fault.Line, fault.Message)
		}
		if d.Object == nil {
			complain(d.Node.Line, `not a mapping: start at a field's name, or write "yaml other" at the fence`)
		}
		for _, o := range d.Objects() {
			var findings []crdcheck.Finding
			if apiVersion := o.Text("apiVersion"); apiVersion == "" || b.label != "" && b.label != "partial" {
				findings = checkFragment(o.Object, b.label)
				a.fragments++
			} else if findings = checkObject(o.Object, b.label == "partial"); crdcheck.Covers(apiVersion, o.Text("kind")) {
				count++
			}
			for _, f := range findings {
				if f.Reason == crdcheck.UnknownField || !variable.MatchString(o.Text(f.Path)) {
					complain(o.Line(f.Path), f)
				}
			}
		}
	}
	return count
}

func checkObject(object map[string]any, partial bool) []crdcheck.Finding {
	switch apiVersion, _ := object["apiVersion"].(string); {
	case strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/"):
		data, err := json.Marshal(object)
		if err == nil {
			err = new(types.Kustomization).Unmarshal(data)
		}
		if err != nil {
			return []crdcheck.Finding{{Message: err.Error()}}
		}
	case strings.Contains(apiVersion, "fluxcd") && !crdcheck.Covers(apiVersion, ""):
		return []crdcheck.Finding{{Path: "apiVersion", Message: "not one of Winch's API groups"}}
	}
	findings := append(crdcheck.Check(object), crdcheck.CheckBuiltIn(object)...)
	return slices.DeleteFunc(findings, func(f crdcheck.Finding) bool { return partial && f.Reason == crdcheck.Required })
}

// checkFragment returns the findings for the kind that suits it best, with paths within the fragment.
func checkFragment(fragment map[string]any, label string) []crdcheck.Finding {
	kind, under, _ := strings.Cut(label, ".")
	if label == "" && fragment["spec"] == nil && fragment["metadata"] == nil {
		under = "spec"
	}
	best := []crdcheck.Finding{{Message: fmt.Sprintf("the fence's label %q names none of Winch's kinds", label)}}
	tried := false
	for _, served := range crdcheck.Kinds() {
		if kind != "" && served.Kind != kind {
			continue
		}
		if findings := checkObject(complete(fragment, served, under), true); !tried || weight(findings) < weight(best) {
			best, tried = findings, true
			for i, f := range best {
				best[i].Path = strings.TrimPrefix(f.Path, strings.ReplaceAll(under, "[]", "[0]")+".")
				if label == "" {
					best[i].Message += fmt.Sprintf(" (as a %s; if it is something else, label the fence as cli/internal/doccheck/doc.go says)", served.Kind)
				}
			}
		}
	}
	return best
}

// weight makes a fault near the top count for more, since it hides all below it.
func weight(findings []crdcheck.Finding) (sum float64) {
	for _, f := range findings {
		sum += 1 / float64(1+strings.Count(f.Path, "."))
	}
	return sum
}

func complete(fragment map[string]any, kind schema.GroupVersionKind, under string) map[string]any {
	for _, field := range slices.Backward(strings.FieldsFunc(under, func(r rune) bool { return r == '.' })) {
		if name, isList := strings.CutSuffix(field, "[]"); isList {
			fragment = map[string]any{name: []any{fragment}}
		} else {
			fragment = map[string]any{name: fragment}
		}
	}
	object := map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind}
	maps.Copy(object, fragment)
	return object
}

func TestManifestsInDocsAndExamplesAreValid(t *testing.T) {
	a := checkManifests(t, os.DirFS(projectRoot))
	wantProblems(t, a.problems)
	t.Logf("%d objects, %d fragments, %d in here-documents, %d in examples", a.objects, a.fragments, a.hereDocuments, a.examples)
	if a.objects == 0 || a.fragments == 0 || a.examples == 0 {
		t.Error("found no manifests of one sort")
	}
}

func TestInvalidManifestsAreFound(t *testing.T) {
	const provider = "apiVersion: notification.toolkit.fluxcd.io/v1beta3\nkind: Provider\nmetadata: {name: a}\n"
	page := func(info, text string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("# Title\n```" + info + "\n" + text + "\n```\n")}
	}
	a := checkManifests(t, fstest.MapFS{
		"README.md":           page("sh", "kubectl apply -f - <<'EOF'\n"+provider+"spec: {type: $TYPE, chanel: a}\nEOF"),
		"docs/a.md":           page("yaml", provider+"spec: {}"),
		"docs/b.md":           page("yaml partial", provider+"spec: {}"),
		"docs/c.md":           page("yaml", "spec:\n  jsonnet:\n    lib: []"),
		"docs/d.md":           page("yaml", "spec:\n  jsonnet:\n    libs: []"),
		"docs/e.md":           page("yaml Provider", "spec:\n  jsonnet: {}"),
		"docs/f.md":           page("yaml Kustomization.spec.images[]", "name: a\nnewTag: 1"),
		"docs/g.md":           page("yaml", "on: push"),
		"docs/h.md":           page("yaml other", "on: push"),
		"docs/i.md":           page("yaml Typo", "spec: {}"),
		"docs/j.md":           page("yaml", strings.Replace(provider, "toolkit", "tolkit", 1)),
		"docs/sub/k.md":       page("yaml other", "a: [1"),
		"examples/a.yaml":     {Data: []byte(strings.Replace(provider, "v1beta3", "v1beta2", 1))},
		"examples/deep/b.yml": {Data: []byte("apiVersion: v1\nkind: Service\nspec: {port: 1}\n")},
	})
	wantProblems(t, a.problems,
		"README.md:7: spec.chanel: unknown field", "docs/a.md:6: spec.type: required", "docs/c.md:5: spec.jsonnet.lib: unknown field (as a Kustomization",
		"docs/e.md:4: spec.jsonnet: unknown field", "docs/f.md:4: newTag: must be of type string", "docs/g.md:3: on: unknown field",
		"docs/i.md:3: the fence's label", "docs/j.md:3: apiVersion: not one of", "docs/sub/k.md:3: invalid YAML",
		"examples/a.yaml:1: apiVersion: ", "examples/deep/b.yml:3: spec.port: unknown field")
}

func TestTheExampleClusterValidates(t *testing.T) {
	root, err := workcopy.Resolve(path.Join(projectRoot, "examples"))
	if err != nil {
		t.Fatal(err)
	}
	report, err := validate.Run(t.Context(), validate.Options{Root: root, Base: root, Entry: "clusters/demo", Namespace: "flux-system"})
	if err != nil {
		t.Fatal(err)
	}
	if len(report.Findings) > 0 || len(report.Kustomizations) < 3 {
		t.Errorf("got %+v", report)
	}
}
