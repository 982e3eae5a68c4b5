package detail

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/testenv"
)

// Each planted secret begins with HUSH, or is the path of a webhook.
var (
	webhook = "/hook/" + strings.Repeat("ab", 32)
	planted = []string{"!HUSH", "!" + base64.RawStdEncoding.EncodeToString([]byte("HUS")), "!" + webhook}
)

func secret(name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {PASSWORD: %q} }\n", name, value)
}

// keepsQuiet asks for the tree, each of its objects and the diff, and returns the answers if they hold no planted secret.
func (f *fixture) keepsQuiet(subject Subject) string {
	f.Helper()
	seen := f.look(subject)
	var objects strings.Builder
	for _, n := range seen.Nodes {
		response, err := f.Resource(f.Context(), subject, n.Ref)
		fmt.Fprintf(&objects, "--- %s\n%s%s%s\n%s\n%v %s\n%v\n", n.Id, response.GetLiveYaml(), response.GetDesiredYaml(),
			response.GetLiveNote(), response.GetDesiredNote(), response.GetEvents(), response.GetEventsNote(), err)
	}
	all := outline(seen) + objects.String()
	if response, err := f.Diff(f.Context(), subject, &pb.GetDiffRequest{Prune: true}); err != nil {
		all += err.Error()
	} else {
		all += printed(response)
	}
	f.has(all, planted...)
	return all
}

func (f *fixture) report(pod, reason, message string) {
	f.Helper()
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s}, type: Warning, reason: %s, message: %q,
  involvedObject: {apiVersion: v1, kind: Pod, namespace: @ns@, name: %s}}`, strings.ToLower(reason), reason, message, pod))
}

func TestPlantedSecretsReachNoAnswer(t *testing.T) {
	const others = `---
{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Provider, metadata: {name: chat}, spec: {type: slack, address: "https://chat.example.com/HUSH-address"} }
---
{apiVersion: notification.toolkit.fluxcd.io/v1, kind: Receiver, metadata: {name: push}, spec: {type: generic, events: ["@value@"], secretRef: {name: login}, resources: [{kind: GitRepository, name: app}]} }
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: other}, spec: {suspend: true, interval: 1h, url: "https://me:HUSH-url@git.example.com/a"} }
`
	for kind, c := range map[string]struct{ value, spec string }{
		kindKs:  {"${PASSWORD}", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"},
		kindHR:  {"{{ .Values.password }}", "valuesFrom: [{kind: Secret, name: vars, valuesKey: PASSWORD, targetPath: password}]"},
		kindApp: {"HUSH-first", ""},
	} {
		t.Run(kind, func(t *testing.T) {
			manifests := func(value, plain string) string {
				return secret("login", value) + configMap("a", `plain: `+plain+`, dsn: "user=app password=`+value+`"`) + deployment("key="+value) +
					strings.ReplaceAll(others, "@value@", value)
			}
			f := newFixture(t, kind, manifests(c.value, "visible"))
			f.Apply(secret("vars", "HUSH-first"))
			f.create(c.spec)
			f.synced(1)
			pod := f.pod()
			f.failPull(pod, "cannot use key=HUSH-first")
			f.report(pod, "Failed", "cannot pass key=HUSH-first to https://me:HUSH-event@example.com")
			f.report(pod, "Unhealthy", "Readiness probe failed: HUSH-output")
			f.SetStatus("Receiver", "push", `webhookPath: `+webhook+`, conditions: [{type: Ready, status: "False", reason: Failed, observedGeneration: 1,
  lastTransitionTime: "2026-01-01T00:00:00Z", message: "cannot serve `+webhook+` for HUSH-first"}]`)
			f.Apply(`{apiVersion: v1, kind: Event, metadata: {name: early}, type: Warning, reason: Failed, message: no event is called HUSH-first,
  lastTimestamp: "2020-01-01T00:00:00Z", involvedObject: {kind: Receiver, namespace: @ns@, name: push}}`)
			f.Patch("Secret", "login", "kubectl", `metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: HUSH-applied}}`)
			for _, subject := range []Subject{f.lent(), f.as("root", controlplane.AdminGroup)} {
				f.has(f.keepsQuiet(subject), "plain: visible", "dsn: '***'", "PASSWORD: '***'", "image: web:1", "ImagePullBackOff: cannot use ***",
					"cannot pass *** to https://***@example.com", "Readiness probe failed", "no event is called ***", "webhookPath: /hook/***", "dnsPolicy: ClusterFirst", "!managedFields")
			}
			l := f.follow(f.lent(), pod)
			logOf(f.NS, pod) <- "signing in with HUSH-first, or " + base64.StdEncoding.EncodeToString([]byte("HUSH-first")) + "\n"
			l.shows("signing in with ***, or ***\n")

			f.hold()
			f.commit(manifests(strings.Replace(c.value, "first", "second", 1), "changed"))
			f.Apply(secret("vars", "HUSH-second"))
			f.has(f.keepsQuiet(f.lent()), "+  plain: changed", "-  dsn: '*** (old)'")
			if kind == kindApp {
				return
			}

			// The first pod outlives the secret that it was given, since the second never becomes ready.
			f.edit("sync: null")
			f.pod(pod)
			testenv.Eventually(t, func() error { return f.match(outline(f.look(f.lent())), []string{"@ns@ Synced"}) })
			f.has(f.keepsQuiet(f.lent()), pod, "come from no known render", "(of an earlier spec)", "from before its last edit")
			logOf(f.NS, pod) <- "now HUSH-second, and then key=HUSH-first\n"
			l.shows(append([]string{"now ***, and then ***\n"}, planted...)...)

			f.grant("reader", `{apiGroups: ["*"], verbs: [get, list],
  resources: [configmaps, deployments, replicasets, pods, pods/log, events, gitrepositories, helmcharts, providers, receivers]}`)
			f.has(f.keepsQuiet(f.as("reader")), "It is withheld", "Their messages are withheld", "ImagePullBackOff: "+withheld, "!plain: changed")
			_, err := f.readLog(f.as("reader"), &pb.FollowLogsRequest{Pod: f.ref("Pod", pod)})
			f.refused(err, connect.CodePermissionDenied, "the log is withheld")
		})
	}
}

func TestWhatWasDecryptedStaysMaskedBehindABrokenCommit(t *testing.T) {
	key := sopstest.NewAgeKey(t)
	f := newFixture(t, kindKs, key.Encrypt(t, "all.yaml", strings.TrimPrefix(deployment("HUSH-decrypted"), "---\n"), "--encrypted-regex", "^value$"))
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a.agekey: %q}}`, key.Identity))
	f.create("decryption: {provider: sops, secretRef: {name: keys}}")
	f.synced(1)
	f.failPull(f.pod(), "cannot use HUSH-decrypted")
	f.has(f.keepsQuiet(f.lent()), "value: '***'", "cannot use ***")

	f.publish("not: [yaml")
	f.Patch("GitRepository", "app", "test", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	testenv.Eventually(t, func() error { return f.match(outline(f.look(f.lent())), []string{"BuildFailed"}) })
	f.has(f.keepsQuiet(f.lent()), "image: web:1", "cannot use ***", "The application cannot be rendered")

	f.Remove("Secret", "keys")
	f.has(f.keepsQuiet(f.lent()), "It is withheld", "!image: web:1")
}

func TestWhatAHelmHookLookedUpIsMasked(t *testing.T) {
	f := newFixture(t, kindHR, configMap("a", "v: one")+
		configMap("early, annotations: {helm.sh/hook: pre-install} ", `plain: visible, found: {{ (lookup "v1" "Secret" .Release.Namespace "vars").data.PASSWORD | b64dec }} `))
	f.Apply(secret("vars", "HUSH-looked-up"))
	f.create("")
	f.synced(1)
	f.has(f.keepsQuiet(f.lent()), "plain: visible", "found: '***'")
	f.Apply(secret("vars", "HUSH-rotated"))
	f.has(f.keepsQuiet(f.lent()), "plain: visible", "found: '***'")
}
