package application

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// rulesCase is an Application's spec, and the data of the two ConfigMaps.
type rulesCase struct {
	Spec         argov1.ApplicationSpec
	Finalizers   []string
	Argo, Health map[string]string
}

func rulesOf(t *testing.T, text string) (Rules, error) {
	t.Helper()
	var given rulesCase
	if err := yaml.UnmarshalStrict([]byte(text), &given); err != nil {
		t.Fatal(err)
	}
	settings, err := ParseSettings(given.Argo, given.Health)
	if err != nil {
		return Rules{}, err
	}
	app := &argov1.Application{Spec: given.Spec}
	app.Name, app.Namespace, app.Finalizers = "shop", "argocd", given.Finalizers
	return settings.Rules(app, "argocd")
}

func TestMistakesInRulesAreNamed(t *testing.T) {
	for text, wanted := range map[string]string{
		`spec: {syncPolicy: {syncOptions: [CreateNamspace=true]}}`:                   `spec.syncPolicy.syncOptions: "CreateNamspace=true" is not a sync option`,
		`spec: {syncPolicy: {syncOptions: [Prune]}}`:                                 "Prune takes true, false, confirm",
		`spec: {syncPolicy: {syncOptions: [Prune=false, Prune=true]}}`:               "both false and true",
		`spec: {ignoreDifferences: [{kind: A}, {kind: B, jsonPointers: [spec]}]}`:    "spec.ignoreDifferences[1].jsonPointers",
		`spec: {ignoreDifferences: [{kind: A, jqPathExpressions: [".a["]}]}`:         "spec.ignoreDifferences[0].jqPathExpressions",
		`spec: {ignoreDifferences: [{kind: "["}]}`:                                   "neither a name nor a glob",
		`argo: {application.resourceTrackingMethod: labels}`:                         "argocd-cm: application.resourceTrackingMethod must be",
		`argo: {application.instanceLabelKey: a b}`:                                  "argocd-cm: application.instanceLabelKey",
		`argo: {resource.customizations.ignoreDifferences.all: "jsonPointer: [/a]"}`: "argocd-cm: resource.customizations.ignoreDifferences.all",
		`health: {healthCheckExpr: "[]"}`:                                            "the only key that is read is healthCheckExprs",
		`health: {healthCheckExprs: "[{apiVersion: a/v1, healthy: x}]"}`:             `unknown field "healthy"`,
		`health: {healthCheckExprs: "[{apiVersion: a/v1, current: 'a =='}]"}`:        "winch-health: healthCheckExprs[0].current",
	} {
		if _, err := rulesOf(t, text); err == nil || !strings.Contains(err.Error(), wanted) {
			t.Errorf("%s: got the error %v, want %q", text, err, wanted)
		}
	}
}

func TestTheFingerprintFollowsWhatMatters(t *testing.T) {
	plain, err := rulesOf(t, "{}")
	if err != nil {
		t.Fatal(err)
	}
	for text, same := range map[string]bool{
		`{spec: {project: other, syncPolicy: {automated: {}}}, argo: {url: x}}`: true,
		`finalizers: [resources-finalizer.argocd.argoproj.io]`:                  true,
		`finalizers: [resources-finalizer.argocd.argoproj.io/background]`:       false,
		`spec: {destination: {namespace: other}}`:                               false,
		`spec: {syncPolicy: {syncOptions: [Prune=false]}}`:                      false,
		`spec: {ignoreDifferences: [{kind: A}]}`:                                false,
		`argo: {resource.customizations.ignoreDifferences.all: "{}"}`:           false,
		`health: {healthCheckExprs: "[{apiVersion: a/v1, current: 'true'}]"}`:   false,
	} {
		if rules, err := rulesOf(t, text); err != nil || (rules.Fingerprint == plain.Fingerprint) != same {
			t.Errorf("%s: want the fingerprint to be the same: %t; the error is %v", text, same, err)
		}
	}
}
