//go:build e2e

package node

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

var controllers = []string{"source-controller", "kustomize-controller", "helm-controller", "notification-controller", "image-automation-controller"}

// install runs Winch until the end of the test, and then checks how its pods fared.
func install(t *testing.T, namespace, profile string) {
	t.Cleanup(func() {
		if !t.Failed() {
			checkPods(t, namespace)
		}
		if t.Failed() {
			printDiagnosis(t, namespace)
		}
		// A cluster has one Winch, so the next test can install only when this one is gone.
		kubectl(t, "delete deployments --all --cascade=foreground -n "+namespace).prints()
	})
	winch(t, installLine+" -n "+namespace+" --profile "+profile).prints()
	winch(t, "version -n "+namespace).prints("source-controller: winch.invalid/e2e/source-controller:e2e")
}

func checkPods(t *testing.T, namespace string) {
	for _, name := range controllers {
		var pods corev1.PodList
		if err := json.Unmarshal([]byte(kubectl(t, "get pods -o json -n "+namespace+" -l app="+name).prints()), &pods); err != nil || len(pods.Items) != 1 {
			t.Errorf("%s has %d pods (%v)", name, len(pods.Items), err)
			continue
		}
		pod := pods.Items[0]
		if status := pod.Status.ContainerStatuses[0]; status.RestartCount > 0 || !status.Ready || pod.Spec.ServiceAccountName != name {
			t.Errorf("%s: %d restarts, ready is %t, account %s", pod.Name, status.RestartCount, status.Ready, pod.Spec.ServiceAccountName)
		}
		kubectl(t, "get lease "+name+"-leader-election -n "+namespace).prints(pod.Name)

		// Denials of an impersonated tenant are expected. Those of the controller's own account are not.
		denial := regexp.MustCompile(`User \\*"system:serviceaccount:` + namespace + ":" + name + `\\*" cannot`)
		for line := range strings.Lines(kubectl(t, "logs -n "+namespace+" "+pod.Name).prints(`"level"`)) {
			if denial.MatchString(line) {
				t.Errorf("%s lacks a right: %s", name, line)
			}
			if !json.Valid([]byte(line)) || strings.Contains(line, gitPassword) {
				t.Errorf("%s logged a line that is not JSON, or holds a password: %s", name, line)
			}
		}
	}
}

func printDiagnosis(t *testing.T, namespace string) {
	lines := []string{"get pods,gitrepositories,kustomizations,helmreleases,receivers,imagerepositories,imagepolicies,imageupdateautomations -A", "get events -A --sort-by=.metadata.creationTimestamp"}
	for _, name := range controllers {
		logs := "logs --tail=80 -n " + namespace + " deployment/" + name
		lines = append(lines, logs, logs+" --previous")
	}
	for _, line := range lines {
		if r := kubectl(t, line); r.err == nil {
			t.Logf("kubectl %s\n%s", line, r.stdout)
		}
	}
}

// The second profile goes to another namespace, to show that nothing depends on flux-system.
func TestProfiles(t *testing.T) {
	t.Run("default", func(t *testing.T) {
		// The right registry mends an install whose image does not exist.
		empty := httptest.NewServer(http.NotFoundHandler())
		defer empty.Close()
		host := empty.Listener.Addr().String()
		winch(t, "install --components source-controller --timeout=30s --registry "+host).fails("cannot pull " + host + "/source-controller:dev")
		install(t, "flux-system", "default")
		// It goes first, so that the logs which are checked at the end cover the rest.
		t.Run("a standby outlives the leader", testFailover)
		t.Run("a suspend outlasts the parent", testSuspendUnderParent)
		t.Run("commits and commands move a Deployment", testDailyUse)
		t.Run("Jobs run as hooks", testHooks)
		t.Run("a chart is hooked, tested and rolled back", testHelmRelease)
		t.Run("a new image is committed", testImageUpdate)
		t.Run("winch check passes the install", testCheck)
		t.Run("winch logs finds an object's lines", testLogs)
		t.Run("winch logs and check show a crash", testCrashes)
	})
	t.Run("multi-tenant", func(t *testing.T) {
		install(t, "gitops", "multi-tenant")
		t.Run("the platform admits a tenant", testPlatform)
		t.Run("the controllers cannot write workloads", testControllersCannotWrite)
		t.Run("a tenant stays in its namespace", testTenant)
		t.Run("a tenant's drift is healed at once", testTenantDrift)
		t.Run("a tenant's chart is released with its rights", testTenantRelease)
		t.Run("a tenant's webhook starts a sync, and its provider hears of it", testTenantNotifications)
		t.Run("two tenants cannot reach each other", testTwoTenants)
		t.Run("an ApplicationSet deploys as its project's account", testApplication)
		t.Run("the dashboard shows a viewer a diff and a log", testDashboard)
	})
}
