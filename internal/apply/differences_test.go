package apply_test

import (
	"strings"
	"testing"
)

// Covers Application: spec.ignoreDifferences[].group, spec.ignoreDifferences[].kind, spec.ignoreDifferences[].name
// Covers Application: spec.ignoreDifferences[].namespace, spec.ignoreDifferences[].jsonPointers
func TestIgnoredFieldsAreNotCompared(t *testing.T) {
	f := newFixture(t, "")
	first := deployment("replicas: 2", "", "image: one")
	f.sync(first)
	f.Patch("Deployment", "web", "kubectl-edit", "spec: {replicas: 7}")
	rule := func(target string) string {
		return "ignoreDifferences: [{" + target + ", jsonPointers: [/spec/replicas]}]\n"
	}
	for target, ignored := range map[string]bool{
		`group: apps, kind: Deployment, name: web, namespace: "@ns@"`: true, `group: "*", kind: "*"`: true,
		"kind: Deployment": false, "group: apps, kind: StatefulSet": false,
		"group: apps, kind: Deployment, name: db": false, "group: apps, kind: Deployment, namespace: other": false,
	} {
		f.start(rule(target))
		f.Equal("whether it is ignored by "+target, f.differences(first) == "", ignored)
	}

	f.start(rule("group: apps, kind: Deployment") + options("RespectIgnoreDifferences=true"))
	f.sync(deployment("replicas: 3", "", "image: two"))
	f.has("Deployment", "web", "spec replicas", "7")
	f.has("Deployment", "web", container+"image", "two")

	f.start(rule("group: apps, kind: Deployment") + options("ApplyOutOfSyncOnly=true"))
	f.Equal("a sync with no other difference", f.sync(deployment("replicas: 3", "", "image: two")), "")
	f.sync(deployment("replicas: 3", "", "image: three"))
	f.has("Deployment", "web", "spec replicas", "3")
}

// Covers Application: spec.ignoreDifferences[].jqPathExpressions
func TestJQFindsAnItemWhereverItIs(t *testing.T) {
	const rule = `ignoreDifferences: [{group: apps, kind: Deployment, jqPathExpressions: [
  '.spec.template.spec.containers[] | select(.name != "proxy") | .image', '.spec.template.spec.initContainers[].image',
  '.spec.template.spec.containers[].args[] | select(startswith("--id"))', '.spec.template.spec.tolerations[] | select(.key == "spot")']}]
`
	f := newFixture(t, rule+options("RespectIgnoreDifferences=true"))
	first := deployment("", "tolerations: [{key: a, operator: Exists}]", "image: one, args: [--id=0, --one]")
	f.sync(first)
	f.kubectl("", "patch", "deployment/web", "--type=json", "-p", strings.ReplaceAll(`[
  {"op": "replace", "path": "POD/containers/0/image", "value": "mine"}, {"op": "replace", "path": "POD/containers/0/args/0", "value": "--id=7"},
  {"op": "add", "path": "POD/containers/0", "value": {"name": "proxy", "image": "proxy"}},
  {"op": "add", "path": "POD/tolerations/0", "value": {"key": "spot", "operator": "Exists"}}]`, "POD", "/spec/template/spec"))
	f.Equal("the heal", f.heal(first), "")
	f.start(rule)
	f.Equal("the heal without respect", f.heal(first), "")

	f.start(rule + options("RespectIgnoreDifferences=true"))
	f.sync(deployment("", "tolerations: [{key: b, operator: Exists}], initContainers: [{name: new, image: new}]", "image: two, args: [--two, --id=0]"))
	f.has("Deployment", "web", container+"image", "proxy")
	f.has("Deployment", "web", "spec template spec containers 1 image", "mine")
	f.has("Deployment", "web", "spec template spec containers 1 args", "[--id=7 --two]")
	f.has("Deployment", "web", "spec template spec tolerations", "[map[key:spot operator:Exists] map[key:b operator:Exists]]")
	f.has("Deployment", "web", "spec template spec initContainers 0 image", "new")
}

// Covers Application: spec.ignoreDifferences[].managedFieldsManagers
func TestAManagersFieldsAreIgnored(t *testing.T) {
	const rule = "ignoreDifferences: [{kind: ConfigMap, managedFieldsManagers: [tuner]}]\n"
	f := newFixture(t, rule)
	first := configMap("a", "", "tuned: git, plain: git")
	f.sync(first)
	f.Patch("ConfigMap", "a", "tuner", "data: {tuned: theirs}")
	f.Patch("ConfigMap", "a", "other", "data: {plain: theirs}")
	f.Equal("the differences", f.differences(first), "a Update [/data/plain]")
	f.start(rule + options("RespectIgnoreDifferences=true"))
	f.heal(first)
	f.sync(configMap("a", "", "tuned: git, plain: newer"))
	f.has("ConfigMap", "a", "data", "map[plain:newer tuned:theirs]")
}

func TestAnIgnoredFieldMayBeImmutable(t *testing.T) {
	f := newFixture(t, "ignoreDifferences: [{group: batch, kind: Job, jsonPointers: [/spec/template]}]")
	f.sync(job("", "one"))
	f.Equal("the sync", f.sync(job(withOptions("Force=true"), "two")), "Job/task configured")
	f.has("Job", "task", container+"image", "one")
}

func TestIgnoringEverythingKeepsTheMarks(t *testing.T) {
	f := newFixture(t, "ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/metadata], jqPathExpressions: [.]}]\n"+options("RespectIgnoreDifferences=true"))
	f.Apply(configMap("a", "labels: {mine: x}", "k: mine"))
	f.sync(configMap("a", "", "k: git"))
	f.has("ConfigMap", "a", "data k", "mine")
	f.has("ConfigMap", "a", ownerLabel, "shop")
}

func TestArgosSettingsIgnoreDifferences(t *testing.T) {
	f := newFixture(t, "")
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "@ns@"}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}`
	documents := []string{configMap("a", "", "all: git, core: git, older: git"), deployment("replicas: 2", "", "image: one"), role}
	f.sync(documents...)
	f.Patch("ConfigMap", "a", "tuner", "data: {all: x}")
	f.Patch("ConfigMap", "a", "other", "data: {core: x, older: x}")
	f.Patch("Deployment", "web", "other", "spec: {replicas: 7}")
	f.Patch("ClusterRole", "@ns@", "other", `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`)
	f.Equal("the differences", f.differences(documents...), f.Expand("@ns@ Update [/rules], a Update [/data/all /data/core /data/older], web Update [/spec/replicas]"))
	f.settings = map[string]string{
		"resource.customizations.ignoreDifferences.all":             "managedFieldsManagers: [tuner]",
		"resource.customizations.ignoreDifferences.ConfigMap":       "jqPathExpressions:\r\n- .data.core\r\n",
		"resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/replicas]",
		"resource.customizations":                                   "ConfigMap: {ignoreDifferences: 'jsonPointers: [/data/older]', health.lua: x}",
		"resource.compareoptions":                                   "ignoreAggregatedRoles: true",
	}
	f.start("")
	f.Equal("the differences with the settings", f.differences(documents...), "")
}
