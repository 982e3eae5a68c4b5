package takeover

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

func TestWhatTheEndOfTheHoldWouldChange(t *testing.T) {
	const leftover = "resources: [{kind: Secret, name: old, status: OutOfSync, requiresPruning: true}], "
	const edited = "resources: [{kind: Secret, name: a, status: OutOfSync}], "
	for status, want := range map[string]string{
		leftover + "winch: {sync: {status: Synced}, syncs: [{trigger: InSync}]}":                          "",
		leftover + "winch: {sync: {status: Synced}, syncs: [{trigger: Manual}]}":                          "a sync would prune Secret/old",
		edited + "winch: {sync: {status: OutOfSync, digest: a}, syncs: [{digest: a, result: Succeeded}]}": "",
		edited + "winch: {sync: {status: OutOfSync, digest: b}, syncs: [{digest: a, result: Succeeded}]}": "a sync would write Secret/a",
		"winch: {sync: {status: OutOfSync}}":                                                              "a sync would run, with its hooks",
	} {
		app := &argov1.Application{}
		if err := yaml.UnmarshalStrict([]byte("status: {"+status+"}"), app); err != nil {
			t.Fatal(err)
		}
		if got, known := changeOfApplication(app, &argov1.Automated{Prune: true}); !known || !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
		if got, _ := changeOfApplication(app, nil); got != "" {
			t.Errorf("%s: with no automation, got %q", status, got)
		}
	}
}
