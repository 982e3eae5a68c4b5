package main

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// hubAndSpoke is the shared cluster, and a second one under the context "spoke".
type hubAndSpoke struct {
	hub        testenv.Objects
	spoke      *controlplane.Cluster
	kubeconfig string
}

func newHubAndSpoke(t *testing.T) hubAndSpoke {
	spoke, err := controlplane.Start(t.Context(), controlplane.Options{
		ControllerManager: true, ControllerManagerFlags: []string{"--controllers=serviceaccount-controller,serviceaccount-token-controller"},
	})
	check(t, err)
	t.Cleanup(spoke.Stop)
	both, err := clientcmd.LoadFromFile(env.Kubeconfig)
	check(t, err)
	other, err := clientcmd.LoadFromFile(spoke.Kubeconfig)
	check(t, err)
	context := other.Contexts[other.CurrentContext]
	both.Clusters["spoke"], both.AuthInfos["spoke"] = other.Clusters[context.Cluster], other.AuthInfos[context.AuthInfo]
	context.Cluster, context.AuthInfo = "spoke", "spoke"
	both.Contexts["spoke"], both.Contexts["hub"] = context, both.Contexts[both.CurrentContext]
	h := hubAndSpoke{testenv.Objects{T: t, Env: env, NS: env.Namespace(t)}, spoke, filepath.Join(t.TempDir(), "kubeconfig")}
	check(t, clientcmd.WriteToFile(*both, h.kubeconfig))
	return h
}

func (h hubAndSpoke) cluster(line string) *command {
	return start(h.hub.T, h.kubeconfig, "cluster "+h.hub.Expand(line+" --control-namespace @ns@"))
}

// stored signs in as the controller would.
func (h hubAndSpoke) stored() (token string, kube kubernetes.Interface) {
	var list corev1.SecretList
	h.hub.Must(env.Client.List(h.hub.Context(), &list, client.InNamespace(h.hub.NS)))
	h.hub.Equal("the number of Secrets", len(list.Items), 1)
	found, err := destination.Find(list.Items, argov1.Destination{Server: h.spoke.Config.Host}, "shop")
	h.hub.Must(err)
	config, err := found.RESTConfig(destination.Trust{})
	h.hub.Must(err)
	h.hub.Equal("the length of the user's own key", len(config.KeyData), 0)
	kube, err = kubernetes.NewForConfig(config)
	h.hub.Must(err)
	return config.BearerToken, kube
}

func (h hubAndSpoke) mayRead(kube kubernetes.Interface, want map[string]bool) {
	h.hub.Helper()
	testenv.Eventually(h.hub.T, func() error {
		for namespace, allowed := range want {
			_, err := kube.CoreV1().ConfigMaps(namespace).List(h.hub.Context(), metav1.ListOptions{})
			if allowed && err != nil || !allowed && !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
				return testenv.Want(false, "allowed in %q to be %t: %v", namespace, allowed, err)
			}
		}
		return nil
	})
}

func TestClusterAddListAndRemove(t *testing.T) {
	t.Parallel()
	h := newHubAndSpoke(t)
	check(t, h.spoke.Apply(t.Context(), []byte(`
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cart}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: workload, namespace: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: theirs, namespace: shop}}`)))
	h.cluster("add spok").exits(exitUsage, []string{`no context "spok"`, "spoke"})
	h.cluster("add spoke --label a/b/c=d").exits(exitUsage, []string{"--label"})
	h.cluster("list -n other").exits(exitUsage, []string{"use --control-namespace"})
	h.cluster("add spoke --name in-cluster").fails("pass another --name")
	h.cluster("add spoke --address http://spoke.invalid").fails("must be an https:// URL")
	h.cluster("add spoke -n absent").fails("no namespace absent")
	h.cluster("add spoke --service-account shop/theirs").fails("ServiceAccount shop/theirs", "did not make it")
	listed := h.cluster("list").succeeds()
	contains(t, listed, "in-cluster")
	lacks(t, listed, "spoke")

	first := h.cluster("add spoke --name @ns@ --label env=prod")
	said := first.succeeds("the whole cluster") + first.progress()
	token, kube := h.stored()
	h.mayRead(kube, map[string]bool{"": true})

	h.cluster("add spoke --namespace shop,cart --project shop").succeeds("the namespaces cart, shop")
	h.mayRead(kube, map[string]bool{"": false, "default": false, "shop": true, "cart": true})
	h.cluster("add spoke -n shop").succeeds()
	h.cluster("add spoke --label tier=1").succeeds("the namespaces shop")
	h.cluster("add spoke --name other --address https://spoke.invalid").fails("registered already", "--address "+h.spoke.Config.Host)
	h.mayRead(kube, map[string]bool{"": false, "shop": true, "cart": false})
	again, _ := h.stored()
	h.hub.Equal("whether the token is the first", again == token, true)

	h.hub.Apply("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web}, spec: {destination: {name: @ns@}}}")
	listed = h.cluster("list").succeeds()
	contains(t, listed, h.spoke.Config.Host+"   ", "shop      shop         1              env=prod,tier=1")
	lacks(t, said+listed, token)

	h.cluster("rm in-cluster").fails("no Secret to remove")
	h.cluster("rm @ns@").fails(h.hub.NS+"/web", "--force")
	h.cluster("rm @ns@ --force --revoke hub").fails("did not issue the token")
	h.mayRead(kube, map[string]bool{"shop": true})
	h.cluster("rm @ns@ --force --revoke spoke").succeeds("is removed")
	h.mayRead(kube, map[string]bool{"shop": false})
	h.cluster("rm @ns@").fails("there is no cluster")
	admin, err := kubernetes.NewForConfig(h.spoke.Config)
	check(t, err)
	_, err = admin.CoreV1().ConfigMaps("shop").Get(t.Context(), "workload", metav1.GetOptions{})
	check(t, err)
}

func TestClusterRemoveKeepsAnApplicationSetFromDeletingWorkloads(t *testing.T) {
	t.Parallel()
	h := hubAndSpoke{hub: testenv.Objects{T: t, Env: env, NS: env.Namespace(t)}, kubeconfig: env.Kubeconfig}
	h.hub.Apply(`
apiVersion: v1
kind: Secret
metadata: {name: local, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: @ns@, server: "https://kubernetes.default.svc"}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  finalizers: [resources-finalizer.argocd.argoproj.io]
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: web, uid: u, controller: true}]
spec: {destination: {name: @ns@}}`)
	h.cluster("rm @ns@ --force").fails("preserveResourcesOnDeletion")
	h.hub.Exists("Secret", "local")
}
