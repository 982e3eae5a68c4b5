package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

type kustomization = kustomizev1.Kustomization

// kustomize creates or replaces a Kustomization. spec is YAML whose fields
// replace the defaults, under which nothing happens on a timer.
func (f *fixture) kustomize(name, spec string) {
	f.Helper()
	fields := map[string]any{"interval": "1h", "prune": true, "sourceRef": map[string]any{"kind": "GitRepository", "name": "repo"}}
	var given map[string]any
	f.Must(yaml.Unmarshal([]byte(f.Expand(spec)), &given))
	maps.Copy(fields, given)
	object := f.Ref("Kustomization", name)
	object.Object["spec"] = fields
	if f.shard != "" {
		object.SetLabels(map[string]string{shardLabel: f.shard})
	}
	manifest, err := yaml.Marshal(object.Object)
	f.Must(err)
	f.Apply(string(manifest))
}

// await returns the Kustomization once check accepts it.
func (f *fixture) await(name string, check func(*kustomization) error) *kustomization {
	f.Helper()
	var k *kustomization
	testenv.Eventually(f.T, func() error {
		k = &kustomization{}
		if err := env.Client.Get(f.Context(), client.ObjectKey{Namespace: f.NS, Name: name}, k); err != nil {
			return err
		}
		if err := check(k); err != nil {
			return fmt.Errorf("Kustomization %s: %w\nReady: %+v\nsync: %+v", name, err, lifecycle.Ready(k), k.Status.Sync)
		}
		return nil
	})
	return k
}

// firstAfter returns the first state that match accepts, of those that a Kustomization has had since from.
func (f *fixture) firstAfter(from *kustomization, match func(*kustomization) bool) *kustomization {
	f.Helper()
	changes, err := env.Client.Watch(f.Context(), &kustomizev1.KustomizationList{}, client.InNamespace(f.NS), client.MatchingFields{"metadata.name": from.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: from.ResourceVersion, TimeoutSeconds: new(int64(60))}})
	f.Must(err)
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if k, ok := change.Object.(*kustomization); ok && match(k) {
			return k
		}
	}
	f.Fatalf("Kustomization %s never had the state that was expected", from.Name)
	return nil
}

func (f *fixture) ready(name, revision string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		return testenv.Want(lifecycle.IsReady(k) && k.Status.LastAppliedRevision == revision, "Ready at %s", revision)
	})
}

func (f *fixture) condition(name string, status metav1.ConditionStatus, reason string, parts ...string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		ready := lifecycle.Ready(k)
		return testenv.Want(ready != nil && ready.Status == status && ready.Reason == reason && ready.ObservedGeneration == k.Generation &&
			f.ContainsAll(ready.Message, parts), "Ready=%s with %s and %q", status, reason, parts)
	})
}

func (f *fixture) failing(name, reason string, parts ...string) *kustomization {
	f.Helper()
	return f.condition(name, metav1.ConditionFalse, reason, parts...)
}

func (f *fixture) awaitingHealth(name, revision string) *kustomization {
	f.Helper()
	return f.condition(name, metav1.ConditionUnknown, meta.ProgressingReason, "health checks", revision)
}

func (f *fixture) syncIs(name string, state meta.SyncState, parts ...string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		return testenv.Want(k.Status.Sync != nil && k.Status.Sync.Status == state && f.ContainsAll(k.Status.Sync.Message, parts), "%s with %q", state, parts)
	})
}

// request asks for a pass from scratch, and waits for it.
func (f *fixture) request(name string) *kustomization {
	f.Helper()
	token := time.Now().Format(time.RFC3339Nano)
	f.Patch("Kustomization", name, "winch", fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, meta.RequestedAtAnnotation, token))
	return f.await(name, func(k *kustomization) error {
		return testenv.Want(k.Status.LastHandledReconcileAt == token, "the request handled")
	})
}

func (f *fixture) inventoryIs(k *kustomization, ids ...string) {
	f.Helper()
	var got, wanted []string
	if k.Status.Inventory != nil {
		for _, entry := range k.Status.Inventory.Entries {
			got = append(got, entry.ID)
		}
	}
	for _, id := range ids {
		wanted = append(wanted, f.Expand(id))
	}
	f.Equal("inventory", got, wanted)
}

func (f *fixture) valueIs(name, value string) {
	f.Helper()
	f.Equal("the value of ConfigMap "+name, testenv.Field(f.Exists("ConfigMap", name), "data", "value"), value)
}

// event returns the Kubernetes Event with that reason and text, once there is one.
func (f *fixture) event(reason string, parts ...string) corev1.Event {
	f.Helper()
	var found corev1.Event
	testenv.Eventually(f.T, func() error {
		for _, found = range f.events() {
			if found.Reason == reason && f.ContainsAll(found.Message, parts) {
				return nil
			}
		}
		return fmt.Errorf("no %s event with %q", reason, parts)
	})
	return found
}

// feed returns what is forwarded about a Kustomization.
func (f *fixture) feed(name string) *eventserver.Feed {
	return forwarded.Feed(f.T, kustomizev1.KustomizationKind, f.NS, name)
}

func (f *fixture) events() []corev1.Event {
	f.Helper()
	var list corev1.EventList
	f.Must(env.Client.List(f.Context(), &list, client.InNamespace(f.NS)))
	return list.Items
}

func (f *fixture) fetch(address, path string) string {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://"+address+path, nil)
	f.Must(err)
	response, err := http.DefaultClient.Do(request)
	f.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	f.Must(err)
	f.Equal("the status of "+path, response.StatusCode, http.StatusOK)
	return string(body)
}

// metric returns the value of a series, or -1 if there is none.
func (f *fixture) metric(c *controlplane.Controller, series string) float64 {
	f.Helper()
	value, err := c.Metric(f.Context(), f.Expand(series))
	f.Must(err)
	return value
}

// passes waits until a Kustomization has had n more passes.
func (f *fixture) passes(c *controlplane.Controller, name string, n float64) {
	f.Helper()
	series := `gotk_reconcile_duration_seconds_count{kind="Kustomization",name="` + name + `",namespace="@ns@"}`
	goal := max(f.metric(c, series), 0) + n
	testenv.Eventually(f.T, func() error { return testenv.Want(f.metric(c, series) >= goal, "%v passes of %s", goal, name) })
}

func (f *fixture) metricBecomes(c *controlplane.Controller, series string, value float64) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		got := f.metric(c, series)
		return testenv.Want(got == value, "%s to be %v, not %v", series, value, got)
	})
}
