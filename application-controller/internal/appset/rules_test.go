package appset

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// Covers ApplicationSet: spec.preservedFields.labels, spec.preservedFields.annotations, spec.ignoreApplicationDifferences[].name
// Covers ApplicationSet: spec.ignoreApplicationDifferences[].jsonPointers, spec.ignoreApplicationDifferences[].jqPathExpressions
func TestRevised(t *testing.T) {
	const (
		spared     = "syncPolicy: {preserveResourcesOnDeletion: true}"
		parameters = spared + `, ignoreApplicationDifferences: [{jqPathExpressions: ['.spec.source.helm.parameters[] | select(.name == "tag")']}]`
		rollout    = "operation: {initiatedBy: {username: applicationset-controller, automated: true}}"
	)
	for _, c := range []struct {
		name, set       string
		rolling         bool
		generated, live string
		// want is empty if nothing is to be written.
		want string
	}{
		{name: "the default finalizer is put back", want: "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}"},
		{
			name: "the template's finalizers replace it, and those of delete hooks stay", generated: "metadata: {finalizers: [example.com/a]}",
			live: "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io, post-delete-finalizer.argocd.argoproj.io/cleanup]}",
			want: "metadata: {finalizers: [example.com/a, post-delete-finalizer.argocd.argoproj.io/cleanup]}",
		},
		{
			name: "as Argo CD tidied it", set: spared, rolling: true,
			generated: `spec: {syncPolicy: {automated: {prune: true}}, source: {directory: {}, helm: {valuesObject: {b: 1, a: "<"}}}}`,
			live:      `spec: {project: default, syncPolicy: {automated: {enabled: false, prune: true}}, source: {helm: {valuesObject: {a: "<", b: 1}}}}`,
		},
		{name: "an empty automated counts", set: spared, generated: "spec: {syncPolicy: {automated: {}}}", want: "spec: {syncPolicy: {automated: {}}}"},
		{name: "a list of one source counts", set: spared, generated: "spec: {sources: [{path: a}]}", live: "spec: {source: {path: a}}", want: "spec: {sources: [{path: a}]}"},
		{
			name: "hand edits go, and what is preserved stays", set: spared + ", preservedFields: {labels: [team, absent], annotations: [note]}",
			generated: "metadata: {labels: {team: a, absent: a}}, spec: {project: p}",
			live:      "metadata: {labels: {team: b, hand: b}, annotations: {note: b, hand: b, winch.dev/approver: me}}, spec: {project: q}, operation: {sync: {prune: true}}",
			want:      "metadata: {labels: {team: b, absent: a}, annotations: {note: b, winch.dev/approver: me}}, spec: {project: p}, operation: {sync: {prune: true}}",
		},
		{name: "an answered refresh is not asked again", set: spared, generated: "metadata: {annotations: {argocd.argoproj.io/refresh: hard}}"},
		{
			name: "a rollout takes the automation", set: spared, rolling: true, generated: "spec: {syncPolicy: {automated: {}, retry: {limit: 1}}}",
			live: "spec: {syncPolicy: {automated: {}}}", want: "spec: {syncPolicy: {retry: {limit: 1}}}",
		},
		{name: "a new spec withdraws a rollout's sync", set: spared, rolling: true, generated: "spec: {project: p}", live: rollout, want: "spec: {project: p}"},
		{name: "a new label does not", set: spared, rolling: true, generated: "metadata: {labels: {a: b}}", live: rollout, want: "metadata: {labels: {a: b}}, " + rollout},
		{
			name: "an ignored field stays changed or removed", set: spared + ", ignoreApplicationDifferences: [{name: app, jsonPointers: [/spec/syncPolicy, /spec/source/path]}]",
			generated: "spec: {project: p, syncPolicy: {automated: {}}, source: {path: a}}", live: "spec: {source: {path: b}}", want: "spec: {project: p, source: {path: b}}",
		},
		{
			name: "another Application's rule", set: spared + ", ignoreApplicationDifferences: [{name: other, jsonPointers: [/spec/project]}]",
			generated: "spec: {project: p}", want: "spec: {project: p}",
		},
		{
			name: "an ignored item that has moved", set: parameters,
			generated: "spec: {source: {helm: {parameters: [{name: new}, {name: tag, value: a}]}}}", live: "spec: {source: {helm: {parameters: [{name: tag, value: b}]}}}",
			want: "spec: {source: {helm: {parameters: [{name: new}, {name: tag, value: b}]}}}",
		},
		{
			name: "an ignored item that was added", set: parameters,
			generated: "spec: {source: {helm: {parameters: [{name: own}]}}}", live: "spec: {source: {helm: {parameters: [{name: tag, value: b}, {name: own}]}}}",
		},
		{name: "an ignored item in a list that was added", set: parameters, generated: "spec: {source: {path: a}}", live: "spec: {source: {path: a, helm: {parameters: [{name: tag}]}}}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			set := decode[applicationSet](t, "{metadata: {name: set, uid: u}, spec: {"+c.set+"}}")
			app := func(fields string) *application {
				app := decode[application](t, "{"+fields+"}")
				app.Name, app.OwnerReferences = "app", []metav1.OwnerReference{*metav1.NewControllerRef(set, argov1.GroupVersion.WithKind(argov1.ApplicationSetKind))}
				return app
			}
			rules, err := parseRules(set, c.rolling)
			if err != nil {
				t.Fatal(err)
			}
			got, changed, err := rules.revised(app(c.live), app(c.generated))
			if err != nil || changed != (c.want != "") {
				t.Fatalf("changed is %t, with the error %v: %+v", changed, err, got)
			}
			if diff := cmp.Diff(app(c.want), got, cmpopts.EquateEmpty()); changed && diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if _, again, _ := rules.revised(got, app(c.generated)); again {
				t.Error("the result would be written again")
			}
		})
	}
}

func TestWhenADroppedApplicationLosesItsFinalizer(t *testing.T) {
	const spared = "syncPolicy: {preserveResourcesOnDeletion: true}, "
	for spec, want := range map[string]bool{
		"template: {}":          false,
		spared + "template: {}": true,
		spared + "template: {spec: {ignoreDifferences: [{kind: Namespace, jsonPointers: [/metadata/finalizers]}]}}":  true,
		spared + "generators: [{matrix: {generators: [{list: {elements: [], template: {spec: {x: finalizers}}}}]}}]": true,
		spared + "templatePatch: 'spec: {ignoreDifferences: [{jsonPointers: [/metadata/finalizers]}]}'":              true,
		spared + "generators: [{list: {elements: [], template: {metadata: {finalizers: [a]}}}}]":                     false,
		spared + "template: {metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}}":                      false,
		spared + "templatePatch: 'metadata: {finalizers: {{toJson .list}} }'":                                        false,
		spared + "ignoreApplicationDifferences: [{jsonPointers: [/metadata/finalizers]}]":                            false,
	} {
		rules, err := parseRules(decode[applicationSet](t, "spec: {"+spec+"}"), false)
		if err != nil {
			t.Fatal(err)
		}
		if got := rules.sparesObjects(); got != want {
			t.Errorf("%s: got %t, want %t", spec, got, want)
		}
	}
}

func TestBadIgnoreRulesNameTheField(t *testing.T) {
	for rule, field := range map[string]string{"jsonPointers: [spec]": "[0].jsonPointers", "jqPathExpressions: ['.spec[']": "[0].jqPathExpressions"} {
		_, err := parseRules(decode[applicationSet](t, "spec: {ignoreApplicationDifferences: [{"+rule+"}]}"), false)
		if err == nil || !strings.Contains(err.Error(), "spec.ignoreApplicationDifferences"+field) {
			t.Errorf("%s: got %v, want an error about %s", rule, err, field)
		}
	}
}
