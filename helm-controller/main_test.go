package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/testenv"
)

var (
	env    *testenv.Env
	shared *controlplane.Controller
	// forwarded has the events of every controller.
	forwarded *eventserver.Server
)

func TestMain(m *testing.M) {
	template.RunIfWorker()
	testenv.ExecMain(main)
	// The tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	testenv.Main(m, controlplane.Options{Audit: true}, func(e *testenv.Env) (err error) {
		env, forwarded = e, eventserver.Start()
		shared, err = e.StartShared(controlplane.ControllerOptions{
			Name: "helm-controller", Args: []string{"--watch-label-selector=!" + meta.ShardLabel, "--concurrent=8", "--min-retry-delay=50ms", forwarded.Flag()},
		})
		return err
	})
}

type files = map[string]string

// appChart has a ConfigMap whose health is its value, under the rules that every test's HelmRelease has.
var appChart = files{
	"values.yaml": "value: good\n",
	"templates/app.yaml": `{{ if .Values.refuse }}{{ fail (printf "refused: %s" .Values.refuse) }}{{ end }}
{{- if not .Values.empty }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, labels: {tier: web}, annotations: {team: shop{{ with .Values.host }}, address: {{ getHostByName . | quote }}{{ end }} }}
data: {value: {{ .Values.value | quote }}, other: same{{ if .Values.versioned }}, version: {{ .Chart.Version }}{{ end }} }
{{- end }}`,
	"templates/objects.yaml": "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}",
	"templates/trouble.yaml": `{{- if .Values.loop }}{{ $n := until 10000 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}{{ end }}
{{- with .Values.needs }}{{ if not (lookup "v1" "ConfigMap" $.Release.Namespace .) }}{{ fail "it is missing" }}{{ end }}{{ end }}
{{- with .Values.noise }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: noise}, data: {noise: {{ randBytes (int .) | quote }} }}
{{- end }}`,
	"templates/test.yaml": `{{- if .Values.test }}
apiVersion: batch/v1
kind: Job
metadata: {name: {{ .Values.test }}, annotations: {helm.sh/hook: {{ .Values.event | default "test" }} }}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: test, image: test}]}}}
{{- end }}`,
}

const defaultSpec = `interval: 1h, chartRef: {kind: HelmChart, name: chart}, healthCheckExprs: [{apiVersion: v1, kind: ConfigMap,
  inProgress: "data.value == 'slow'", failed: "data.value.startsWith('bad')", current: "true"}]`

// fixture is a namespace with a HelmChart named chart, whose artifacts the test serves itself.
type fixture struct {
	testenv.Objects
	// shard is set once the test has a controller of its own.
	shard string

	server    *httptest.Server
	artifacts sync.Map
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Objects: env.Objects(t, env.Namespace(t))}
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := f.artifacts.Load(r.URL.Path)
		packed, _ := body.([]byte)
		_, _ = w.Write(packed)
	}))
	t.Cleanup(f.server.Close)
	f.create("HelmChart", "chart", "chart: app, interval: 1h, sourceRef: {kind: HelmRepository, name: charts}")
	f.publish("HelmChart", "chart", "app", "1.0.0", "")
	return f
}

// ownController runs a controller for the HelmReleases that f makes from now on. Its user is f.NS.
func (f *fixture) ownController(args ...string) *controlplane.Controller {
	f.Helper()
	f.shard = f.NS
	return env.RunController(f.T, controlplane.ControllerOptions{Name: f.NS, Args: append(args, forwarded.Flag(), "--watch-label-selector="+meta.ShardLabel+"="+f.NS)})
}

// create creates or replaces an object. Each of specs is a YAML mapping's entries: later ones win, and null removes.
func (f *fixture) create(kind, name string, specs ...string) {
	f.Helper()
	spec := map[string]any{}
	for _, entries := range specs {
		var more map[string]any
		f.Must(yaml.UnmarshalStrict([]byte("{"+entries+"}"), &more))
		maps.Copy(spec, more)
	}
	maps.DeleteFunc(spec, func(_ string, value any) bool { return value == nil })
	object := f.Ref(kind, name)
	object.Object["spec"] = spec
	if f.shard != "" {
		object.SetLabels(map[string]string{meta.ShardLabel: f.shard})
	}
	manifest, err := yaml.Marshal(object.Object)
	f.Must(err)
	f.Apply(string(manifest))
}

func (f *fixture) release(name string, specs ...string) {
	f.Helper()
	f.create("HelmRelease", name, append([]string{defaultSpec}, specs...)...)
}

func (f *fixture) pack(name, version string) []byte {
	f.Helper()
	content := files{"Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: %s, version: %s, appVersion: v7}", name, version)}
	maps.Copy(content, appChart)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for path, text := range content {
		headerErr := archive.WriteHeader(&tar.Header{Name: name + "/" + path, Mode: 0o600, Size: int64(len(text))})
		_, err := archive.Write([]byte(text))
		f.Must(errors.Join(headerErr, err))
	}
	f.Must(errors.Join(archive.Close(), zipped.Close()))
	return packed.Bytes()
}

// publish does what source-controller would. The revision defaults to the version, and metadata are YAML entries.
func (f *fixture) publish(kind, source, chart, version, revision string, metadata ...string) {
	f.Helper()
	packed := f.pack(chart, version)
	sum := sha256.Sum256(packed)
	path := fmt.Sprintf("/%x.tgz", sum)
	f.artifacts.Store(path, packed)
	status := fmt.Sprintf(`artifact: {path: %q, url: %q, revision: %q, digest: "sha256:%x", lastUpdateTime: "2026-01-01T00:00:00Z", metadata: {%s}}`,
		path, f.server.URL+path, cmp.Or(revision, version), sum, strings.Join(metadata, ", "))
	if kind != "ExternalArtifact" {
		status += fmt.Sprintf(", observedGeneration: %d", f.appears(kind, source).GetGeneration())
	}
	f.SetStatus(kind, source, status)
}

// helmCommand returns a run of the real CLI in the test's namespace.
func (f *fixture) helmCommand(args ...string) *exec.Cmd {
	f.Helper()
	command := exec.CommandContext(f.Context(), testenv.Tool(f.T, "helm"), append(args, "--namespace", f.NS, "--kubeconfig", env.Kubeconfig)...)
	command.Env = []string{"HOME=" + f.TempDir()}
	return command
}

func (f *fixture) helm(args ...string) string {
	f.Helper()
	out, err := f.helmCommand(args...).CombinedOutput()
	if err != nil {
		f.Fatalf("helm %v: %v: %s", args, err, out)
	}
	return string(out)
}
