package generate

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/render"
)

var renderer *render.Renderer

func TestMain(m *testing.M) {
	render.RunIfWorker()
	renderer = render.New(render.Options{MaxMemory: 128 << 20, MaxFileSize: 1 << 20})
	code := m.Run()
	renderer.Close()
	os.Exit(code)
}

type files = map[string]string

// world has each repository under its URL and revision, as in "repo@main".
type world struct {
	t            *testing.T
	options      Options
	clusters     []destination.Cluster
	repositories map[string]files
	pulls        []PullRequest
	// failures are by what is asked for.
	failures map[string]error
	asked    []string
}

func newWorld(t *testing.T) *world {
	return &world{t: t, clusters: []destination.Cluster{
		{Name: "in-cluster", Server: argov1.LocalServer},
		{Name: "Prod_EU", Server: "https://eu.example.com", Secret: "eu", Project: "shop", Labels: files{"env": "prod"}, Annotations: files{"example.com/owner": "ops"}},
		{Name: "staging", Server: "https://staging.example.com", Secret: "staging", Labels: files{"env": "staging"}},
	}}
}

func (w *world) withFiles(tree files) *world {
	w.repositories = map[string]files{"repo@": tree}
	return w
}

func (w *world) ask(what string) error {
	w.asked = append(w.asked, what)
	return w.failures[what]
}

func (w *world) Clusters(context.Context) ([]destination.Cluster, error) {
	return w.clusters, w.ask("clusters")
}

func (w *world) Repository(_ context.Context, generator *argov1.GitGenerator) (*artifact.Artifact, error) {
	key := generator.RepoURL + "@" + generator.Revision
	if err := w.ask(key); err != nil {
		return nil, err
	}
	tree, found := w.repositories[key]
	if !found {
		return nil, fmt.Errorf("there is no %s", key)
	}
	dir := w.t.TempDir()
	if err := (&gitserver.Repo{Dir: dir}).Write(tree); err != nil {
		return nil, err
	}
	return artifact.FromDir(dir)
}

func (w *world) PullRequests(_ context.Context, generator *argov1.PullRequestGenerator) ([]PullRequest, error) {
	return w.pulls, w.ask("pulls of " + generator.Gitea.Repo)
}

func (w *world) generate(spec string) (Result, error) {
	w.t.Helper()
	set := &argov1.ApplicationSet{}
	set.Namespace = "argocd"
	if err := yaml.UnmarshalStrict([]byte(spec), &set.Spec); err != nil {
		w.t.Fatal(err)
	}
	return w.options.Applications(w.t.Context(), renderer, set, w)
}

func (w *world) applications(spec string) []argov1.Application {
	w.t.Helper()
	result, err := w.generate(spec)
	if err != nil {
		w.t.Fatalf("%v\nfor %s", err, spec)
	}
	return result.Applications
}

// shows checks what a set made by tagSet or goSet gives for each element.
func (w *world) shows(spec string, want ...string) {
	w.t.Helper()
	var got []string
	for _, app := range w.applications(spec) {
		got = append(got, app.Spec.Info[0].Value)
	}
	equal(w.t, spec, got, want)
}

func (w *world) fails(spec string, parts ...string) {
	w.t.Helper()
	_ = w.failure(spec, parts...)
}

func (w *world) failure(spec string, parts ...string) error {
	w.t.Helper()
	result, err := w.generate(spec)
	if err == nil || len(result.Applications) > 0 {
		w.t.Fatalf("got %d Applications and the error %v, want only an error\nfor %s", len(result.Applications), err, spec)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			w.t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	return err
}

// tagSet returns a spec whose Applications show text. Generators is a YAML list without its brackets.
func tagSet(generators, name, text string) string {
	return fmt.Sprintf("generators: [%s]\ntemplate: {metadata: {name: %q}, spec: {destination: {}, info: [{name: shown, value: %q}]}}\n", generators, name, text)
}

// goSet is tagSet for Go templates, which can make a name from anything.
func goSet(generators, text string) string {
	return "goTemplate: true\n" + tagSet(generators, "{{toJson . | sha1sum}}", text)
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func equalYAML(t *testing.T, got any, want string) {
	t.Helper()
	encoded, err := yaml.Marshal(got)
	var gotValue, wantValue any
	for _, err := range []error{err, yaml.Unmarshal(encoded, &gotValue), yaml.Unmarshal([]byte(want), &wantValue)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "the result", gotValue, wantValue)
}
