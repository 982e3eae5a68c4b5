//go:build e2e

package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/testenv"
)

// Nobody signs in, so the provider is never asked.
const signInSecret = `
apiVersion: v1
kind: Secret
metadata: {name: dashboard-sign-in}
stringData:
  sign-in.yaml: '{url: "http://127.0.0.1:8080", providers: [{name: sso, oidc: {issuer: "https://sso.invalid", clientID: winch, clientSecretFile: sso.secret}}]}'
  sso.secret: unused
  session.key: %q`

// testDashboard adds the dashboard to the multi-tenant install. Its caller has the viewer role, and no right to the tenant's objects.
func testDashboard(t *testing.T) {
	const namespace = "journal"
	defer func() {
		if t.Failed() {
			t.Log(kubectl(t, "logs --tail=80 -n gitops deployment/dashboard").stdout)
		}
	}()
	apply(t, "-n gitops", fmt.Sprintf(signInSecret, rand.Text()+rand.Text()))
	winch(t, installLine+" -n gitops --components-extra dashboard").prints()

	apply(t, "", strings.ReplaceAll(tenant, "team-a", namespace))
	page := func(text string) map[string]string {
		return map[string]string{"web.yaml": webDeployment("{name: web}", "echo open for business", text)}
	}
	a := newApp(t, namespace, "journal", "serviceAccountName: deployer, targetNamespace: "+namespace, page("one"), "")
	a.sync(t).prints()
	kubectl(t, a.line(`patch --type=merge -p {"spec":{"sync":{"mode":"Manual"}}} kustomization`)).prints()
	a.commit(t, page("two"))
	a.sync(t).prints()

	kubectl(t, "create serviceaccount script -n "+namespace).prints()
	winch(t, "create grant script --role viewer --user system:serviceaccount:journal:script -n "+namespace).prints()
	api := stack.Dashboard{
		Origin: "http://" + kubectl(t, "get service dashboard -n gitops -o jsonpath={.spec.clusterIP}").prints(),
		Token:  strings.TrimSpace(kubectl(t, "create token script -n "+namespace).prints()),
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	const ref = `{"kind": "Kustomization", "namespace": "journal", "name": "journal"}`
	// The Service may lag behind its pod.
	testenv.Eventually(t, func() error {
		diff, err := api.Call(ctx, "GetDiff", `{"ref": `+ref+`}`)
		return result{t, diff, err}.lacks(`"Deployment"`, "one", "two")
	})
	pod := kubectl(t, "get pods -l app=web -o jsonpath={.items[0].metadata.name} -n "+namespace).prints("web-")
	request := fmt.Sprintf(`{"application": %s, "pod": {"kind": "Pod", "namespace": %q, "name": %q}}`, ref, namespace, pod)
	if err := api.StreamUntil(ctx, "FollowLogs", request, "open for business"); err != nil {
		t.Error(err)
	}
	kubectl(t, a.line("delete --timeout=2m kustomization,gitrepository")).prints()
}
