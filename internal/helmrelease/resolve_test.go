package helmrelease

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

var env *testenv.Env

func TestMain(m *testing.M) {
	template.RunIfWorker()
	testenv.Main(m, controlplane.Options{}, func(e *testenv.Env) error {
		env = e
		return nil
	})
}

// world is a namespace with a Secret and a ConfigMap, both named "values".
type world struct {
	*testing.T
	namespace string
	chart     Chart
	options   Options
}

func newWorld(t *testing.T, secret, configMap map[string]string) *world {
	t.Parallel()
	w := &world{T: t, namespace: env.Namespace(t), chart: Chart{Identity: template.Identity{Name: "app", Version: "1.2.3+build"}}}
	name := metav1.ObjectMeta{Namespace: w.namespace, Name: "values"}
	data := map[string][]byte{}
	for key, value := range secret {
		data[key] = []byte(value)
	}
	w.must(env.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: name, Data: data}))
	w.must(env.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: name, Data: configMap}))
	return w
}

func (w *world) try(spec string) (*Desired, error) {
	w.Helper()
	hr := &helmv2.HelmRelease{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "web"}}
	w.must(yaml.UnmarshalStrict([]byte(spec), &hr.Spec))
	refs := refwatch.Unwatched(w.Context(), env.Client)
	defer refs.Close()
	refs.Begin(true)
	return Resolve(w.Context(), hr, w.chart, refs, w.options)
}

func (w *world) resolve(spec string) *Desired {
	w.Helper()
	desired, err := w.try(spec)
	w.must(err)
	return desired
}

func (w *world) fails(spec, reason, want string) {
	w.Helper()
	_, err := w.try(spec)
	if err == nil || lifecycle.AsFailure(err).Reason != reason || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "xyzzy") {
		w.Errorf("want %s with %q and no secret, got: %v", reason, want, err)
	}
}

func (w *world) valuesAre(want, spec string) {
	w.Helper()
	encoded, err := json.Marshal(w.resolve(spec).Request.Values)
	w.must(err)
	w.equal(want, string(encoded))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("(-want +got):\n%s", diff)
	}
}

// render returns what a spec makes of a chart with one template.
func (w *world) render(content, spec string) *template.Result {
	w.Helper()
	dir := w.TempDir()
	w.must(os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	w.must(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: app\nversion: 1.2.3\n"), 0o600))
	w.must(os.WriteFile(filepath.Join(dir, "templates", "t.yaml"), []byte(content), 0o600))
	w.chart.Files.Open = func(context.Context) (*artifact.Artifact, error) { return artifact.FromDir(dir) }
	renderer := render.New(render.Options{})
	defer renderer.Close()
	result, err := template.Render(w.Context(), renderer, w.resolve(spec).Request)
	w.must(err)
	return result
}

func sum(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }

func TestDigestsAreFluxs(t *testing.T) {
	w := newWorld(t, nil, map[string]string{"n": "10000000"})
	empty := w.resolve("values: {}")
	w.equal([]string{sum(""), "", ""}, []string{empty.ConfigDigest, empty.PostRenderersDigest, empty.CommonMetadataDigest})

	d := w.resolve(`
values: {a10: [{z: 1.5, b: null}], a9: {}, B: "yes", large: 20000000, text: "a\nb\n"}
valuesFrom: [{kind: ConfigMap, name: values, valuesKey: "n", targetPath: set}]
postRenderers: [{kustomize: {images: [{newTag: "2", name: a}], patches: [{target: {kind: Pod}, patch: "<"}]}}]
commonMetadata: {labels: {a: b}, annotations: {c: d}}`)
	w.equal(sum("B: \"yes\"\na10:\n- b: null\n  z: 1.5\na9: {}\nlarge: 20000000\nset: 10000000\ntext: |\n  a\n  b\n"), d.ConfigDigest)
	w.equal(sum(`[{"kustomize":{"patches":[{"patch":"\u003c","target":{"kind":"Pod"}}],"images":[{"name":"a","newTag":"2"}]}}]`+"\n"), d.PostRenderersDigest)
	w.equal(sum(`{"annotations":{"c":"d"},"labels":{"a":"b"}}`+"\n"), d.CommonMetadataDigest)

	var stored map[string]any
	encoded, err := json.Marshal(d.Request.Values)
	w.must(err)
	w.must(json.Unmarshal(encoded, &stored))
	w.equal(d.ConfigDigest, template.ConfigDigest(stored))
}

func TestWhatChangesInputsAndDigest(t *testing.T) {
	w := newWorld(t, nil, nil)
	base := w.resolve("{}")
	w.equal(32, len(base.Inputs))
	changes := func(spec string) [2]bool {
		d := w.resolve(spec)
		return [2]bool{d.Inputs != base.Inputs, d.Digest != base.Digest}
	}
	for spec, want := range map[string][2]bool{
		"timeout: 1m":                        {false, false},
		"values: {a: b}":                     {true, true},
		"commonMetadata: {labels: {a: b}}":   {true, true},
		"postRenderers: [{kustomize: {}}]":   {true, true},
		"releaseName: other":                 {false, true},
		"storageNamespace: other":            {false, true},
		"kubeConfig: {secretRef: {name: a}}": {false, true},
	} {
		w.equal(want, changes(spec))
	}
	w.chart.Artifact.Digest = sum("other")
	w.equal([2]bool{false, true}, changes("{}"))
	w.chart.Identity.Version = "1.2.4"
	w.equal([2]bool{true, true}, changes("{}"))
}

func TestDigestInVersion(t *testing.T) {
	w := newWorld(t, nil, nil)
	digest := "sha256:" + strings.Repeat("0123456789abcdef", 4)
	tracked, plain := []string{"1.2.3+0123456789ab", digest}, []string{"1.2.3+build", ""}
	check := func(kind, revision string, want []string) {
		w.chart.Artifact = meta.Artifact{Revision: revision}
		d := w.resolve("chartRef: {name: a, kind: " + kind + "}")
		w.equal(want, []string{d.Request.Version, d.OCIDigest})
	}
	for _, revision := range []string{digest, "latest@" + digest, "1.2.3@" + digest, "v1.2.3_build@" + digest} {
		check("OCIRepository", revision, tracked)
	}
	check("ExternalArtifact", "latest@"+digest, tracked)
	check("ExternalArtifact", "main@sha1:"+strings.Repeat("a", 40), plain)
	check("HelmChart", "1.2.3", plain)
	w.options.NoDigestTracking = true
	check("OCIRepository", digest, []string{"1.2.3+build", digest})

	for revision, want := range map[string]string{"2.0.0@" + digest: "the tag '2.0.0'", "latest": "has no digest"} {
		w.chart.Artifact.Revision = revision
		w.fails("chartRef: {name: a, kind: OCIRepository}", helmv2.ChartMutateErrorReason, want)
	}
}
