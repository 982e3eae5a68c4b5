package template

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/render/jsonyaml"
	"github.com/winchcd/winch/internal/testenv"
)

var shared *render.Renderer

func TestMain(m *testing.M) {
	RunIfWorker()
	shared = render.New(render.Options{})
	defer shared.Close()
	m.Run()
}

const chartYAML = "apiVersion: v2\nname: app\nversion: 1.2.3\n"

// tree maps a chart's paths to their contents.
type tree map[string]string

func (files tree) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func (files tree) request(t testing.TB) Request { return requestFor(files.write(t)) }

// oneTemplate returns a request for a chart with only templates/t.yaml.
func oneTemplate(t testing.TB, content string) Request {
	return tree{"Chart.yaml": chartYAML, "templates/t.yaml": content}.request(t)
}

func requestFor(dir string) Request {
	return Request{
		Chart:   render.Source{Open: func(context.Context) (*artifact.Artifact, error) { return artifact.FromDir(dir) }},
		Release: Release{Name: "web", Namespace: "prod"},
	}
}

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata: {" + data + "}\n"
}

func mustRender(t testing.TB, req Request) *Result {
	t.Helper()
	result, err := Render(t.Context(), shared, req)
	must(t, err)
	return result
}

// mustFail returns the error's text.
func mustFail(t testing.TB, req Request, wanted ...string) string {
	t.Helper()
	_, err := Render(t.Context(), shared, req)
	if err == nil {
		t.Fatal("the render succeeded")
	}
	contains(t, err.Error(), wanted...)
	return err.Error()
}

// stream lays a result out as helm template does.
func stream(result *Result) string {
	all := []string{result.Manifest}
	for _, hook := range result.Hooks {
		all = append(all, "---\n# Source: "+hook.Path+"\n"+hook.Manifest)
	}
	return strings.Join(all, "")
}

// decode reads a manifest as Helm's Kubernetes client does.
func decode(t testing.TB, manifest string) []map[string]any {
	t.Helper()
	var objects []map[string]any
	for decoder := kubeyaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		if value, _ := jsonyaml.Decode[any](raw); value != nil {
			objects = append(objects, asTable(value))
		}
	}
}

// dataOf returns the data of a result's first object.
func dataOf(t testing.TB, req Request) map[string]any {
	t.Helper()
	return asTable(decode(t, mustRender(t, req).Manifest)[0]["data"])
}

func helm(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "helm"), args...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("helm %s: %v: %s", args, err, &stderr)
	}
	return string(out)
}

func helmTemplate(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return helm(t, append([]string{"template", "web", dir, "--namespace=prod", "--kube-version=" + offlineKubeVersion}, args...)...)
}

func values(t testing.TB, content string) map[string]any {
	t.Helper()
	parsed, err := ParseValues([]byte(content))
	must(t, err)
	return parsed
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}
