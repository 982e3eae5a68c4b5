package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
)

// Covers HelmRelease: spec.chartRef.kind, spec.chartRef.name
func TestAReleaseFromInstallToUninstall(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	hr := f.condition("app", meta.ReadyCondition, metav1.ConditionTrue, helmv2.InstallSucceededReason,
		"Helm install succeeded for release @ns@/app.v1 with chart app@1.0.0")
	f.Equal("sync and health", []any{hr.Status.Sync.Status, hr.Status.Health.Status}, []any{meta.Synced, meta.Healthy})
	f.Equal("the inventory", hr.Status.Inventory.Entries, []meta.InventoryEntry{{ID: f.NS + "_app__ConfigMap", Version: "v1"}})
	f.event("InstallSucceeded")

	f.release("app", "values: {value: second}")
	f.ready("app", 2)
	f.valueIs("app", "second")
	f.publish("HelmChart", "chart", "app", "1.1.0", "")
	hr = f.ready("app", 3)
	f.Equal("the history", []any{len(hr.Status.History), hr.Status.History[0].Action, hr.Status.History[1].Status}, []any{2, helmv2.ActionUpgrade, "superseded"})
	f.Equal("the syncs", []int{len(hr.Status.Syncs), hr.Status.Syncs[0].Release}, []int{3, 3})
	if listed := f.helm("list"); !strings.Contains(listed, "app-1.1.0") {
		t.Errorf("helm lists:\n%s", listed)
	}

	f.remove("HelmRelease", "app")
	f.storageIs("app")
	f.valueIs("app", "")
}

// Covers HelmRelease: spec.interval
func TestEqualInputsMakeNoRevision(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	f.release("app", "values: {value: one}")
	f.ready("app", 1)
	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: "value: one"}}`)
	f.release("app", "interval: 1s, timeout: 1m, valuesFrom: [{kind: Secret, name: values}]")
	f.ready("app", 1)
	// As if a kill had come before any status was written.
	controller.Kill()
	f.SetStatus("HelmRelease", "app", "history: null, syncs: null, conditions: null")
	f.Must(controller.Restart(f.Context()))
	f.ready("app", 1)
	before := f.request("app")
	f.storageIs("app", "deployed")

	requests := env.Requests(t, f.NS)
	f.passes(controller, 2)
	f.Equal("the requests of idle passes", len(requests()), 0)
	f.Equal("the resource version", f.ready("app", 1).ResourceVersion, before.ResourceVersion)

	f.patch("Secret", "values", `stringData: {values.yaml: "value: two"}`)
	f.ready("app", 2)
	f.request("app", helmv2.ForceAtAnnotation)
	f.ready("app", 3)
	f.request("app")
	f.storageIs("app", "superseded", "superseded", "deployed")
}

func TestWhatTheHelmCLIDidIsAdopted(t *testing.T) {
	f := newFixture(t)
	chart := filepath.Join(t.TempDir(), "app.tgz")
	f.Must(os.WriteFile(chart, f.pack("app", "1.0.0"), 0o600))
	f.helm("install", "app", chart, "--set", "value=manual")
	uid := f.Find("ConfigMap", "app").GetUID()

	// Even the first upgrade has somewhere to go back to.
	f.release("app", "values: {value: bad}, upgrade: {remediation: {remediateLastFailure: true}}")
	f.failing("app", helmv2.RetriesExceededReason)
	f.valueIs("app", "manual")
	f.release("app")
	f.ready("app", 4)

	f.helm("upgrade", "app", chart, "--set", "value=again")
	f.ready("app", 6)
	f.valueIs("app", "good")
	f.Equal("the uid", f.Find("ConfigMap", "app").GetUID(), uid)
	f.helm("uninstall", "app")
	f.ready("app", 1)
}

func TestAHelmCommandUnderWayIsNotCutShort(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	f.ready("app", 1)
	chart := filepath.Join(t.TempDir(), "app.tgz")
	f.Must(os.WriteFile(chart, f.pack("app", "1.0.0"), 0o600))
	// It waits for a hook that never ends.
	command := f.helmCommand("upgrade", "app", chart, "--set", "test=hook,event=pre-upgrade")
	f.Must(command.Start())
	f.failing("app", helmv2.PendingReleaseReason, "someone else", "pending-upgrade")
	f.request("app")
	f.storageIs("app", "deployed", "pending-upgrade")

	f.Must(command.Process.Kill())
	_ = command.Wait()
	f.release("app", "timeout: 5s")
	f.ready("app", 3)
}

func TestAReleaseOfFluxsIsTakenOverAsItIs(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	f.release("app", "values: {value: one}")
	f.ready("app", 1)
	controller.Kill()
	// Flux leaves only Helm's own labels, and a digest that cannot be computed here.
	f.disown("app")
	hr := f.ready("app", 1)
	hr.Status.History[0].Digest, hr.Status.Delivery = "sha256:flux", meta.Delivery{}
	f.Must(env.Client.Status().Update(f.Context(), hr))

	f.Must(controller.Restart(f.Context()))
	f.Equal("sync", f.request("app").Status.Sync.Status, meta.Synced)
	f.storageIs("app", "deployed")
	f.release("app", "values: {value: two}")
	f.ready("app", 2)
}

// Covers HelmRelease: spec.releaseName, spec.targetNamespace, spec.storageNamespace, spec.upgrade.chartNameChangeStrategy
func TestAReleaseMoves(t *testing.T) {
	f := newFixture(t)
	other := env.Namespace(t)
	f.release("app")
	f.ready("app", 1)
	f.release("app", "releaseName: renamed, values: {refuse: nope}")
	f.failing("app", helmv2.UninstallFailedReason, "the old release is kept")
	f.valueIs("app", "good")
	f.release("app", "releaseName: renamed")
	f.condition("app", meta.ReadyCondition, metav1.ConditionTrue, helmv2.InstallSucceededReason, "@ns@/renamed.v1")
	f.storageIs("app")
	f.valueIs("app", "")

	f.release("app", "targetNamespace: "+other)
	f.ready("app", 1)
	f.valueIs(other+"/"+other+"-app", "good")
	f.storageIs(other+"-app", "deployed")
	f.release("app", "storageNamespace: "+other)
	f.Equal("the storage namespace", f.ready("app", 1).Status.StorageNamespace, other)
	f.appears("Secret", other+"/sh.helm.release.v1.app.v1")
	f.storageIs(other + "-app")

	uid := f.Find("ConfigMap", "app").GetUID()
	f.publish("HelmChart", "chart", "second", "1.0.0", "")
	f.condition("app", meta.ReadyCondition, metav1.ConditionTrue, helmv2.InstallSucceededReason, "app.v1 with chart second@")
	f.Equal("the same object", f.Find("ConfigMap", "app").GetUID() == uid, false)
	f.release("app", "storageNamespace: "+other, "upgrade: {chartNameChangeStrategy: InPlaceUpdate}")
	f.ready("app", 1)
	f.publish("HelmChart", "chart", "third", "1.0.0", "")
	f.ready("app", 2)
}

// Covers HelmRelease: spec.suspend
func TestTwoHelmReleasesDoNotShareARelease(t *testing.T) {
	f := newFixture(t)
	f.release("old", "releaseName: app")
	f.ready("old", 1)
	uid := f.Find("ConfigMap", "app").GetUID()
	f.release("rival", "releaseName: app, values: {value: rival}")
	f.failing("rival", helmv2.ReleaseConflictReason, "@ns@/old")
	f.remove("HelmRelease", "rival")
	f.storageIs("app", "deployed")

	f.release("old", "releaseName: app, suspend: true, values: {value: unseen}")
	f.release("new", "releaseName: app, values: {value: new}")
	f.request("new")
	f.ready("new", 2)
	f.remove("HelmRelease", "old")
	f.valueIs("app", "new")
	f.Equal("the uid", f.Find("ConfigMap", "app").GetUID(), uid)
}

// Covers HelmRelease: spec.sync.allowEmpty
func TestBadInputLeavesTheReleaseAlone(t *testing.T) {
	const password = "c0rrect-h0rse"
	f := newFixture(t)
	f.release("app")
	f.ready("app", 1)
	f.release("app", "valuesFrom: [{kind: Secret, name: values}]")
	f.failing("app", helmv2.ValuesErrorReason, "@ns@/values")
	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: "refuse: ` + password + `"}}`)
	hr := f.failing("app", helmv2.UpgradeFailedReason, "refused:")
	f.event("UpgradeFailed")
	f.feed("app").Await(helmv2.UpgradeFailedReason, "refused:")
	f.feed("app").Hides(password)
	for _, text := range []string{hr.Status.Conditions[0].Message, hr.Status.Syncs[0].Message, f.eventText(), shared.Logs()} {
		if strings.Contains(text, password) {
			t.Errorf("the password is in: %s", text)
		}
	}
	f.release("app", "values: {empty: true}")
	f.failing("app", helmv2.UpgradeFailedReason, "spec.sync.allowEmpty")
	f.storageIs("app", "deployed")
	f.valueIs("app", "good")

	f.release("app")
	f.ready("app", 1)
	f.release("app", "values: {empty: true}, sync: {allowEmpty: true}")
	f.ready("app", 2)
	f.valueIs("app", "")
}
