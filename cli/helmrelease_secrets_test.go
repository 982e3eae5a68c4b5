package main

import (
	"encoding/base64"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/helm/template"
)

const passwordFromSecret = manual + ", valuesFrom: [{kind: Secret, name: vars, valuesKey: PASSWORD, targetPath: password, literal: true}]"

// disguisingChart puts a password into a ConfigMap in forms that give it away.
func disguisingChart(password string) files {
	return files{"templates/all.yaml": `{{ $password := ` + password + ` }}
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  v: {{ .Values.v | quote }}
  {{- if not .Values.bare }}
  header: Basic {{ print "user:" $password | b64enc }}
  file: {{ dict "password" $password | toYaml | quote }}
  json: {{ dict "password" $password | toJson | quote }}
  plain: {{ $password | quote }}
  {{- end }}
`}
}

// keepsQuiet runs a command, and checks that nothing of a password of disguisingChart shows.
func (p *helmProject) keepsQuiet(line string, code int) string {
	p.t.Helper()
	c := p.winch(line)
	out := c.exits(code, nil)
	lacks(p.t, out+c.progress(), "HUSH", "Basic ")
	return out
}

func TestAPasswordIsMaskedHoweverTheChartWritesIt(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]struct{ spec, password string }{
		"valuesFrom": {passwordFromSecret, ".Values.password"},
		"lookup":     {manual, `(lookup "v1" "Secret" .Release.Namespace "vars").data.PASSWORD | b64dec`},
	} {
		for form, password := range map[string]string{
			"folded": `'` + strings.Repeat("HUSH it is ", 20) + `long'`,
			"quoted": `'HUSH ''a'' "b" \c: <d>'`,
			"lines":  `"HUSH-one\r\n\tHUSH-two\n"`,
		} {
			t.Run(name+" "+form, func(t *testing.T) {
				p := newHelmProject(t, from.spec+", values: {empty: true}", variables(password))
				p.upgradeTo("1.1.0", disguisingChart(from.password))
				contains(t, p.keepsQuiet("build hr app", 0), "header: '***'")
				p.keepsQuiet("sync hr app", 0)

				env.MustApply(t, p.namespace, variables("another"))
				p.apply(manual + ", values: {v: two, bare: true}")
				contains(t, p.keepsQuiet("sync hr app", 0), "+  v: two\n")
				contains(t, p.keepsQuiet("rollback hr app --dry-run", 0), "+  plain: '*** (new)'")
			})
		}
	}
}

func TestAPasswordThatTheChartDecodesIsMasked(t *testing.T) {
	p := newHelmProject(t, passwordFromSecret, variables(base64.StdEncoding.EncodeToString([]byte("HUSH-encoded"))))
	p.upgradeTo("1.1.0", disguisingChart(".Values.password | b64dec"))
	contains(t, p.keepsQuiet("build hr app", 0), "plain: '***'")
}

func TestWhatHelmLookedUpIsMaskedThoughItHadNoValues(t *testing.T) {
	p := newHelmProject(t, manual+", values: {v: ours}", variables("HUSH-first"))
	chart := disguisingChart(`(lookup "v1" "Secret" .Release.Namespace "vars").data.PASSWORD | b64dec`)
	chart["Chart.yaml"] = "{apiVersion: v2, name: app, version: 0.1.0}"
	p.helm("install", "app", p.pack(t.TempDir(), chart))
	contains(t, p.keepsQuiet("diff hr app", 1), "-  plain: '*** (old)'")
}

func TestASecretStaysMaskedBehindTrimmedFailures(t *testing.T) {
	p := newHelmProject(t, passwordFromSecret, variables("HUSH-first"))
	p.winch("sync hr app").succeeds()
	// The hook fails each upgrade before it applies anything.
	p.upgradeTo("1.1.0", files{"templates/hook.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_Valid, annotations: {helm.sh/hook: pre-upgrade}}}"})
	for _, v := range []string{"two", "three"} {
		env.MustApply(t, p.namespace, releaseManifest(anyVersion, "maxHistory: 2, values: {v: "+v+"}"))
		p.winch("reconcile hr app").fails("Not_Valid")
	}
	lacks(t, p.helm("history", "app"), "\n2 ")
	contains(t, p.keepsQuiet("diff hr app", 1), "-  dsn: '*** (old)'")
}

// The helm command and a written status stand in for Flux.
func TestDriftFromARevisionThatFluxMade(t *testing.T) {
	const spec = manual + ", suspend: true, values: {random: true, copy: vars}"
	p := newHelmProject(t, manual, variables("HUSH-first"))
	env.MustApply(t, p.namespace, releaseManifest(anyVersion, spec))
	p.helm("install", "app", p.firstChart(), "--set", "random=true,copy=vars")
	now := metav1.Now()
	var status helmv2.HelmReleaseStatus
	status.History = []helmv2.Snapshot{{
		Name: "app", Namespace: p.namespace, Version: 1, Status: "deployed", ChartName: "app", ChartVersion: "1.0.0", FirstDeployed: now, LastDeployed: now,
		ConfigDigest: template.ConfigDigest(map[string]any{"random": true, "copy": "vars"}),
	}}
	p.release.writeStatus(status)
	p.kubectl(`patch configmap a -p {"data":{"copy":"edited"}}`)
	out := p.keepsQuiet("diff hr app", 1)
	contains(t, out, "+  copy: '*** (new)'")
	lacks(t, out, "+  random: ")
	contains(t, p.keepsQuiet("diff hr app"+p.edited(spec+", commonMetadata: {labels: {team: a}}"), 1), "+    team: a\n", "+  random: ")
}
