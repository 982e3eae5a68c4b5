package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

// These tests are about what happens while something else is under way.

const (
	manualMode = "sync: {mode: Manual}"
	// awaitsVerdict keeps a release of the value "slow" waiting until the test gives its ConfigMap a verdict.
	awaitsVerdict = `timeout: 1h, healthCheckExprs: [{apiVersion: v1, kind: ConfigMap,
  failed: "data.value == 'slow' && has(data.verdict) && data.verdict == 'bad'", current: "data.value != 'slow' || has(data.verdict)"}]`
)

func closedWindow(manualSync bool) string {
	return fmt.Sprintf("sync: {windows: [{kind: Deny, schedule: '0 %d * * *', duration: 2h, manualSync: %t}]}", time.Now().UTC().Hour(), manualSync)
}

func (f *fixture) held(name, reason string) *helmRelease {
	f.Helper()
	return f.condition(name, meta.SyncPendingCondition, metav1.ConditionTrue, reason)
}

// disown leaves a revision's Secret with only Helm's own labels, as Flux does.
func (f *fixture) disown(name string) {
	f.Helper()
	secret := f.Find("Secret", "sh.helm.release.v1."+name+".v1")
	secret.SetLabels(map[string]string{"owner": "helm", "name": name, "status": "deployed", "version": "1"})
	f.Must(env.Client.Update(f.Context(), secret))
}

func TestASyncThatSucceededOpensNoGate(t *testing.T) {
	f := newFixture(t)
	f.release("app", manualMode)
	f.ask("app", approvalOf(f.held("app", meta.AwaitingApprovalReason)))
	f.ready("app", 1)
	f.request("app", helmv2.ForceAtAnnotation)
	f.storageIs("app", "deployed")
	f.ask("app", approvalOf(f.held("app", meta.AwaitingApprovalReason)))
	f.ready("app", 2)

	// A fix made by hand stays, though the last sync had an approver and the window lets those pass.
	f.release("app", closedWindow(true))
	f.ready("app", 2)
	chart := filepath.Join(t.TempDir(), "app.tgz")
	f.Must(os.WriteFile(chart, f.pack("app", "1.0.0"), 0o600))
	f.helm("upgrade", "app", chart, "--set", "value=hotfix")
	f.held("app", meta.WindowClosedReason)
	f.valueIs("app", "hotfix")

	f.release("app", "dependsOn: [{name: db}]")
	f.failing("app", meta.DependencyNotReadyReason)
	f.release("db")
	f.ready("app", 4)
}

func TestAHeldChangeDoesNotKeepAFailureFromItsRemedy(t *testing.T) {
	f := newFixture(t)
	const remedy = "upgrade: {remediation: {remediateLastFailure: true}}"
	f.release("app", awaitsVerdict)
	f.ready("app", 1)
	f.release("app", awaitsVerdict, remedy, "values: {value: slow}")
	f.working("app", "ConfigMap/@ns@/app")
	f.release("app", awaitsVerdict, remedy, manualMode, "values: {value: next}")
	f.working("app", "ConfigMap/@ns@/app")
	f.patch("ConfigMap", "app", "data: {verdict: bad}")
	hr := f.held("app", meta.AwaitingApprovalReason)
	f.valueIs("app", "good")
	f.ask("app", approvalOf(hr))
	f.ready("app", 4)
}

func TestAHeldChangeLetsTheSyncBeforeItEnd(t *testing.T) {
	f := newFixture(t)
	for name, test := range map[string]string{"plain": "", "tested": "test: {enable: true}"} {
		f.release(name, awaitsVerdict, test, "values: {value: slow, test: check}")
		f.working(name, "ConfigMap/@ns@/"+name)
		f.release(name, awaitsVerdict, test, manualMode, "values: {value: next}")
		f.working(name, "ConfigMap/@ns@/"+name)
		f.patch("ConfigMap", name, "data: {verdict: good}")
		if test != "" {
			f.finishJob("check", true)
		}
		sync := f.held(name, meta.AwaitingApprovalReason).Status.Syncs[0]
		f.Equal("the sync of "+name, []any{sync.Result, sync.Release}, []any{meta.ResultSucceeded, 1})
	}
}

func TestARequestThatIsRefusedStopsNothing(t *testing.T) {
	f := newFixture(t)
	for name, sync := range map[string]string{"sync": closedWindow(false), "rollback": manualMode} {
		f.release(name, awaitsVerdict, "values: {value: slow}")
		f.working(name, "ConfigMap/@ns@/"+name)
		f.release(name, awaitsVerdict, sync, "values: {value: next}")
		request := approvalOf(f.working(name, "ConfigMap/@ns@/"+name))
		if name == "rollback" {
			request = meta.SyncRequest{Action: meta.ActionRollback, To: 7}
		}
		request.ID = "refused"
		encoded, err := json.Marshal(request)
		f.Must(err)
		f.patch("HelmRelease", name, fmt.Sprintf("metadata: {annotations: {%s: %q, %s: jo}}", meta.SyncRequestAnnotation, encoded, meta.ApproverAnnotation))
		f.request(name)
		f.patch("ConfigMap", name, "data: {verdict: good}")
		f.await(name, "refused", func(hr *helmRelease) bool {
			return hr.Status.LastSyncRequest != nil && hr.Status.LastSyncRequest.Refusal != ""
		})
		f.storageIs(name, "deployed")
	}
}

func TestARemedyCanBeTerminated(t *testing.T) {
	f := newFixture(t)
	f.release("app", "values: {value: slow}, install: {disableWait: true}")
	f.ready("app", 1)
	f.release("app", "timeout: 1h, values: {value: bad}, upgrade: {remediation: {retries: 3}}")
	f.working("app", "Helm rollback", "ConfigMap/@ns@/app")
	f.Equal("the refusal", f.ask("app", meta.SyncRequest{Action: meta.ActionTerminate}), "")
	f.failing("app", meta.SyncTerminatedReason)
}

func TestAFixDuringARemedialUninstallIsNotTakenForSomeoneElses(t *testing.T) {
	f := newFixture(t)
	const retries = "install: {remediation: {retries: 1}}"
	f.release("app", awaitsVerdict, retries, "values: {value: slow}")
	f.working("app", "ConfigMap/@ns@/app")
	f.patch("ConfigMap", "app", "{metadata: {finalizers: [example.com/wait]}, data: {verdict: bad}}")
	f.working("app", "Helm uninstall", "ConfigMap/@ns@/app")
	f.release("app", awaitsVerdict, retries)
	f.request("app")
	f.patch("ConfigMap", "app", "metadata: {finalizers: null}")
	f.ready("app", 1)
}

func TestAKillDuringTheFirstInstallOrphansNothing(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	for _, name := range []string{"moved", "deleted"} {
		f.release(name, awaitsVerdict, "values: {value: slow}")
	}
	f.working("moved", "ConfigMap/@ns@/moved")
	f.working("deleted", "ConfigMap/@ns@/deleted")
	controller.Kill()
	f.release("moved", "releaseName: elsewhere")
	f.release("deleted", "releaseName: never")
	f.Must(env.Client.Delete(f.Context(), f.Ref("HelmRelease", "deleted")))
	f.Must(controller.Restart(f.Context()))
	f.ready("moved", 1)
	f.Goes("HelmRelease", "deleted")
	for _, name := range []string{"moved", "deleted"} {
		f.storageIs(name)
		f.valueIs(name, "")
	}
}

func TestOneThatHandedItsReleaseOverCanMakeAnother(t *testing.T) {
	f := newFixture(t)
	f.release("old", "releaseName: app")
	f.ready("old", 1)
	f.release("old", "releaseName: app, suspend: true")
	f.release("new", "releaseName: app")
	f.request("new")
	f.ready("new", 2)
	f.release("old")
	f.ready("old", 1)
	f.storageIs("app", "superseded", "deployed")
}

func TestAReleaseOfFluxsIsNotTakenByAnotherHelmRelease(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	f.ready("app", 1)
	f.disown("app")
	f.release("rival", "releaseName: app, values: {value: rival}")
	f.failing("rival", helmv2.ReleaseConflictReason, "@ns@/app")
	f.remove("HelmRelease", "rival")
	f.storageIs("app", "deployed")
}

func TestASyncAfterARollbackToFluxsRevisionPostRendersAgain(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	first := f.ready("app", 1).Status.Syncs[0]
	f.disown("app")
	f.release("app", "commonMetadata: {labels: {a: b}}")
	f.ready("app", 2)
	f.Equal("the refusal", f.ask("app", meta.SyncRequest{Action: meta.ActionRollback, To: first.ID}), "")
	f.ask("app", approvalOf(f.held("app", meta.RolledBackReason)))
	f.ready("app", 4)
	f.Equal("the label", f.Find("ConfigMap", "app").GetLabels()["a"], "b")
}

// A dependant's readyExpr may compare lastAttemptedRevision, and trust Ready for the rest.
func TestReadyIsNeverTrueOfAChartThatIsOnlyAttempted(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	hr := f.ready("app", 1)
	watcher, err := client.NewWithWatch(env.Config, client.Options{Scheme: env.Client.Scheme()})
	f.Must(err)
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	changes, err := watcher.Watch(ctx, new(helmv2.HelmReleaseList), client.InNamespace(f.NS),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: hr.ResourceVersion}})
	f.Must(err)
	defer changes.Stop()
	f.publish("HelmChart", "chart", "app", "2.0.0", "")
	for change := range changes.ResultChan() {
		if hr, ok := change.Object.(*helmRelease); ok && hr.Status.LastAttemptedRevision == "2.0.0" && lifecycle.IsReady(hr) {
			f.Equal("the chart that is Ready", hr.Status.History[0].ChartVersion, "2.0.0")
			return
		}
	}
	t.Fatal("the new chart did not become Ready")
}

func TestAPreviewThatFailedIsTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.release("app", manualMode, "interval: 1s, values: {needs: other}")
	f.failing("app", helmv2.UpgradeFailedReason, "cannot be rendered")
	f.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}")
	f.failing("app", meta.AwaitingApprovalReason)
}

func TestTheAccountOfARemoteReleaseIsNotLookedForHere(t *testing.T) {
	f := newFixture(t)
	remote := testenv.New(t, controlplane.Options{})
	remote.MustApply(t, "", f.Expand(`{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}`))
	remote.MustApply(t, f.NS, f.Expand(`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: tenant, namespace: "@ns@"}]`))
	kubeconfig, err := os.ReadFile(remote.Kubeconfig)
	f.Must(err)
	f.Apply("{apiVersion: v1, kind: Secret, metadata: {name: remote}, data: {value: " + base64.StdEncoding.EncodeToString(kubeconfig) + "}}")
	f.release("app", "serviceAccountName: tenant, kubeConfig: {secretRef: {name: remote}}")
	f.ready("app", 1)
	f.remove("HelmRelease", "app")
	left := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "SecretList"}}
	f.Must(remote.Client.List(f.Context(), left, client.InNamespace(f.NS)))
	f.Equal("the revisions that are left", len(left.Items), 0)
}
