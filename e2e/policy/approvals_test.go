package policy

import (
	"bytes"
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/testenv"
)

func TestTheApproverIsTheAuthenticatedUser(t *testing.T) {
	admin := setUp(t)
	ann, bob := admin.grant("ann", "winch-edit"), admin.grant("bob", "winch-edit")

	for _, forged := range []string{
		approval("1", "bob"), approval("1", ""), approval("1", "Ann"),
		annotate(meta.SyncRequestAnnotation, "a"), annotate(meta.ApproverAnnotation, "bob"),
	} {
		ann.create(mustBe("ann"), forged+", "+spec)
		ann.apply(mustBe("ann"), forged+", "+spec, "ann")
	}
	ann.create(allowed, approval("1", "ann")+", "+spec)

	for _, forged := range []string{approval("2", "ann"), approval("1", "carl"), annotate(meta.SyncRequestAnnotation, "a")} {
		bob.update(mustBe("bob"), forged)
		bob.patch(mustBe("bob"), forged)
		bob.apply(mustBe("bob"), forged, "bob")
		admin.patch(mustBe("admin"), forged)
	}
	bob.patch(allowed, "spec: {path: ./other}, "+annotate("note", "b"))
	bob.update(allowed, approval("1", "ann"))
	ann.patch(allowed, annotate(meta.SyncRequestAnnotation, "a"))
	bob.update(allowed, approval("2", "bob"))
	ann.apply(allowed, approval("3", "ann"), "ann")

	// A name that is left behind signs nobody else's request.
	bob.patch(allowed, annotate(meta.SyncRequestAnnotation, "null"))
	bob.patch(mustBe("bob"), annotate(meta.SyncRequestAnnotation, "a"))
	ann.patch(allowed, approval("4", "ann"))
	bob.patch(allowed, "metadata: {annotations: null}")
	bob.patch(mustBe("bob"), approval("4", "ann"))
}

func TestStatusCarriesNoApproval(t *testing.T) {
	admin := setUp(t)
	admin.create(allowed, spec)
	check(t, admin.Status().Patch(t.Context(), admin.object(""), admin.mergePatch(approval("1", "ann")+", status: {lastAppliedRevision: a}")))
	object := admin.read()
	if len(object.GetAnnotations()) > 0 || object.Object["status"].(map[string]any)["lastAppliedRevision"] != "a" {
		t.Errorf("the object is %v", object)
	}
}

func TestAnApprovalFromGitDoesNotCount(t *testing.T) {
	admin := setUp(t)
	deployer, ann := admin.grant("deployer", "winch-edit"), admin.grant("ann", "winch-approver")
	own := approval("1", "deployer") + ", " + spec

	deployer.create(fromGit, own, gitManager)
	deployer.apply(fromGit, own, gitManager)
	deployer.apply(allowed, inGit, gitManager)
	deployer.apply(fromGit, own, gitManager)
	deployer.patch(fromGit, own, gitManager)
	deployer.apply(fromGit, own, helmv2.FieldManager)
	admin.grant(string(gitManager), "winch-edit").patch(fromGit, approval("1", string(gitManager)))

	ann.patch(allowed, approval("1", "ann"))
	deployer.apply(allowed, spec, gitManager)
	if diff := cmp.Diff(ann.object(approval("1", "ann")).GetAnnotations(), ann.read().GetAnnotations()); diff != "" {
		t.Errorf("after the parent's apply (-want +got):\n%s", diff)
	}
}

func TestAnApproverMayApprove(t *testing.T) {
	admin := setUp(t)
	ann, bob := admin.grant("ann", "winch-approver"), admin.grant("bob", "winch-approver")
	admin.apply(allowed, spec, gitManager)
	check(t, admin.Status().Patch(t.Context(), admin.object(""), admin.mergePatch("status: {lastAppliedRevision: a}")))

	ann.patch(allowed, approval("1", "ann"))
	admin.apply(allowed, inGit, gitManager)
	bob.patch(mustBe("bob"), approval("2", "ann"))
	bob.apply(allowed, approval("2", "bob"), "bob")
	ann.patch(allowed, annotate(meta.RequestedAtAnnotation, "now"))

	// The CLI is one field manager, whoever runs it.
	cli := client.FieldOwner("winch")
	admin.patch(allowed, "spec: {suspend: true}, "+annotate("reason", "a"), cli)
	ann.patch(allowed, approval("3", "ann"), cli)
	bob.patch(allowed, "metadata: {annotations: {winch.dev/sync-request: null, winch.dev/approver: null}}", cli)
	check(t, ann.List(t.Context(), &sourcev1.GitRepositoryList{}, client.InNamespace(ann.namespace)))
}

func TestAnApproverMayNotEdit(t *testing.T) {
	admin := setUp(t)
	ann := admin.grant("ann", "winch-approver")
	admin.apply(allowed, inGit, gitManager)
	before := admin.read()

	for _, edit := range []string{
		"spec: {path: ./other}", "spec: {path: null}", "spec: {suspend: true}", "spec: {path: ./other}, " + approval("1", "ann"),
		"metadata: {labels: {team: b}}", "metadata: {labels: {more: b}}", "metadata: {labels: null}",
		annotate("note", "b"), annotate("more", "b"), annotate("note", "null"), "metadata: {annotations: null}",
		"metadata: {finalizers: null}", "metadata: {finalizers: [example.com/a, example.com/b]}",
		"metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: a}]}", "metadata: {generateName: a}",
	} {
		ann.patch(noEdit, edit)
	}
	ann.apply(noEdit, "spec: {path: ./other}", "ann")

	// Applying what is there changes no value, but keeps it from leaving with Git's copy.
	for _, shared := range []string{"spec: {path: ./app}", "metadata: {labels: {team: a}}", annotate("note", "a")} {
		ann.apply(noOwning, shared, "ann")
	}
	ann.patch(noOwning, "metadata: {managedFields: [{}]}")
	for name, edit := range map[string]func(*metav1.ManagedFieldsEntry){
		"manager":   func(e *metav1.ManagedFieldsEntry) { e.Manager = "ann" },
		"operation": func(e *metav1.ManagedFieldsEntry) { e.Operation = metav1.ManagedFieldsOperationUpdate },
		"fields":    func(e *metav1.ManagedFieldsEntry) { e.FieldsV1 = metav1.NewFieldsV1(`{"f:spec":{"f:prune":{}}}`) },
	} {
		edited, entries := before.DeepCopy(), slices.Clone(before.GetManagedFields())
		edit(&entries[0])
		edited.SetManagedFields(entries)
		ann.want(noOwning, "changing the "+name, ann.Patch(t.Context(), edited, client.MergeFrom(before)))
	}

	ann.update(`cannot update resource "kustomizations"`, approval("1", "ann"))
	ann.want("cannot delete", "deleting", ann.Delete(t.Context(), ann.object("")))
	ann.want("cannot patch", "writing status", ann.Status().Patch(t.Context(), ann.object(""), ann.mergePatch("status: {}")))
	if diff := cmp.Diff(before, admin.read()); diff != "" {
		t.Errorf("the object changed (-before +after):\n%s", diff)
	}
	check(t, admin.Delete(t.Context(), before))
	ann.patch(noEdit, "metadata: {finalizers: null}")
}

func TestAHelmReleaseIsHeldToTheSameRules(t *testing.T) {
	const release = "spec: {interval: 1m, chartRef: {kind: OCIRepository, name: app}, values: {image: {tag: a}, ports: [80], ratio: 0.5, unset: null}}"
	admin := setUp(t)
	admin.kind = helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind)
	deployer, ann := admin.grant("deployer", "winch-edit"), admin.grant("ann", "winch-approver")

	deployer.create(mustBe("deployer"), approval("1", "ann")+", "+release)
	for _, manager := range []client.FieldOwner{gitManager, helmv2.FieldManager} {
		deployer.apply(fromGit, approval("1", "deployer")+", "+release, manager)
	}
	deployer.apply(allowed, release, gitManager)
	ann.patch(mustBe("ann"), approval("1", "deployer"))
	ann.patch(allowed, approval("1", "ann"))
	for _, edit := range []string{
		"spec: {values: {image: {tag: b}}}", "spec: {values: {ports: [81]}}", "spec: {values: {more: 1}}", "spec: {values: null}",
		annotate("reconcile.fluxcd.io/forceAt", "now"),
	} {
		ann.patch(noEdit, edit)
	}
	ann.apply(noOwning, "spec: {values: {image: {tag: a}}}", "ann")
	deployer.patch(allowed, "spec: {values: {image: {tag: b}}}")
}

func TestAnApplicationIsHeldToTheSameRules(t *testing.T) {
	const application = "spec: {project: a, destination: {name: in-cluster}, source: {repoURL: 'https://git.invalid/a', helm: {valuesObject: {a: b}}}}"
	admin := setUp(t)
	admin.kind = argov1.GroupVersion.WithKind(argov1.ApplicationKind)
	ann := admin.grant("ann", "winch-approver")

	admin.create(mustBe("admin"), approval("1", "ann")+", "+application)
	admin.apply(fromGit, approval("1", "admin")+", "+application, "argocd-controller")
	admin.apply(allowed, application, "argocd-controller")
	check(t, admin.Status().Patch(t.Context(), admin.object(""), admin.mergePatch("status: {sync: {status: OutOfSync}}")))
	ann.patch(allowed, approval("1", "ann"))
	for _, edit := range []string{"spec: {project: default}", "operation: {sync: {prune: true}}", "metadata: {finalizers: [" + argov1.ResourcesFinalizer + "]}"} {
		ann.patch(noEdit, edit)
	}
}

func TestOthersMayStillEdit(t *testing.T) {
	admin := setUp(t)
	admin.apply(allowed, inGit, gitManager)
	admin.patch(allowed, approval("1", "admin"))
	admin.grant("robot", "patcher").patch(allowed, "spec: {path: ./robot}, metadata: {finalizers: null}")
	admin.grant("lead", "winch-edit")
	admin.grant("lead", "winch-approver").patch(allowed, "spec: {path: ./lead}")
	admin.patch(allowed, "spec: {path: ./admin}")
}

// Kustomize programs that predate the policy's kind give it a namespace.
func TestKustomizesOutputApplies(t *testing.T) {
	t.Parallel()
	built, err := exec.CommandContext(t.Context(), testenv.Tool(t, "kustomize"), "build", "../../manifests/common").Output()
	check(t, err)
	apply := exec.CommandContext(t.Context(), testenv.Tool(t, "kubectl"),
		"--kubeconfig", env.Kubeconfig, "--cache-dir", t.TempDir(), "apply", "--server-side", "--dry-run=server", "-f", "-")
	apply.Stdin = bytes.NewReader(built)
	out, err := apply.CombinedOutput()
	if err != nil || bytes.Count(out, []byte("/winch-approvals serverside-applied")) != 2 {
		t.Errorf("%v: %s", err, out)
	}
}
