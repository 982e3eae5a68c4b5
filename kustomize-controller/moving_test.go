package main

import (
	"fmt"
	"testing"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cloud/cloudtest"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// The spec stays as it is, and the ConfigMap or Secret that it names comes to mean another cluster.
func TestWhatWasDoneInOneClusterCountsForNothingInAnother(t *testing.T) {
	f := newFixture(t)
	second := testenv.New(t, controlplane.Options{})
	second.MustApply(t, "", f.Expand("{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"))
	first := f.federatedCluster()
	clouds := f.amidClouds()
	f.Must(clouds.ServeClusters(second.Config))
	clouds.Allow(cloudtest.OwnGCPAccount, cloudtest.Clusters["gcp"])
	describe := func(data string) {
		f.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster}, data: {" + data + "}}")
	}
	revision := f.publish(files{"a.yaml": configMap("a", "1") + configMap("b", "1")})

	f.kubeconfigSecret("value", first.Kubeconfig, unedited)
	describe(fmt.Sprintf("provider: generic, address: %q, ca.crt: %q", first.address, first.ca))
	references := map[string]string{"secret": "secretRef", "map": "configMapRef", "deleted": "configMapRef"}
	for name, field := range references {
		f.kustomize(name, fmt.Sprintf("{kubeConfig: {%s: {name: cluster}}, namePrefix: %s-, sync: {mode: Manual}, retryInterval: 1s}", field, name))
		// The second cluster has a Kustomization of its own by that name.
		second.MustApply(t, f.NS, f.Expand(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {value: theirs}, metadata: {name: %s-b,
  labels: {%s: %[1]s, %[3]s: "@ns@"}}}`, name, kustomizev1.NameLabel, kustomizev1.NamespaceLabel)))
	}
	for name := range references {
		f.noted(name, meta.SyncPendingCondition, meta.AwaitingApprovalReason)
		f.granted(name, f.approval(name, revision))
		f.ready(name, revision)
	}

	// A slip of the pen loses nothing.
	describe(fmt.Sprintf("provider: generic, address: %q", "https://mistyped.example.com"))
	k := f.failing("map", kustomizev1.ReconciliationFailedReason, "mistyped.example.com")
	f.inventoryIs(k, "@ns@_map-a__ConfigMap", "@ns@_map-b__ConfigMap")

	f.kubeconfigSecret("value", second.Kubeconfig, unedited)
	describe("provider: gcp, cluster: " + cloudtest.Clusters["gcp"])
	for name := range references {
		k := f.noted(name, meta.SyncPendingCondition, meta.AwaitingApprovalReason)
		f.inventoryIs(k)
		f.Equal("the applied revision", k.Status.LastAppliedRevision, "")
		f.Equal("applied without approval", f.In(second).Find("ConfigMap", name+"-a") != nil, false)
	}
	f.event(kustomizev1.PruneBlockedReason, "2 objects were left in the previous cluster")

	f.Remove("Kustomization", "deleted")
	f.Goes("Kustomization", "deleted")
	revision = f.publish(files{"a.yaml": configMap("a", "2")})
	for _, name := range []string{"secret", "map"} {
		f.granted(name, f.approval(name, revision))
		f.inventoryIs(f.ready(name, revision), "@ns@_"+name+"-a__ConfigMap")
	}
	for name := range references {
		f.Equal(name+"-b in the second cluster", testenv.Field(f.In(second).Find("ConfigMap", name+"-b"), "data", "value"), "theirs")
		f.Equal(name+"-b in the first cluster", testenv.Field(f.In(first.Env).Find("ConfigMap", name+"-b"), "data", "value"), "1")
	}

	// Other credentials and another spelling mean the same cluster.
	describe(fmt.Sprintf("provider: gcp, cluster: %s, address: %q", cloudtest.Clusters["gcp"], cloudtest.ClusterAddress("gcp")+":443/"))
	k = f.request("map")
	f.Equal("the applied revision", k.Status.LastAppliedRevision, revision)
	f.Equal("the sync's ID", k.Status.Syncs[0].ID, int64(2))
	f.Equal("the approver", k.Status.Syncs[0].Approver != "", true)
}
