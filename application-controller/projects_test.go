package main

import (
	"fmt"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/testenv"
)

func (f *fixture) editProject(name, spec string) {
	f.Helper()
	f.control.Patch(argov1.AppProjectKind, name, "kubectl-patch", f.text("spec: {"+spec+"}"))
}

// Covers Application: spec.project
func TestAProjectIsEnforcedBeforeAnythingIsWritten(t *testing.T) {
	f := newFixture(t)
	project := f.name("shop")
	commit := f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "1") + workload("web", "web:1")})
	f.app("web", "project: "+project)
	f.sourceFails("web", project)

	f.declare(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s}, spec: {}}`, project))
	f.sourceFails("web", project, "spec.destinations")
	f.editProject(project, `destinations: [{name: in-cluster, namespace: "@ns@"}]`)
	f.sourceFails("web", project, "spec.sourceRepos")
	f.editProject(project, `sourceRepos: ["@repo@"], namespaceResourceBlacklist: [{group: apps, kind: Deployment}]`)
	f.sourceFails("web", project, "spec.namespaceResourceBlacklist forbids Deployment/@ns@/web")
	f.Absent("Job", "migrate")
	f.Absent("ConfigMap", "a")

	f.editProject(project, "namespaceResourceBlacklist: null")
	f.hookRun("migrate", "")
	f.FinishJob("migrate", true)
	f.synced("web", commit)
	f.valueIs("a", "1")
}

func TestANamespaceIsMadeAndLabelledOnlyIfTheProjectAllows(t *testing.T) {
	f := newFixture(t)
	project, made := f.name("shop"), testenv.Objects{T: t, Env: env, NS: f.name("made")}
	f.permissiveProject(project, "")
	commit := f.commit(files{"app/all.yaml": configMap("a", "1")})
	labelled := func(tier string) {
		f.app("web", fmt.Sprintf(`{project: %s, destination: {name: in-cluster, namespace: %s}, syncPolicy: {automated: {}, syncOptions: [CreateNamespace=true],
  retry: {limit: -1, backoff: {maxDuration: 1s}}, managedNamespaceMetadata: {labels: {tier: %s}}}}`, project, made.NS, tier))
	}
	labelled("gold")
	f.syncSays("web", "spec.clusterResourceWhitelist does not allow Namespace/"+made.NS)
	f.Absent("Namespace", made.NS)
	f.editProject(project, `clusterResourceWhitelist: [{group: "", kind: Namespace}]`)
	f.synced("web", commit)
	made.Exists("ConfigMap", "a")
	labelled("silver")
	f.Becomes("Namespace", made.NS, "silver", "metadata", "labels", "tier")
}

func TestAnotherNamespaceNeedsTheFlagAndTheProject(t *testing.T) {
	f := newFixture(t)
	f.ownController("--application-namespaces=" + f.NS)
	commit := f.commit(foldersOf("1", "a"))
	f.permissiveProject("shop", "")
	tenant, stranger := *f, *f
	tenant.control.NS, stranger.control.NS = f.NS, env.Namespace(t)
	for _, owner := range []*fixture{&stranger, &tenant} {
		owner.app("web", "project: shop\n"+inFolder("a"))
	}
	tenant.reports("web", argov1.InvalidSpecError, "spec.sourceNamespaces does not allow Applications in namespace @ns@")
	f.Absent("ConfigMap", "a")
	f.editProject("shop", "sourceNamespaces: ['*']")
	tenant.synced("web", commit)
	f.Becomes("ConfigMap", "a", f.Expand("@ns@_@ns@-web:/ConfigMap:@ns@/a"), "metadata", "annotations", argov1.TrackingAnnotation)
	f.Equal("the status in a namespace that the flag lacks", testenv.Field(stranger.control.Exists(appKind, f.name("web")), "status"), "<nil>")

	f.editProject("shop", `clusterResourceWhitelist: [{group: "", kind: Namespace}]`)
	tenant.app("web", "project: shop\n"+inFolder("a"), cascade)
	tenant.synced("web", f.commit(files{"a/all.yaml": `{apiVersion: v1, kind: Namespace, metadata: {name: "@ns@"}}`}))
	tenant.deleteApp("web")
	tenant.appGoes("web")
	f.Equal("the deletion of its own namespace", testenv.Field(f.Exists("Namespace", f.NS), "metadata", "deletionTimestamp"), "<nil>")

	tenant.set("set", everyFolder, strings.Replace(folderTemplate, "project: default", `project: "{{path}}"`, 1))
	tenant.setSays("set", "ErrorOccurred", "True", "project with no parameter in it")
}

// Covers AppProject: spec.syncWindows[].syncOverrun, spec.syncWindows[].description
func TestAWindowHoldsBackASyncButLetsARunningOneEnd(t *testing.T) {
	f := newFixture(t)
	project := f.name("shop")
	f.permissiveProject(project, "")
	first := f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "1")})
	f.app("web", "project: "+project)
	f.hookRun("migrate", "")
	const freeze = `syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["*"], description: Freeze, syncOverrun: true, manualSync: %t}]`
	f.editProject(project, fmt.Sprintf(freeze, false))
	f.refresh("web")
	f.FinishJob("migrate", true)
	f.synced("web", first)

	second := f.commit(files{"app/all.yaml": configMap("a", "2")})
	f.outOfSync("web", second)
	sync := f.refresh("web").Status.Winch.Sync
	request := meta.SyncRequest{Action: meta.ActionSync, Revision: sync.Revision, Digest: sync.Digest}
	if refusal := f.send("web", request).Refusal; !strings.Contains(refusal, "window") {
		t.Fatalf("a sync in a closed window got %q", refusal)
	}
	f.valueIs("a", "1")

	f.editProject(project, fmt.Sprintf(freeze, true))
	f.refresh("web")
	f.valueIs("a", "1")
	f.Equal("the refusal with manualSync", f.send("web", request).Refusal, "")
	f.synced("web", second)
	f.valueIs("a", "2")
}

// Covers AppProject: spec.description, spec.roles[].name, spec.roles[].description
// Covers AppProject: spec.roles[].policies, spec.roles[].groups, spec.roles[].jwtTokens
func TestAProjectsAccountDecidesAndItsRolesAreOnlyKept(t *testing.T) {
	f := newFixture(t)
	project := f.name("shop")
	f.permissiveProject(project, fmt.Sprintf(`description: The shop, destinationServiceAccounts: [{server: "*", namespace: "*", defaultServiceAccount: deployer}],
  roles: [{name: ci, description: Deploys, groups: ["system:serviceaccounts"], policies: ["p, proj:%[1]s:ci, applications, *, %[1]s/*, allow"], jwtTokens: [{iat: 1}]}]`, project))
	commit := f.commit(files{"app/all.yaml": configMap("a", "1")})
	f.app("web", "{project: "+project+", syncPolicy: {automated: {}, retry: {limit: -1, backoff: {duration: 1s, maxDuration: 1s}}}}")
	f.syncSays("web", "system:serviceaccount:@ns@:deployer", "forbidden")
	f.Absent("ConfigMap", "a")

	f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: deployer, namespace: "@ns@"}]}`)
	f.synced("web", commit)
	stored := f.control.Exists(argov1.AppProjectKind, project)
	if kept := testenv.Field(stored, "spec"); !f.ContainsAll(kept, []string{"The shop", "Deploys", "system:serviceaccounts", "applications, *", "iat:1"}) {
		t.Fatalf("the project lost a field: %s", kept)
	}
}
