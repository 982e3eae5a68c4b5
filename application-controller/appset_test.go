package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	setKind = argov1.ApplicationSetKind
	appKind = argov1.ApplicationKind

	// folderTemplate makes an Application of the folder {{name}}, labelled with that name.
	folderTemplate = `template: {metadata: {name: "@ns@-{{name}}", labels: {folder: "{{name}}"}}, spec: {project: default,
    source: {repoURL: "@repo@", path: "{{name}}"}, destination: {name: in-cluster, namespace: "@ns@"}, syncPolicy: {automated: {prune: true}}}}`
	// everyFolder makes one of each folder of the repository.
	everyFolder = `generators: [{git: {repoURL: "@repo@", revision: HEAD, directories: [{path: "*"}]}}]`
)

// set creates or replaces an ApplicationSet. Each part of spec is "field: value".
func (f *fixture) set(short string, spec ...string) {
	f.Helper()
	f.declare(fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: %s}, spec: {%s}}", f.name(short), strings.Join(spec, ",\n  ")))
}

func listOf(names ...string) string {
	var elements []string
	for _, name := range names {
		elements = append(elements, "{name: "+name+"}")
	}
	return "generators: [{list: {elements: [" + strings.Join(elements, ", ") + "]}}]"
}

// foldersOf gives each folder a ConfigMap of its name.
func foldersOf(value string, names ...string) files {
	tree := files{}
	for _, name := range names {
		tree[name+"/map.yaml"] = configMap(name, value)
	}
	return tree
}

// awaitSet returns an ApplicationSet once its present spec has had a pass, and check accepts it.
func (f *fixture) awaitSet(short string, check func(*argov1.ApplicationSet) error) *argov1.ApplicationSet {
	f.Helper()
	var set *argov1.ApplicationSet
	testenv.Eventually(f.T, func() error {
		set = &argov1.ApplicationSet{}
		if err := env.Client.Get(f.Context(), client.ObjectKey{Namespace: f.control.NS, Name: f.name(short)}, set); err != nil {
			return err
		}
		ready := lifecycle.Ready(set)
		err := testenv.Want(ready != nil && ready.ObservedGeneration == set.Generation, "a pass")
		if err == nil {
			err = check(set)
		}
		if err != nil {
			status, _ := yaml.Marshal(set.Status)
			return fmt.Errorf("ApplicationSet %s: %w\n%s", set.Name, err, status)
		}
		return nil
	})
	return set
}

func (f *fixture) setIsReady(short string) *argov1.ApplicationSet {
	f.Helper()
	return f.awaitSet(short, func(set *argov1.ApplicationSet) error { return testenv.Want(lifecycle.IsReady(set), "Ready") })
}

// setSays waits for one of Argo CD's conditions, with those parts in its message.
func (f *fixture) setSays(short, conditionType, status string, parts ...string) *argov1.ApplicationSet {
	f.Helper()
	return f.awaitSet(short, func(set *argov1.ApplicationSet) error {
		return testenv.Want(slices.ContainsFunc(set.Status.Conditions, func(c argov1.ApplicationSetCondition) bool {
			return c.Type == conditionType && c.Status == status && f.ContainsAll(c.Message, parts)
		}), "%s=%s with %q", conditionType, status, parts)
	})
}

func (f *fixture) generatedFrom(short, commit string) *argov1.ApplicationSet {
	f.Helper()
	return f.awaitSet(short, func(set *argov1.ApplicationSet) error {
		from := set.Status.Winch.GeneratedFrom
		return testenv.Want(len(from) == 1 && strings.HasSuffix(from[0].Revision, commit), "generatedFrom at %s", commit)
	})
}

// setHasPass returns once a pass has run that began after the call.
func (f *fixture) setHasPass(short, token string) {
	f.Helper()
	f.control.Patch(setKind, f.name(short), "test", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: "+token+"}}")
	f.control.Becomes(setKind, f.name(short), token, "status", "winch", "lastHandledReconcileAt")
}

func TestSetFollowsARepositoryAndDeletesNothingInDoubt(t *testing.T) {
	f := newFixture(t)
	template := strings.ReplaceAll(folderTemplate, "{{name}}", "{{path}}")
	commit := f.commit(foldersOf("1", "a", "b", "c"))
	f.set("set", everyFolder, template)
	set := f.generatedFrom("set", commit)
	f.Equal("the sources", set.Status.Winch.Sources, []argov1.SourceReference{set.Status.Winch.GeneratedFrom[0].SourceReference})
	f.synced("b", commit)
	f.awaitSet("set", func(set *argov1.ApplicationSet) error {
		return testenv.Want(set.Status.ResourcesCount == 3 && set.Status.Resources[1].Status == "Synced", "three Applications, with b Synced")
	})
	f.setSays("set", "ResourcesUpToDate", "True")
	forwarded.Feed(t, setKind, f.control.NS, f.name("set")).Await("Progressing", "Application/"+f.name("a")+" created")

	f.control.Patch(appKind, f.name("a"), "kubectl-edit", "spec: {source: {targetRevision: main}}")
	f.control.Becomes(appKind, f.name("a"), "<nil>", "spec", "source", "targetRevision")

	commit = f.commit(foldersOf("1", "a", "c"))
	f.control.Goes(appKind, f.name("b"))
	f.Goes("ConfigMap", "b")

	f.commit(foldersOf("1", "a", "Not_A_Name"))
	failed := f.setSays("set", "ParametersGenerated", "False", "Not_A_Name")
	f.Equal("the sources after an error", failed.Status.Winch.Sources, set.Status.Winch.Sources)
	f.generatedFrom("set", commit)
	f.control.Exists(appKind, f.name("c"))

	// With the branch gone, the source fails and keeps its artifact.
	commit = f.commit(foldersOf("1", "a", "c"))
	f.generatedFrom("set", commit)
	_, err := f.repo.BareGit("update-ref", "-d", "refs/heads/main")
	f.Must(err)
	f.setSays("set", "ErrorOccurred", "True", "no Application is deleted")
	f.set("set", strings.Replace(everyFolder, `{path: "*"}`, "{path: a}", 1), template)
	f.setSays("set", "ErrorOccurred", "True", "no Application is deleted")
	f.control.Exists(appKind, f.name("c"))
	_, err = f.repo.BareGit("update-ref", "refs/heads/main", commit)
	f.Must(err)
	f.control.Goes(appKind, f.name("c"))

	f.control.Remove(setKind, f.name("set"))
	f.control.Goes(appKind, f.name("a"))
	f.Goes("ConfigMap", "a")
}

// Covers ApplicationSet: spec.syncPolicy.applicationsSync, spec.syncPolicy.preserveResourcesOnDeletion
func TestSetPolicies(t *testing.T) {
	f := newFixture(t)
	commit := f.commit(foldersOf("1", "a", "b", "c"))
	labelled := func(label string) string {
		return strings.Replace(folderTemplate, `folder: "{{name}}"`, "policy: "+label, 1)
	}
	with := func(policy string, names ...string) {
		f.set("set", listOf(names...), labelled(policy), "syncPolicy: {applicationsSync: "+policy+"}")
		f.setIsReady("set")
	}
	labelOfA := func() string { return f.control.Exists(appKind, f.name("a")).GetLabels()["policy"] }

	with("sync", "a", "b")
	with("create-only", "a", "c")
	f.Equal("the label under create-only", labelOfA(), "sync")
	f.control.Exists(appKind, f.name("b"))
	f.synced("c", commit)

	with("create-update", "a", "c")
	f.Equal("the label under create-update", labelOfA(), "create-update")
	f.control.Exists(appKind, f.name("b"))

	with("create-delete", "a", "c")
	f.Equal("the label under create-delete", labelOfA(), "create-update")
	f.control.Goes(appKind, f.name("b"))

	// The policy counts for an Application that the same edit drops.
	f.set("set", listOf("a"), folderTemplate, "syncPolicy: {preserveResourcesOnDeletion: true}")
	f.control.Goes(appKind, f.name("c"))
	f.valueIs("c", "1")
	f.Equal("the finalizers", len(f.control.Exists(appKind, f.name("a")).GetFinalizers()), 0)

	with("create-update", "a")
	f.control.Patch(setKind, f.name("set"), "test", "metadata: {finalizers: ["+argov1.ResourcesFinalizer+"]}")
	f.control.Remove(setKind, f.name("set"))
	f.control.Goes(setKind, f.name("set"))
	f.Equal("the owners of what may not be deleted", len(f.control.Exists(appKind, f.name("a")).GetOwnerReferences()), 0)
}

func TestSetTakesOnlyWhatIsFree(t *testing.T) {
	f := newFixture(t)
	f.commit(foldersOf("1", "free", "held", "foreign", "old"))
	f.set("first", listOf("held"), folderTemplate)
	f.set("second", listOf("old"), folderTemplate)
	f.setIsReady("first")
	f.setIsReady("second")
	f.app("free", `source: {repoURL: "@repo@", path: free}`)
	f.app("foreign", "project: other")
	free := f.control.Exists(appKind, f.name("free"))

	f.set("second", listOf("free", "held", "foreign"), folderTemplate)
	f.setSays("second", "ErrorOccurred", "True", "belongs to the ApplicationSet "+f.name("first"), "exists in the project other")
	owner := func(short string) string {
		return testenv.Field(f.control.Exists(appKind, f.name(short)), "metadata", "ownerReferences", "0", "name")
	}
	f.control.Becomes(appKind, f.name("free"), f.name("second"), "metadata", "ownerReferences", "0", "name")
	f.Equal("the owners", []string{owner("held"), owner("foreign"), owner("old")}, []string{f.name("first"), "<nil>", f.name("second")})
	f.Equal("the UID of the adopted one", f.control.Exists(appKind, f.name("free")).GetUID(), free.GetUID())

	f.control.Remove(appKind, f.name("foreign"))
	f.set("second", listOf("free", "foreign"), folderTemplate)
	f.control.Goes(appKind, f.name("old"))
	f.Equal("the owners", []string{owner("held"), owner("foreign")}, []string{f.name("first"), f.name("second")})
}

func TestSetChecksItsRepositoryAgainstTheProject(t *testing.T) {
	f := newFixture(t)
	commit := f.commit(foldersOf("1", "a"))
	project := `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@"}, spec: {sourceRepos: [%q], destinations: [{server: "*", namespace: "*"}]}}`
	f.declare(fmt.Sprintf(project, "https://git.example.com/*"))
	f.set("set", everyFolder, strings.NewReplacer("{{name}}", "{{path}}", "project: default", `project: "@ns@"`).Replace(folderTemplate))
	set := f.setSays("set", "ErrorOccurred", "True", "spec.sourceRepos")
	f.Equal("the sources", len(set.Status.Winch.Sources), 0)
	f.declare(fmt.Sprintf(project, "@repo@"))
	f.generatedFrom("set", commit)
}

func TestSetIsQuietAndRefreshesOnRequest(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController("--poll-interval=1h")
	commit := f.commit(foldersOf("1", "a"))
	f.set("set", everyFolder, strings.ReplaceAll(folderTemplate, "{{name}}", "{{path}}"))
	f.synced("a", commit)

	f.commit(foldersOf("1", "a", "b"))
	f.control.Patch(setKind, f.name("set"), "test", `metadata: {annotations: {argocd.argoproj.io/application-set-refresh: "true"}}`)
	f.control.Becomes(setKind, f.name("set"), "<nil>", "metadata", "annotations", argov1.ApplicationSetRefreshAnnotation)
	f.control.Exists(appKind, f.name("b"))

	commit = f.commit(foldersOf("1", "a", "b", "c"))
	f.setHasPass("set", "now")
	f.generatedFrom("set", commit)

	f.control.Patch(setKind, f.name("set"), "test", "metadata: {labels: {sharding.fluxcd.io/key: one}}")
	for _, short := range []string{"a", "b", "c"} {
		f.control.Becomes(appKind, f.name(short), "one", "metadata", "labels", "sharding.fluxcd.io/key")
		f.synced(short, commit)
	}

	// A new leader finds what it would have made, as it does after Argo CD's controller.
	requests := env.Requests(t, f.NS)
	f.Must(controller.Restart(f.Context()))
	f.setHasPass("set", "again")
	f.Equal("the writes to Applications", slices.DeleteFunc(requests(), func(e controlplane.AuditEntry) bool {
		return e.Resource != "applications" || e.Subresource != "" || e.Verb == "get" || e.Verb == "list"
	}), []controlplane.AuditEntry{})
}

func TestSetKeepsItsApplicationsWhenOneCommitMovesTheirFoldersAndItsPattern(t *testing.T) {
	f := newFixture(t)
	const toControl = `destination: {name: in-cluster, namespace: "@control@"}`
	tree := func(folder string) files {
		template := strings.NewReplacer(`path: "{{name}}"`, `path: "{{path}}"`, "{{name}}", "{{path.basename}}").Replace(folderTemplate)
		return files{
			folder + "/a/map.yaml": configMap("a", "1"),
			"root/set.yaml": `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: "@ns@-set"}, spec: {` +
				strings.Replace(everyFolder, "*", folder+"/*", 1) + ", " + template + "}}",
		}
	}
	commit := f.commit(tree("apps"))
	f.app("root", inFolder("root")+toControl+"\nsyncPolicy: null")
	f.ended(f.operate("root", "{sync: {}}"), argov1.OperationSucceeded)
	before := f.synced("a", commit)

	f.edit("root", "metadata: {annotations: {"+argov1.SkipReconcileAnnotation+": 'true'}}")
	commit = f.commit(tree("services"))
	f.setSays("set", "ResourcesUpToDate", "False", "Before deleting @ns@-a", "@ns@-root to apply")
	f.edit("root", "metadata: {annotations: {"+argov1.SkipReconcileAnnotation+": null}}")
	f.outOfSync("root", commit)
	f.setHasPass("set", "again")
	f.ended(f.operate("root", "{sync: {}}"), argov1.OperationSucceeded)
	f.Equal("the Application's UID", f.synced("a", commit).UID, before.UID)
}

func TestARenamedSetIsNotPrunedUntilItsApplicationsAreHandedOver(t *testing.T) {
	f := newFixture(t)
	tree := func(name string) files {
		return files{"a/map.yaml": configMap("a", "1"), "root/set.yaml": fmt.Sprintf(
			`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: "@ns@-%s"}, spec: {%s, %s}}`, name, listOf("a"), folderTemplate)}
	}
	commit := f.commit(tree("old"))
	f.app("root", inFolder("root")+`destination: {name: in-cluster, namespace: "@control@"}`)
	before := f.synced("a", commit)

	commit = f.commit(tree("new"))
	f.setSays("new", "ErrorOccurred", "True", "belongs to the ApplicationSet @ns@-old")
	f.prunePending("root", "@ns@-new is not Ready", "--cascade=orphan")
	f.Must(env.Client.Delete(f.Context(), f.control.Exists(setKind, f.name("old")), client.PropagationPolicy("Orphan")))
	f.setIsReady("new")
	f.synced("root", commit)
	f.Equal("the Application's UID", f.synced("a", commit).UID, before.UID)
}
