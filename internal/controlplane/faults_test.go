package controlplane_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/winchcd/winch/internal/controlplane"
)

func TestARestartKeepsObjectsAndACompactionDropsTheirPast(t *testing.T) {
	ctx := t.Context()
	cluster, err := controlplane.Start(ctx, controlplane.Options{APIServerFlags: []string{"--watch-cache=false"}})
	must(t, err)
	t.Cleanup(cluster.Stop)
	configMaps := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().ConfigMaps("default")
	first, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "first"}}, metav1.CreateOptions{})
	must(t, err)
	must(t, configMaps.Delete(ctx, first.Name, metav1.DeleteOptions{}))

	cluster.KillAPIServer()
	if cluster.Err() == nil {
		t.Error("Err does not report the killed API server")
	}
	must(t, cluster.RestartAPIServer(ctx))
	must(t, cluster.Err())
	past := metav1.ListOptions{ResourceVersion: first.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	list, err := configMaps.List(ctx, past)
	must(t, err)
	if len(list.Items) != 1 || list.Items[0].UID != first.UID {
		t.Errorf("after the restart, the past holds %v", list.Items)
	}

	must(t, cluster.CompactEtcd(ctx))
	if _, err := configMaps.List(ctx, past); !apierrors.IsResourceExpired(err) {
		t.Errorf("want the past expired, have %v", err)
	}
}
