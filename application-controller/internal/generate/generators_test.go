package generate

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/lifecycle"
)

const (
	one   = `{list: {elements: [{a: x}]}}`
	gitea = `gitea: {api: "https://git.example.com", owner: acme, repo: shop}`
)

// Covers ApplicationSet: spec.generators[].list.elements, spec.generators[].list.elementsYaml
func TestList(t *testing.T) {
	w := newWorld(t)
	list := `{list: {elements: [{a: one, values: {b: 1}}], elementsYaml: "- {a: two, values: {b: true}}"}}, {list: {elements: [{a: three, values: {b: 123456789012}}]}}`
	w.shows(tagSet(list, "{{a}}", "{{ a }} {{values.b}}"), "one 1", "two true", "three 123456789012")
	w.shows(goSet(list, "{{.a}} {{.values.b}}"), "one 1", "two true", "three 123456789012")
	w.shows(goSet(`{list: {elements: []}}`, ""))
	w.fails(goSet(`{list: {elements: [{a: b}, text]}}`, ""), "spec.generators[0].list.elements[1] is not a mapping")
	w.fails(goSet(`{list: {elementsYaml: "a: b"}}`, ""), "spec.generators[0].list.elementsYaml: it is not a list")
	w.fails(goSet(`{list: {elementsYaml: "[a"}}`, ""), "elementsYaml: it is not valid YAML")
}

// Covers ApplicationSet: spec.generators[].clusters.selector.matchLabels, spec.generators[].clusters.selector.matchExpressions[].key
// Covers ApplicationSet: spec.generators[].clusters.selector.matchExpressions[].operator, spec.generators[].clusters.selector.matchExpressions[].values
// Covers ApplicationSet: spec.generators[].clusters.flatList, spec.generators[].clusters.values
func TestClusters(t *testing.T) {
	w := newWorld(t)
	w.shows(goSet(`{clusters: {}}`, `{{.nameNormalized}} {{.server}} [{{index .metadata.labels "env"}}]`),
		"in-cluster https://kubernetes.default.svc []", "prod-eu https://eu.example.com [prod]", "staging https://staging.example.com [staging]")
	w.shows(tagSet(`{clusters: {selector: {matchLabels: {env: prod}}, values: {tier: "{{metadata.labels.env}}-1", other: "{{values.tier}}"}}}`,
		"{{nameNormalized}}", "{{name}} {{project}} {{metadata.annotations.example.com/owner}} {{values.tier}} {{values.other}}"),
		"Prod_EU shop ops prod-1 {{values.tier}}")
	// The local cluster lacks the label too, and still does not match.
	w.shows(goSet(`{clusters: {selector: {matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}}`, "{{.name}}"), "staging")
	w.shows(goSet(`{clusters: {flatList: true, values: {id: "{{.name | upper}}"}}}`, "{{range .clusters}}{{.values.id}} {{end}}"), "IN-CLUSTER PROD_EU STAGING ")
	w.fails(goSet(`{clusters: {selector: {matchLabels: {env: "{{.typo}}"}}}}`, ""), "spec.generators[0].clusters.selector")
}

func TestAClustersCredentialsAreNoParameter(t *testing.T) {
	w := newWorld(t)
	var err error
	w.clusters, err = destination.List([]corev1.Secret{{
		ObjectMeta: metav1.ObjectMeta{
			Name: "prod", Labels: map[string]string{"env": "prod"},
			Annotations: map[string]string{"example.com/owner": "ops", corev1.LastAppliedConfigAnnotation: `{"stringData":{"config":"s3cr3t"}}`},
		},
		Data: map[string][]byte{"server": []byte("https://prod.invalid")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	w.shows(goSet(`{clusters: {selector: {matchLabels: {env: prod}}}}`, "{{toJson .metadata.annotations}}"), `{"example.com/owner":"ops"}`)
}

// Covers ApplicationSet: spec.generators[].selector.matchLabels, spec.generators[].selector.matchExpressions[].key
// Covers ApplicationSet: spec.generators[].selector.matchExpressions[].operator, spec.generators[].selector.matchExpressions[].values
// Covers ApplicationSet: spec.applyNestedSelectors
func TestSelectors(t *testing.T) {
	w := newWorld(t)
	for selector, want := range map[string][]string{
		`matchLabels: {metadata.labels.env: prod}`:                                            {"prod-eu"},
		`matchLabels: {metadata.labels.env: prod, name: staging}`:                             nil,
		`matchExpressions: [{key: server, operator: In, values: ["https://eu.example.com"]}]`: {"prod-eu"},
		`matchExpressions: [{key: metadata.labels.env, operator: NotIn, values: [prod]}]`:     {"in-cluster", "staging"},
		`matchExpressions: [{key: metadata.labels.env, operator: Exists}]`:                    {"prod-eu", "staging"},
		`matchExpressions: [{key: metadata.labels.env, operator: DoesNotExist}]`:              {"in-cluster"},
	} {
		generator := "{clusters: {}, selector: {" + selector + "}}"
		w.shows(tagSet(generator, "{{nameNormalized}}", "{{nameNormalized}}"), want...)
		nested := "{matrix: {generators: [" + one + ", {merge: {mergeKeys: [name], generators: [" + generator + ", {list: {}}]}}]}}"
		for _, apply := range []bool{false, true} {
			w.shows(goSet(nested, "{{.nameNormalized}}")+fmt.Sprint("applyNestedSelectors: ", apply), want...)
		}
	}
	for expression, cause := range map[string]string{"operator: Is": `"Is" is not In`, "operator: In": "In needs values", "operator: Exists, values: [a]": "takes no values"} {
		w.fails(goSet("{list: {}, selector: {matchExpressions: [{key: a, "+expression+"}]}}", ""), "spec.generators[0].selector: matchExpressions[0]", cause)
	}
}

// Covers ApplicationSet: spec.generators[].pullRequest.filters[].branchMatch, spec.generators[].pullRequest.filters[].targetBranchMatch
// Covers ApplicationSet: spec.generators[].pullRequest.filters[].titleMatch, spec.generators[].pullRequest.values
func TestPullRequests(t *testing.T) {
	w := newWorld(t)
	w.pulls = []PullRequest{
		{1, "Add a cart", "ana", "feat/Größe_ändern&more", "release/1.0", "089d92cbf9ff857a39e6feccd32798ca700fb958", []string{"preview", "ui"}},
		{2, "WIP: search", "bo", "fix/" + strings.Repeat("a-long-word-", 5), "main", "abc", nil},
		{3, "Fix search", "bo", "fix/search", "main", "def", nil},
	}
	all := "{pullRequest: {" + gitea + `, values: {host: "pr-{{number}}"}}}`
	w.shows(tagSet(all, "{{values.host}}", "{{values.host}} {{title}} {{author}} {{branch_slug}} {{target_branch}} {{target_branch_slug}} {{head_short_sha}} {{head_short_sha_7}}"),
		"pr-1 Add a cart ana feat-grosse-andernandmore release/1.0 release-1-0 089d92cb 089d92c",
		"pr-2 WIP: search bo fix-a-long-word-a-long-word-a-long-word-a-long main main abc abc",
		"pr-3 Fix search bo fix-search main main def def")
	filtered := "{pullRequest: {" + gitea + `, filters: [{targetBranchMatch: ^release/}, {branchMatch: ^fix/, titleMatch: ^Fix}]}}`
	w.shows(goSet(filtered, "{{.branch}} {{.head_sha}} {{toJson .labels}}"),
		`feat/Größe_ändern&more 089d92cbf9ff857a39e6feccd32798ca700fb958 ["preview","ui"]`, "fix/search def []")
	w.fails(goSet("{pullRequest: {"+gitea+`, filters: [{}, {titleMatch: "("}]}}`, ""), "spec.generators[0].pullRequest.filters[1].titleMatch")
}

func TestOnlyPullRequestsAskForAnotherLook(t *testing.T) {
	every := func(seconds int) string {
		return fmt.Sprintf("{pullRequest: {%s, requeueAfterSeconds: %d}}", gitea, seconds)
	}
	for generators, want := range map[string]time.Duration{
		`{clusters: {}}`: 0, every(0): 0, "{pullRequest: {" + gitea + "}}": 30 * time.Minute,
		every(0) + "," + every(90) + ", {matrix: {generators: [" + one + "," + every(60) + "]}}": time.Minute,
	} {
		result, err := newWorld(t).generate(goSet(generators, ""))
		equal(t, generators, []any{result.RequeueAfter, err}, []any{want, nil})
	}
}

// Covers ApplicationSet: spec.generators[].matrix.generators
func TestMatrix(t *testing.T) {
	w := newWorld(t).withFiles(files{
		"envs/prod/c.yaml": "debug: false\nlimits: {cpu: 2}\nparts: [{part: web}, {part: db}]", "envs/staging/c.yaml": "parts: [{part: web}]",
		"global.yaml": "debug: true\nlimits: {cpu: 1, memory: 1Gi}",
	})
	const envs, global = `{git: {repoURL: repo, files: [{path: "envs/*/c.yaml"}]}}`, `{git: {repoURL: repo, files: [{path: global.yaml}]}}`
	matrix := func(first, second string) string { return "{matrix: {generators: [" + first + ", " + second + "]}}" }

	w.shows(tagSet(matrix(envs, `{clusters: {selector: {matchLabels: {env: "{{path.basename}}"}}, values: {v: "{{path[1]}} on {{name}}"}}}`), "{{nameNormalized}}", "{{values.v}}"),
		"prod on Prod_EU", "staging on staging")
	equal(t, "what was asked for", w.asked, []string{"repo@", "clusters"})
	w.shows(goSet(matrix(envs, `{list: {elementsYaml: "{{toJson .parts}}"}}`), "{{.path.basename}} {{.part}}"), "prod web", "prod db", "staging web")
	w.shows(goSet(matrix(envs, global), "{{.debug}} {{.limits.cpu}} {{.limits.memory}}"), "false 2 1Gi", "true 1 1Gi")
	w.fails(tagSet(matrix(envs, global), "a", ""), "spec.generators[0].matrix, file 'envs/prod/c.yaml' with file 'global.yaml'", "parameter 'debug'")
	w.shows(tagSet(matrix(one, `{list: {elements: [{a: x, b: z}]}}`), "a", "{{a}}{{b}}"), "xz")
	// An action is escaped once for each matrix that it is not meant for.
	escaped := matrix(one, matrix(`{list: {elements: [{env: prod}]}}`, "{clusters: {selector: {matchLabels: {env: '{{`{{.env}}`}}'}}, values: {v: '{{.a}} {{`{{.name}}`}} {{.project}}'}}}"))
	w.shows(goSet(escaped, "{{.values.v}}"), "x Prod_EU shop")
	// What one Application's template changes, the next does not see.
	w.shows(goSet(matrix(`{list: {elements: [{m: {}}]}}`, `{list: {elements: [{k: a}, {k: b}]}}`), `{{set .m .k 1 | keys}}`), "[a]", "[b]")
}

// Covers ApplicationSet: spec.generators[].merge.generators, spec.generators[].merge.mergeKeys
func TestMerge(t *testing.T) {
	w := newWorld(t)
	const merge = `{merge: {mergeKeys: [server], generators: [
  {clusters: {values: {kafka: "on", redis: "off"}}},
  {clusters: {selector: {matchLabels: {env: staging}}, values: {kafka: "off", redis: small}}},
  {list: {elements: [{server: "https://staging.example.com", values: {redis: large}}, {server: nowhere, values: {redis: x}}]}}]}}`
	want := []string{"in-cluster on off", "Prod_EU on off", "staging off large"}
	w.shows(tagSet(merge, "{{nameNormalized}}", "{{name}} {{values.kafka}} {{values.redis}}"), want...)
	w.shows(goSet(merge, "{{.name}} {{.values.kafka}} {{.values.redis}}"), want...)
	w.shows(goSet(`{merge: {mergeKeys: [a.b, c], generators: [{list: {elements: [{a: {b: 1}, c: 1, d: base}, {a: {b: 2}, c: 1, d: base}]}},
  {list: {elements: [{a: {b: 2}, c: 1, d: over}, {a: {b: 1}, c: 2, d: over}]}}]}}`, "{{.d}}"), "base", "over")
	w.fails(goSet(`{merge: {mergeKeys: [a], generators: [`+one+`, {list: {elements: [{a: x}, {a: x}]}}]}}`, ""),
		`spec.generators[0].merge.generators[1].list: elements[0] and elements[1] have the same mergeKeys, {"a":"x"}`)
}

// Covers ApplicationSet: spec.generators[].scmProvider, spec.generators[].clusterDecisionResource, spec.generators[].plugin, spec.generators[].oci
// Covers ApplicationSet: spec.generators[].pullRequest.bitbucket, spec.generators[].pullRequest.bitbucketServer, spec.generators[].pullRequest.azuredevops
func TestUnsupportedGeneratorsAreNamed(t *testing.T) {
	for _, field := range []string{"scmProvider", "clusterDecisionResource", "plugin", "oci", "pullRequest.bitbucket", "pullRequest.bitbucketServer", "pullRequest.azuredevops"} {
		generator := "{" + strings.ReplaceAll(field, ".", ": {") + ": {}}" + strings.Repeat("}", strings.Count(field, "."))
		for generators, where := range map[string]string{
			one + "," + generator: "spec.generators[1].",
			// It would never be run.
			"{matrix: {generators: [{list: {}}, " + generator + "]}}": "spec.generators[0].matrix.generators[1].",
		} {
			failure := lifecycle.AsFailure(newWorld(t).failure(goSet(generators, ""), where+field+" is not supported"))
			equal(t, field, []any{failure.Reason, failure.Stalled}, []any{meta.UnsupportedReason, true})
		}
	}
}

func TestAMalformedSpecStalls(t *testing.T) {
	pair := func(second string) string { return "{matrix: {generators: [" + one + "," + second + "]}}" }
	for spec, cause := range map[string]string{
		goSet(`{}`, ""):                                             "spec.generators[0] needs one of list,",
		goSet(`{list: {}, clusters: {}}`, ""):                       "has list and clusters",
		goSet(`{git: {repoURL: repo}}`, ""):                         "spec.generators[0].git needs one of directories and files",
		goSet(`{pullRequest: {}}`, ""):                              "needs one of github,",
		goSet(`{matrix: {generators: [`+one+`]}}`, ""):              "exactly two, not 1",
		goSet(`{merge: {mergeKeys: [a], generators: []}}`, ""):      "at least two",
		goSet(`{merge: {generators: [`+one+`,`+one+`]}}`, ""):       "mergeKeys must name",
		goSet(pair(pair(pair(one))), ""):                            "nested only once",
		goSet(pair(`{list: {Elements: []}}`), ""):                   `spec.generators[0].matrix.generators[1]: unknown field "list.Elements"`,
		goSet(pair(`{clusters: {flatList: sure}}`), ""):             "clusters.flatList must be true or false",
		goSet(pair(`{git: {files: [{path: a}]}}`), ""):              "generators[1].git.repoURL is missing",
		goSet(one, "") + "goTemplateOptions: [missingkey=complain]": `"missingkey=complain" is none of`,
		tagSet(one, "a", "") + "templatePatch: 'spec: {}'":          "needs spec.goTemplate",
	} {
		failure := lifecycle.AsFailure(newWorld(t).failure(spec, cause))
		equal(t, cause, []any{failure.Reason, failure.Stalled}, []any{argov1.InvalidSpecReason, true})
	}
}

func TestTheWorldsErrorsAreNoEmptyAnswer(t *testing.T) {
	down := errors.New("down")
	for asked, generator := range map[string]string{
		"clusters": `{clusters: {}}`, "repo@": `{git: {repoURL: repo, directories: [{path: "*"}]}}`, "pulls of shop": "{pullRequest: {" + gitea + "}}",
	} {
		for _, cause := range []error{down, lifecycle.Wait("Fetching", down, time.Minute)} {
			w := newWorld(t)
			w.failures = map[string]error{asked: cause}
			if err := w.failure(goSet(one+","+generator, ""), "spec.generators[1].", "down"); !errors.Is(err, cause) {
				t.Errorf("%s: the cause is lost from %v", asked, err)
			}
		}
	}
}

func TestAwaitedRepositoriesAreAllAskedFor(t *testing.T) {
	w := newWorld(t)
	wait := lifecycle.Wait("Fetching", errors.New("not fetched yet"), time.Minute)
	w.failures = map[string]error{"repo@a": wait, "repo@b": wait}
	w.repositories = map[string]files{"repo@c": {"app/x": ""}}
	w.fails(goSet(`{matrix: {generators: [{list: {elements: [{r: a}, {r: b}, {r: c}]}}, {git: {repoURL: repo, revision: "{{.r}}", directories: [{path: "*"}]}}]}}`, ""), "not fetched yet")
	equal(t, "what was asked for", w.asked, []string{"repo@a", "repo@b", "repo@c"})
}
