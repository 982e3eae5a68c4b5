package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

const installLine = "install --registry winch.invalid -n gitops"

// site is a cluster without Winch's CRDs. It has no node: tests write the status of pods.
type site struct {
	*controlplane.Cluster
	client client.Client
}

// TestInstall follows one cluster from empty to upgraded, so each step needs those before it.
func TestInstall(t *testing.T) {
	t.Parallel()
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{ControllerManager: true})
	check(t, err)
	t.Cleanup(cluster.Stop)
	s := site{Cluster: cluster}
	s.client, err = client.New(cluster.Config, client.Options{})
	check(t, err)

	_ = t.Run("refuses beside Flux", s.refusesBesideFlux) &&
		t.Run("refuses to lock out a namespace's pods", s.refusesToLockOutPods) &&
		t.Run("a refusal installs nothing", s.hasNoWinch) &&
		t.Run("names what stops a pod", s.namesWhatStopsAPod) &&
		t.Run("a second run changes nothing", s.secondRunChangesNothing) &&
		t.Run("refuses a second namespace", s.refusesASecondNamespace) &&
		t.Run("refuses beside a shard", s.refusesBesideAShard) &&
		t.Run("rights of the default profile", s.defaultRights) &&
		t.Run("the approval policy is in force", s.enforcesApprovals) &&
		t.Run("rights after a change to multi-tenant", s.multiTenantRights) &&
		t.Run("a forgotten --profile keeps the installed one", s.keepsTheProfile) &&
		t.Run("Argo CD's CRDs are left alone", s.leavesArgoCDAlone) &&
		t.Run("application-controller on request", s.addsApplications) &&
		t.Run("uninstall fires no finalizer", s.uninstallsApplications)
}

func (s site) winch(t *testing.T, line string) *command { return start(t, s.Kubeconfig, line) }

func (s site) deploy(t *testing.T, namespace, name, labels, container string) client.Object {
	check(t, s.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: %[1]s, labels: {%[3]s}}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {containers: [{name: main, %[4]s}]}`, namespace, name, labels, container)))
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (s site) refusesBesideFlux(t *testing.T) {
	for _, flux := range [][4]string{
		{"flux-system", "source-controller", "app.kubernetes.io/part-of: flux", "image: mirror.invalid/sc:v1"},
		{"platform", "release-helm", "", "image: mirror.invalid/fluxcd/helm-controller@sha256:" + strings.Repeat("0", 64)},
		{"platform", "shard1", "", "image: mirror.invalid:5000/kustomize-controller:v1, env: [{name: RUNTIME_NAMESPACE, value: x}]"},
		{"operators", "operator", "", "image: mirror.invalid/flux-operator:v1"},
	} {
		deployment := s.deploy(t, flux[0], flux[1], flux[2], flux[3])
		s.winch(t, installLine).fails("runs Flux (" + flux[0] + "/" + flux[1] + ")")
		check(t, s.client.Delete(t.Context(), deployment))
	}
	stranger := s.deploy(t, "strangers", "source-controller", "", "image: mirror.invalid/other:v1")
	s.winch(t, installLine+" -n strangers").fails("strangers/source-controller is not Winch's")
	check(t, s.client.Delete(t.Context(), stranger))

	// These are not Flux, and stay while the later steps install.
	s.deploy(t, "others", "helm-controller", "", "image: mirror.invalid/rancher/helm-controller:v1")
	s.deploy(t, "others", "flagger", "", "image: mirror.invalid/fluxcd/flagger:v1")
}

func (s site) pods(t *testing.T, namespace, app string) (pods []corev1.Pod) {
	testenv.Eventually(t, func() error {
		var list corev1.PodList
		check(t, s.client.List(t.Context(), &list, client.InNamespace(namespace), client.MatchingLabels{"app": app}))
		if pods = list.Items; len(pods) == 0 {
			return fmt.Errorf("%s has no pod", app)
		}
		return nil
	})
	return pods
}

func (s site) refusesToLockOutPods(t *testing.T) {
	s.pods(t, "others", "flagger")
	s.winch(t, installLine+" -n others --components source-controller").fails("namespace others holds pods", "flagger")
	var namespace corev1.Namespace
	check(t, s.client.Get(t.Context(), client.ObjectKey{Name: "others"}, &namespace))
	if level := namespace.Labels["pod-security.kubernetes.io/enforce"]; level != "" {
		t.Errorf("the namespace now enforces %s", level)
	}
}

func (s site) hasNoWinch(t *testing.T) {
	for _, line := range []string{"get all", "get ks", "get ks app", "suspend source git app"} {
		s.winch(t, line).fails("run `winch install` first")
	}
	s.winch(t, "version -n gitops").succeeds("not installed in namespace gitops")
}

func (s site) setPodStatus(t *testing.T, app string, status corev1.PodStatus) {
	for _, pod := range s.pods(t, "gitops", app) {
		patch := client.MergeFrom(pod.DeepCopy())
		pod.Status = status
		check(t, client.IgnoreNotFound(s.client.Status().Patch(t.Context(), &pod, patch)))
	}
}

// runPods makes the controllers' pods ready until the command ends.
func (s site) runPods(t *testing.T, c *command, extra ...string) *command {
	running := corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	testenv.Eventually(t, func() error {
		select {
		case <-c.done:
			return nil
		default:
			for _, component := range append(install.DefaultComponents(), extra...) {
				s.setPodStatus(t, component, running)
			}
			return fmt.Errorf("winch has not ended:\n%s", c.progress())
		}
	})
	return c
}

func (s site) namesWhatStopsAPod(t *testing.T) {
	check(t, s.Apply(t.Context(), []byte(`
apiVersion: v1
kind: Namespace
metadata: {name: gitops}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: no-pods, namespace: gitops}
spec: {hard: {pods: "0"}}`)))
	quota := &corev1.ResourceQuota{}
	testenv.Eventually(t, func() error {
		check(t, s.client.Get(t.Context(), client.ObjectKey{Namespace: "gitops", Name: "no-pods"}, quota))
		if len(quota.Status.Hard) == 0 {
			return errors.New("the quota is not in force")
		}
		return nil
	})
	c := s.winch(t, installLine)
	c.says("exceeded quota: no-pods")
	check(t, s.client.Delete(t.Context(), quota))

	waiting := func(reason, message string, exit *corev1.ContainerStateTerminated) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "manager", Image: "the-image",
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
			LastTerminationState: corev1.ContainerState{Terminated: exit},
		}}}
	}
	s.setPodStatus(t, "kustomize-controller", corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "Insufficient cpu"},
	}})
	c.says("kustomize-controller: its pod cannot be scheduled: Insufficient cpu")
	s.setPodStatus(t, "source-controller", waiting("ErrImagePull", "401 Unauthorized", nil))
	c.says("source-controller: cannot pull the-image; check --registry, --tag and --image-pull-secret (401 Unauthorized)")
	s.setPodStatus(t, "source-controller", waiting("CrashLoopBackOff", "back-off", &corev1.ContainerStateTerminated{
		ExitCode: 2, Reason: "Error", Message: "starting\nunknown flag: --fast\n",
	}))
	c.says("source-controller: container manager exited with code 2 (Error): unknown flag: --fast")

	s.runPods(t, c).succeeds("profile default", "Winch is running")
	if strings.Contains(c.progress(), "warning") {
		t.Errorf("the API server warned:\n%s", c.progress())
	}
	wantOutput(t, s.winch(t, "version -n gitops").succeeds(), `
winch: dev
helm-controller: winch.invalid/helm-controller:dev
image-automation-controller: winch.invalid/image-automation-controller:dev
kustomize-controller: winch.invalid/kustomize-controller:dev
notification-controller: winch.invalid/notification-controller:dev
source-controller: winch.invalid/source-controller:dev
`)
}

func (s site) secondRunChangesNothing(t *testing.T) {
	versions := func() map[string]string {
		found := parseObjects(t, export(t, "--registry winch.invalid -n gitops").succeeds())
		versions := map[string]string{}
		for id, object := range found {
			check(t, s.client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
			versions[id] = object.GetResourceVersion()
		}
		return versions
	}
	before := versions()
	s.winch(t, installLine).succeeds(fmt.Sprintf("%[1]d of %[1]d objects unchanged", len(before)))
	if diff := cmp.Diff(before, versions()); diff != "" {
		t.Error(diff)
	}
}

func (s site) refusesASecondNamespace(t *testing.T) {
	s.winch(t, "install --registry winch.invalid").fails("already runs Winch in namespace gitops")
}

// wantRights asks the API server about "ACCOUNT VERB GROUP/RESOURCE[/SUBRESOURCE] NAMESPACE".
func (s site) wantRights(t *testing.T, rights map[string]bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		for right, want := range rights {
			words := strings.Fields(right)
			resource := strings.Split(words[2]+"/", "/")
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:gitops:" + words[0],
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: words[1], Group: resource[0], Resource: resource[1], Subresource: resource[2], Namespace: words[3],
				},
			}}
			check(t, s.client.Create(t.Context(), review))
			if review.Status.Allowed != want {
				return fmt.Errorf("%s: allowed is %t", right, !want)
			}
		}
		return nil
	})
}

func (s site) defaultRights(t *testing.T) {
	for _, role := range []string{"view", "edit", "admin"} {
		check(t, s.ApplyIn(t.Context(), "others", fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: gitops}]`, role)))
	}
	s.wantRights(t, map[string]bool{
		"kustomize-controller create apps/deployments others":                                  true,
		"helm-controller create apps/deployments others":                                       true,
		"view list helm.toolkit.fluxcd.io/helmreleases others":                                 true,
		"edit create helm.toolkit.fluxcd.io/helmreleases others":                               true,
		"admin patch helm.toolkit.fluxcd.io/helmreleases/status others":                        false,
		"edit create image.toolkit.fluxcd.io/imagepolicies others":                             true,
		"admin patch image.toolkit.fluxcd.io/imagepolicies/status others":                      false,
		"image-automation-controller patch source.toolkit.fluxcd.io/gitrepositories others":    false,
		"edit create notification.toolkit.fluxcd.io/alerts others":                             true,
		"admin patch notification.toolkit.fluxcd.io/receivers/status others":                   false,
		"notification-controller patch source.toolkit.fluxcd.io/gitrepositories others":        true,
		"notification-controller patch source.toolkit.fluxcd.io/gitrepositories/status others": false,
		"notification-controller patch /secrets others":                                        false,
		"source-controller create apps/deployments others":                                     false,
		"source-controller update coordination.k8s.io/leases gitops":                           true,
		"view list source.toolkit.fluxcd.io/gitrepositories others":                            true,
		"view patch source.toolkit.fluxcd.io/gitrepositories others":                           false,
		"edit create kustomize.toolkit.fluxcd.io/kustomizations others":                        true,
		"admin delete source.toolkit.fluxcd.io/gitrepositories others":                         true,
		"admin patch kustomize.toolkit.fluxcd.io/kustomizations/status others":                 false,
	})
}

func (s site) enforcesApprovals(t *testing.T) {
	testenv.Eventually(t, func() error {
		var policy admissionv1.ValidatingAdmissionPolicy
		check(t, s.client.Get(t.Context(), client.ObjectKey{Name: "winch-approvals"}, &policy))
		if checked := policy.Status.TypeChecking; checked == nil || len(checked.ExpressionWarnings) > 0 {
			return fmt.Errorf("the policy's type check: %+v", checked)
		}
		return nil
	})
	err := s.ApplyIn(t.Context(), "others", []byte(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: forged, annotations: {winch.dev/approver: ann}}
spec: {interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: app}}`))
	if err == nil || !strings.Contains(err.Error(), "winch.dev/approver must name the user") {
		t.Errorf("a forged approval got %v", err)
	}
}

var multiTenantRights = map[string]bool{
	"kustomize-controller watch apps/deployments others":                                  true,
	"kustomize-controller impersonate /serviceaccounts others":                            true,
	"kustomize-controller patch kustomize.toolkit.fluxcd.io/kustomizations/status others": true,
	"kustomize-controller update coordination.k8s.io/leases gitops":                       true,
	"kustomize-controller update coordination.k8s.io/leases kube-system":                  false,
	"kustomize-controller impersonate /groups others":                                     false,
	"kustomize-controller create apps/deployments others":                                 false,
	"kustomize-controller patch /secrets gitops":                                          false,
	"kustomize-controller patch source.toolkit.fluxcd.io/gitrepositories/status others":   false,
	"helm-controller watch apps/deployments others":                                       true,
	"helm-controller impersonate /serviceaccounts others":                                 true,
	"helm-controller create source.toolkit.fluxcd.io/helmcharts others":                   true,
	"helm-controller patch helm.toolkit.fluxcd.io/helmreleases/status others":             true,
	"helm-controller create apps/deployments others":                                      false,
	"helm-controller create /secrets others":                                              false,
	"helm-controller patch kustomize.toolkit.fluxcd.io/kustomizations others":             false,
	"source-controller impersonate /serviceaccounts others":                               false,
	"source-controller watch kustomize.toolkit.fluxcd.io/kustomizations others":           true,
	"source-controller patch /secrets others":                                             false,
	"default create /configmaps gitops":                                                   false,
	"winch-admin create apps/deployments others":                                          true,
}

func (s site) multiTenantRights(t *testing.T) {
	s.winch(t, installLine+" --profile multi-tenant --components source-controller,kustomize-controller").
		fails("helm-controller would go on running with profile default")
	c := s.winch(t, installLine+" --profile multi-tenant")
	s.runPods(t, c).succeeds("ClusterRoleBinding/winch-cluster-admin configured")
	s.wantRights(t, multiTenantRights)
}

func (s site) keepsTheProfile(t *testing.T) {
	// No pod of the new tag starts, and the ready ones of the old tag must not count.
	// On a busy machine, a short timeout passes before the wait begins.
	const waiting = "\n  kustomize-controller: waiting"
	for timeout := 4 * time.Second; ; timeout *= 3 {
		c := s.winch(t, installLine+" --tag v2 --timeout "+timeout.String())
		if c.fails("--timeout of " + timeout.String() + " passed"); strings.Contains(c.progress(), waiting) || timeout > time.Minute {
			c.fails("profile multi-tenant", waiting)
			break
		}
	}
	s.wantRights(t, multiTenantRights)
}
