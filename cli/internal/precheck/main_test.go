package precheck

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/helm/template"
)

func TestMain(m *testing.M) {
	template.RunIfWorker()
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func binary(t *testing.T, name string) string {
	root, err := controlplane.ProjectRoot()
	must(t, err)
	return filepath.Join(root, "bin", name)
}

func writeFiles(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// checkFolder names files from the folder.
func checkFolder(t *testing.T, dir string, rewrite bool) *Report {
	t.Helper()
	report, err := FluxRepository(t.Context(), dir, rewrite)
	must(t, err)
	for i := range report.Findings {
		f := &report.Findings[i]
		f.File, f.Message = strings.TrimPrefix(f.File, dir+"/"), strings.ReplaceAll(f.Message, dir+"/", "")
	}
	return report
}

// wantFindings takes one pattern for each finding. A pattern is text in which … stands for any more.
func wantFindings(t *testing.T, report *Report, patterns ...string) {
	t.Helper()
	var lines []string
	for _, f := range report.Findings {
		lines = append(lines, string(f.Level)+" "+f.String())
	}
	wantLines(t, lines, patterns)
}

func wantLines(t *testing.T, lines, patterns []string) {
	t.Helper()
	for _, pattern := range patterns {
		at := slices.IndexFunc(lines, func(line string) bool { return fits(line, pattern) })
		if at < 0 {
			t.Errorf("missing:    %s", pattern)
		} else {
			lines = slices.Delete(lines, at, at+1)
		}
	}
	for _, line := range lines {
		t.Errorf("unexpected: %s", line)
	}
}

func fits(line, pattern string) bool {
	for i, part := range strings.Split(pattern, "…") {
		before, rest, found := strings.Cut(line, part)
		if line = rest; !found || i == 0 && before != "" {
			return false
		}
	}
	return true
}

// manifest takes a kind of Winch's, and its spec in flow style.
func manifest(kind, name, spec string) string {
	for served, version := range servedVersions() {
		if served.Kind == kind {
			return "---\napiVersion: " + served.Group + "/" + version + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
		}
	}
	panic(kind)
}

func annotated(name, annotations string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n  namespace: shop\n  annotations: {" +
		strings.ReplaceAll(annotations, "@", "argocd.argoproj.io/") + "}\n"
}

func deployment(name, image, container string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + name + ", namespace: flux-system}\n" +
		"spec:\n  selector: {matchLabels: {app: a}}\n  template:\n    metadata: {labels: {app: a}}\n    spec:\n      containers:\n" +
		"      - {name: manager, image: \"registry.example.com/" + image + ":v1\", " + container + "}\n"
}
