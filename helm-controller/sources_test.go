package main

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers HelmRelease: spec.chart.metadata.annotations, spec.chart.metadata.labels, spec.chart.spec.chart, spec.chart.spec.version
// Covers HelmRelease: spec.chart.spec.interval, spec.chart.spec.reconcileStrategy, spec.chart.spec.valuesFiles, spec.chart.spec.ignoreMissingValuesFiles
// Covers HelmRelease: spec.chart.spec.sourceRef.apiVersion, spec.chart.spec.sourceRef.kind, spec.chart.spec.sourceRef.name
// Covers HelmRelease: spec.chart.spec.sourceRef.namespace, spec.chart.spec.verify.provider, spec.chart.spec.verify.secretRef.name
func TestTheHelmChartFollowsTheSpec(t *testing.T) {
	f := newFixture(t)
	sources := env.Namespace(t)
	const settings = `chart: app, version: 1.x, interval: 5m0s, reconcileStrategy: Revision, valuesFiles: [a.yaml], ignoreMissingValuesFiles: true,
  verify: {provider: cosign, secretRef: {name: keys}}`
	chart := sources + "/@ns@-app"
	f.release("app", `chartRef: null, chart: {metadata: {labels: {a: b}, annotations: {c: d}}, spec: {`+settings+`,
  sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: Bucket, name: charts, namespace: `+sources+`}}}`)
	made := f.appears("HelmChart", chart)
	var wanted any
	f.Must(yaml.Unmarshal([]byte("{"+settings+", sourceRef: {kind: Bucket, name: charts}}"), &wanted))
	f.Equal("the chart's spec", made.Object["spec"], wanted)
	f.Equal("its metadata", []string{made.GetLabels()["a"], made.GetAnnotations()["c"]}, []string{"b", "d"})
	f.SetStatus("HelmChart", chart, `conditions: [{type: Ready, status: "False", reason: X, message: no such chart, observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]`)
	f.failing("app", helmv2.SourceNotReadyReason, "no such chart")
	f.publish("HelmChart", chart, "app", "1.0.0", "")
	f.Equal("status.helmChart", f.ready("app", 1).Status.HelmChart, f.Expand(chart))

	// The old artifact is not released with the new values.
	local := func(version string) string {
		return "chartRef: null, chart: {spec: {chart: app, version: " + version + ", sourceRef: {kind: HelmRepository, name: charts}}}"
	}
	f.release("app", local("1.x"))
	f.Goes("HelmChart", chart)
	f.publish("HelmChart", "@ns@-app", "app", "1.0.0", "")
	f.ready("app", 1)
	f.release("app", local("2.x"), "values: {value: second}")
	f.failing("app", helmv2.SourceNotReadyReason)
	f.publish("HelmChart", "@ns@-app", "app", "2.0.0", "")
	f.Equal("the chart of the second revision", f.ready("app", 2).Status.History[0].ChartVersion, "2.0.0")

	f.release("app")
	f.Goes("HelmChart", "@ns@-app")
	f.release("gone", local("1.x"))
	f.appears("HelmChart", "@ns@-gone")
	f.remove("HelmRelease", "gone")
	f.Goes("HelmChart", "@ns@-gone")
}

// Covers HelmRelease: spec.chartRef.apiVersion, spec.chartRef.namespace
func TestChartsFromOtherSources(t *testing.T) {
	f := newFixture(t)
	oci := env.Namespace(t) + "/oci"
	namespace, _, _ := strings.Cut(oci, "/")
	ref := "chartRef: {apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: OCIRepository, name: oci, namespace: " + namespace + "}"
	f.create("OCIRepository", oci, "interval: 1h, url: 'oci://registry.example.com/app'")
	f.release("app", ref)
	for i, digit := range []string{"a", "b"} {
		f.publish("OCIRepository", oci, "app", "1.0.0", "1.0.0@sha256:"+strings.Repeat(digit, 64))
		newest := f.ready("app", i+1).Status.History[0]
		f.Equal("the chart", []string{newest.ChartVersion, newest.OCIDigest}, []string{"1.0.0+" + strings.Repeat(digit, 12), "sha256:" + strings.Repeat(digit, 64)})
	}

	f.create("ExternalArtifact", "external", "")
	f.publish("ExternalArtifact", "external", "app", "1.0.0", "")
	f.release("external", "chartRef: {kind: ExternalArtifact, name: external}")
	f.failing("external", meta.AccessDeniedReason, "ExternalArtifact=true")
	f.ownController("--feature-gates=ExternalArtifact=true", "--no-cross-namespace-refs")
	f.release("external", "chartRef: {kind: ExternalArtifact, name: external}")
	f.ready("external", 1)
	f.release("tenant", ref)
	f.failing("tenant", meta.AccessDeniedReason, "--no-cross-namespace-refs")
}

// Covers HelmRelease: spec.serviceAccountName
func TestAReleaseHasOnlyItsAccountsRights(t *testing.T) {
	f := newFixture(t)
	grant := func(resources string) {
		f.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenant}, rules: [{apiGroups: [""], resources: [` + resources + `], verbs: ["*"]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: ServiceAccount, name: tenant, namespace: "@ns@"}]`)
	}
	grant("secrets")
	f.release("app", "serviceAccountName: tenant, install: {remediation: {retries: -1}}")
	f.event(`"system:serviceaccount:@ns@:tenant" cannot`)
	f.valueIs("app", "")
	grant("secrets, configmaps")
	f.condition("app", meta.ReadyCondition, metav1.ConditionTrue, helmv2.InstallSucceededReason)

	f.remove("ServiceAccount", "tenant")
	f.remove("HelmRelease", "app")
	f.valueIs("app", "good")
}

// Covers HelmRelease: spec.kubeConfig.secretRef.name, spec.kubeConfig.secretRef.key, spec.kubeConfig.configMapRef.name
func TestARemoteCluster(t *testing.T) {
	f := newFixture(t)
	remote := testenv.New(t, controlplane.Options{})
	remote.MustApply(t, "", f.Expand("{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"))
	kubeconfig, err := os.ReadFile(remote.Kubeconfig)
	f.Must(err)
	f.Apply("{apiVersion: v1, kind: Secret, metadata: {name: remote}, data: {config: " + base64.StdEncoding.EncodeToString(kubeconfig) + "}}")
	f.release("app", "kubeConfig: {secretRef: {name: remote, key: config}}")
	f.ready("app", 1)
	f.storageIs("app")
	f.Must(remote.Client.Get(f.Context(), client.ObjectKey{Namespace: f.NS, Name: "app"}, new(corev1.ConfigMap)))

	// Another Secret leads to the same cluster. A local release in a namespace of the same name is no occupant.
	f.Apply("{apiVersion: v1, kind: Secret, metadata: {name: second}, data: {value: " + base64.StdEncoding.EncodeToString(kubeconfig) + "}}")
	f.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-idle'}}")
	const second = "kubeConfig: {secretRef: {name: second}}"
	f.release("base", second, f.Expand(`values: {objects: [
  {apiVersion: v1, kind: Namespace, metadata: {name: @ns@-used}}, {apiVersion: v1, kind: Namespace, metadata: {name: @ns@-idle}}]}`))
	f.ready("base", 1)
	f.release("guest", f.Expand("targetNamespace: @ns@-used, kubeConfig: {secretRef: {name: remote, key: config}}"))
	f.release("local", f.Expand("targetNamespace: @ns@-idle"))
	f.ready("guest", 1)
	f.ready("local", 1)
	f.release("base", second)
	f.ready("base", 2)
	f.In(remote).Exists("Namespace", "@ns@-used")
	f.Equal("the idle namespace is being deleted", f.In(remote).Find("Namespace", "@ns@-idle").GetDeletionTimestamp() != nil, true)

	// Neither a release of that name in another cluster, nor the record of this one, is a reason to act there unapproved.
	f.release("app", "sync: {mode: Manual}")
	f.failing("app", meta.AwaitingApprovalReason)
	f.storageIs("app")

	f.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster}, data: {provider: generic}}")
	f.release("federated", "kubeConfig: {configMapRef: {name: cluster}}")
	f.failing("federated", meta.FailedReason, "ConfigMap '@ns@/cluster'", "address")
}
