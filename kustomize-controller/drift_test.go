package main

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers Kustomization: spec.sync.selfHeal
func TestWithoutSelfHealDriftIsReportedAndLeft(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	tree := func(value string) files {
		return files{"a.yaml": configMap("a", "git") + configMap("b", "git") + configMap("c", value) + deployment("web", "web:1")}
	}
	f.kustomize("app", "sync: {selfHeal: false}")
	first := f.publish(tree("1"))
	f.ready("app", first)
	f.RollOut("web", 1)

	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {value: hand, added: hand}")
	f.Remove("ConfigMap", "b")
	drift := []string{"Edited a kubectl-edit /data/added /data/value", "Deleted b"}
	k := f.lists("app", drift...)
	f.Equal("times", k.Status.Sync.Resources[0].Time != nil && k.Status.Sync.Resources[1].Time != nil, true)
	k = f.healthIs("app", meta.Healthy)
	f.Equal("sync and Ready", []any{k.Status.Sync.Status, lifecycle.IsReady(k)}, []any{meta.OutOfSync, true})
	f.Equal("event type", f.event(meta.DriftDetectedReason, "ConfigMap/@ns@/a was changed (/data/added, /data/value) by kubectl-edit at 2").Type, corev1.EventTypeWarning)
	feed := f.feed("app")
	feed.Await(meta.DriftDetectedReason, "by kubectl-edit").Advises(events.Error)

	f.Must(c.Restart(f.Context()))
	f.passes(c, "app", 1)
	f.Equal("status after a restart", f.Exists("Kustomization", "app").GetResourceVersion(), k.ResourceVersion)
	f.request("app")
	f.valueIs("a", "hand")
	f.Absent("ConfigMap", "b")

	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {value: git, added: null}")
	f.lists("app", "Deleted b")
	second := f.publish(tree("2"))
	f.ready("app", second)
	f.valueIs("b", "git")
	f.syncIs("app", meta.Synced)

	f.Patch("ConfigMap", "b", "anyone", "data: {value: hand}")
	f.lists("app", "Edited b anyone /data/value")
	f.kustomize("app", "")
	f.lists("app", "Edited b anyone /data/value healed")
	feed.Await(meta.DriftDetectedReason, "has been put back").Advises(events.Info)
	feed.Verdicts(eventserver.Status(first), eventserver.Status(second))
	f.valueIs("b", "git")
}

func TestAHealSaysWhatItUndid(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": deployment("web", "web:1"), "s.yaml": secretManifest}))
	f.Patch("Secret", "db", "kubectl-edit", "stringData: {password: planted-by-hand}")
	k := f.lists("app", "Edited db kubectl-edit /data/password healed")
	f.Equal("sync", k.Status.Sync.Status, meta.Synced)
	shown, err := json.Marshal([]any{k.Status, f.event(meta.DriftDetectedReason, "Secret/@ns@/db", "has been put back")})
	f.Must(err)
	if strings.Contains(string(shown), "planted") || strings.Contains(string(shown), base64.StdEncoding.EncodeToString([]byte("planted-by-hand"))) {
		t.Fatalf("a value is shown: %s", shown)
	}
	feed := f.feed("app")
	feed.Await(meta.DriftDetectedReason, "has been put back")
	feed.Hides("planted-by-hand")
	feed.Hides("hunter2-planted")

	// Merged with Git's value, this edit is invalid, so it must be taken over before it can be undone.
	uid := f.Exists("Deployment", "web").GetUID()
	withEnv := strings.Replace(deployment("web", "web:1"), "ports:", "env: [{name: A, value: git}], ports:", 1)
	f.kustomize("app", "force: true")
	f.ready("app", f.publish(files{"a.yaml": withEnv}))
	f.Patch("Deployment", "web", "kubectl-edit",
		"spec: {template: {spec: {containers: [{name: app, image: 'web:1', env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}")
	f.Becomes("Deployment", "web", "[map[name:A value:git]]", "spec", "template", "spec", "containers", "0", "env")
	f.Equal("uid", f.Exists("Deployment", "web").GetUID(), uid)
}

// mutatingWebhook has the API server add a key to each ConfigMap of the namespace, and overwrite another.
func (f *fixture) mutatingWebhook() {
	f.Helper()
	var calls atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			f.Error(err)
			return
		}
		patch := `[{"op": "add", "path": "/data/injected", "value": "yes"}, {"op": "add", "path": "/data/value", "value": "mutated"}]`
		calls.Add(1)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	f.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	f.Apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: "@ns@"},
  webhooks: [{name: inject.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "@ns@"}},
    rules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(ca)))
	testenv.Eventually(f.T, func() error {
		f.Apply(configMap("probe", ""))
		return testenv.Want(calls.Load() > 0, "the webhook to be called")
	})
}

func TestWhatOthersRightlyChangeIsNotDrift(t *testing.T) {
	f := newFixture(t)
	f.mutatingWebhook()
	hookConfig := `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: "@ns@"},
  webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: a, namespace: "@ns@"}, caBundle: Cg==}}]}`
	f.kustomize("app", "{sync: {selfHeal: false}, ignore: [{paths: [/spec/minReadySeconds]}]}")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "git") + deployment("web", "web:1") + hookConfig}))
	f.valueIs("a", "mutated")

	scale := func(manager string, replicas int) {
		f.Must(env.Client.SubResource("scale").Patch(f.Context(), f.Ref("Deployment", "web"),
			f.MergePatch(fmt.Sprintf("spec: {replicas: %d}", replicas)), client.FieldOwner(manager)))
	}
	scale("kube-controller-manager", 4)
	f.Patch("Deployment", "web", "kubectl-edit", "spec: {minReadySeconds: 9}")
	f.Patch("Deployment", "web", "kubectl-rollout", "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
	f.Patch("ValidatingWebhookConfiguration", "@ns@", "cainjector",
		`webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: a, namespace: "@ns@"}, caBundle: Y2E=}}]`)
	k := f.request("app")
	f.Equal("sync", k.Status.Sync.Status, meta.Synced)
	f.Equal("differences", len(k.Status.Sync.Resources), 0)

	scale("kubectl", 7)
	f.lists("app", "Edited web kubectl /spec/replicas")
}

func TestHandControlsSurviveTheParentsHeal(t *testing.T) {
	f := newFixture(t)
	tree := func(value string) files {
		return files{"parent/a.yaml": f.child("child", "path: child, suspend: false, sync: {mode: Manual}"), "child/a.yaml": configMap("a", value)}
	}
	f.kustomize("parent", "path: parent")
	for _, value := range []string{"1", "2"} {
		revision := f.publish(tree(value))
		f.ready("parent", revision)
		f.granted("child", f.approval("child", revision))
		f.ready("child", revision)
	}
	f.granted("child", meta.SyncRequest{Action: meta.ActionRollback, To: 1})
	f.Becomes("ConfigMap", "a", "1", "data", "value")
	f.Patch("Kustomization", "child", "kubectl-edit", "spec: {suspend: true, interval: 2h}")
	f.Becomes("Kustomization", "child", "1h", "spec", "interval")
	f.Equal("the parent's sync", f.request("parent").Status.Sync.Status, meta.Synced)
	child := f.Exists("Kustomization", "child")
	f.Equal("what was set by hand", []any{testenv.Field(child, "spec", "suspend"), child.GetAnnotations()[meta.ApproverAnnotation], testenv.Field(child, "status", "rollback") != "<nil>"},
		[]any{"true", "jo", true})
}

func TestHealthIsReportedWithoutBeingWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "sync: {selfHeal: false}")
	exempt := strings.Replace(deployment("exempt", "x"), "metadata: {name", "metadata: {annotations: {argocd.argoproj.io/ignore-healthcheck: 'true'}, name", 1)
	f.ready("app", f.publish(files{"a.yaml": deployment("web", "web:1") + exempt}))
	f.healthIs("app", meta.HealthProgressing, "Deployment/@ns@/web")
	f.RollOut("web", 1)
	f.healthIs("app", meta.Healthy)
	f.SetStatus("Deployment", "web", `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`)
	f.Equal("sync while degraded", f.healthIs("app", meta.HealthDegraded, "deadline").Status.Sync.Status, meta.Synced)
	f.Patch("Deployment", "web", "anyone", "spec: {paused: true}")
	f.healthIs("app", meta.HealthSuspended)
	f.Remove("Deployment", "web")
	f.healthIs("app", meta.HealthMissing)
}

func TestHealingGoesOnWhileTheNewestRevisionIsBroken(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "good")}))
	for reason, content := range map[string]string{
		kustomizev1.BuildFailedReason:          "kind: [broken",
		kustomizev1.ReconciliationFailedReason: configMap("a", "bad") + configMap("Not_A_Name", ""),
		kustomizev1.PruneBlockedReason:         "",
	} {
		f.publish(files{"a.yaml": content})
		f.failing("app", reason)
		f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
		f.Becomes("ConfigMap", "a", "good", "data", "value")
	}
}
