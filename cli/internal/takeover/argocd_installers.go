package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/application/destination"
)

const bringsBack = ", and would bring Argo CD back, or delete its CRDs and with them every Application"

// part is a workload or a CRD of Argo CD's.
type part struct {
	client.Object
	kind string
}

func (p part) String() string { return p.kind + " " + p.GetName() }

func (p part) kubectl(verb, rest string) string {
	namespace := ""
	if p.GetNamespace() != "" {
		namespace = "-n " + p.GetNamespace() + " "
	}
	return fmt.Sprintf("kubectl %s%s %s %s %s", namespace, verb, strings.ToLower(p.kind), p.GetName(), rest)
}

// parts leaves out the CRDs once they are Winch's.
func (a *ArgoCD) parts() (parts []part) {
	for _, w := range a.workloads() {
		parts = append(parts, part{w.Object, w.kind})
	}
	for _, crd := range a.crds {
		if !a.Begun {
			parts = append(parts, part{crd, crdKind})
		}
	}
	return parts
}

// commandsFor returns a command for each part that has something.
func (a *ArgoCD) commandsFor(has func(part) bool, verb, rest string) (commands []string) {
	for _, p := range a.parts() {
		if has(p) {
			commands = append(commands, p.kubectl(verb, rest))
		}
	}
	return commands
}

// refuseInstallers gives the steps, and takes none: each is a change to what deletes things, and most are in Git.
func (a *ArgoCD) refuseInstallers(ctx context.Context) error {
	if err := a.refuseOperator(); err != nil {
		return err
	}
	for _, p := range a.parts() {
		if err := refuseHelm(ctx, a.kube, argoCD, p); err != nil {
			return err
		}
	}
	if err := a.refuseKustomization(); err != nil {
		return err
	}
	return a.refuseApplication(ctx)
}

func (a *ArgoCD) refuseOperator() error {
	const byOLM = "operators.coreos.com/"
	isOwned := func(p part) bool { return len(p.GetOwnerReferences()) > 0 }
	for _, p := range a.parts() {
		var owner string
		if isOwned(p) {
			owner = p.GetOwnerReferences()[0].Kind + " " + p.GetOwnerReferences()[0].Name
		}
		for label := range p.GetLabels() {
			if subscription, found := strings.CutPrefix(label, byOLM); found && owner == "" {
				return withSteps(fmt.Sprintf("the Operator Lifecycle Manager installed %s for %s%s", p, subscription, bringsBack),
					[]string{"Delete that Subscription and its ClusterServiceVersion, but no CRD and no ArgoCD object. Argo CD goes on running."},
					append([]string{"Remove its label."}, a.commandsFor(func(p part) bool { _, has := p.GetLabels()[label]; return has }, "label", label+"-")...))
			}
		}
		if owner != "" {
			return withSteps(fmt.Sprintf("the operator behind %s manages %s%s", owner, p, bringsBack),
				[]string{"Stop that operator for good. Delete none of its objects: the Secrets and ConfigMaps that Winch needs would go with them."},
				append([]string{"Take Argo CD out of its hands."}, a.commandsFor(isOwned, "patch", `--type=merge -p '{"metadata":{"ownerReferences":null}}'`)...))
		}
	}
	return nil
}

func (a *ArgoCD) refuseKustomization() error {
	isApplied := func(p part) bool { return ownerOf(p).Name != "" }
	i := slices.IndexFunc(a.parts(), isApplied)
	if i < 0 {
		return nil
	}
	p := a.parts()[i]
	return withSteps(fmt.Sprintf("Kustomization %s applies %s%s", ownerOf(p), p, bringsBack),
		[]string{"In Git, annotate all of Argo CD's objects with " + kustomizev1.GroupVersion.Group + "/prune: disabled, and wait until that is applied."},
		[]string{"Remove them from Git, and wait again. Argo CD goes on running."},
		append([]string{"Remove the Kustomization's labels."}, a.commandsFor(isApplied, "label", kustomizev1.NameLabel+"- "+kustomizev1.NamespaceLabel+"-")...))
}

// refuseApplication finds an Application by what it lists, since Argo CD marks no CRD, and its label is Helm's too.
func (a *ArgoCD) refuseApplication(ctx context.Context) error {
	var clusters corev1.SecretList
	if err := a.kube.List(ctx, &clusters, client.InNamespace(a.Namespace), client.MatchingLabels{argov1.SecretTypeLabel: "cluster"}); err != nil {
		return fmt.Errorf("listing the cluster Secrets: %w", err)
	}
	isTracked := func(p part) bool { return p.GetAnnotations()[argov1.TrackingAnnotation] != "" }
	untrack := a.commandsFor(isTracked, "annotate", argov1.TrackingAnnotation+"-")
	if len(untrack) > 0 {
		untrack = append([]string{"Remove its marks."}, untrack...)
	}
	for _, app := range a.stored.applications {
		place, err := destination.Find(clusters.Items, app.Spec.Destination, app.Spec.ProjectName())
		for _, p := range a.parts() {
			// A cluster may be registered under its outside address too.
			here := err == nil && place.IsLocal() || p.GetLabels()[argov1.TrackingLabel] == app.InstanceName(a.Namespace) ||
				strings.HasPrefix(p.GetAnnotations()[argov1.TrackingAnnotation], app.InstanceName(a.Namespace)+":")
			if here && lists(app, p.kind, p.GetNamespace(), p.GetName()) {
				return withSteps(fmt.Sprintf("Application %s applies %s%s", client.ObjectKeyFromObject(app), p, bringsBack), a.stepsToDrop(app, untrack)...)
			}
		}
		// Those are Winch's now, and are no safer in an Application's hands.
		for _, name := range argov1.CRDNames() {
			if a.Begun && err == nil && place.IsLocal() && lists(app, crdKind, "", name) {
				return withSteps(fmt.Sprintf("Application %s applies %s %s%s", client.ObjectKeyFromObject(app), crdKind, name, bringsBack), a.stepsToDrop(app, untrack)...)
			}
		}
	}
	if i := slices.IndexFunc(a.parts(), isTracked); i >= 0 {
		p := a.parts()[i]
		name, _, _ := strings.Cut(p.GetAnnotations()[argov1.TrackingAnnotation], ":")
		return withSteps(fmt.Sprintf("%s is marked as Application %s's, which may be in another cluster%s", p, name, bringsBack),
			[]string{"If that Application still exists, remove its finalizers, and only then delete it."}, untrack)
	}
	return nil
}

func lists(app *argov1.Application, kind, namespace, name string) bool {
	return slices.ContainsFunc(app.Status.Resources, func(r argov1.ResourceStatus) bool {
		return r.Kind == kind && r.Name == name && (namespace == "" || r.Namespace == namespace)
	})
}

// stepsToDrop has the finalizers go first, and for good: with one, the deletion takes Argo CD and its Secrets.
func (a *ArgoCD) stepsToDrop(app *argov1.Application, untrack []string) [][]string {
	p := part{app, "applications.argoproj.io"}
	keep := "Remove its finalizers wherever it is defined, in Git too, and wait until that is synced."
	if set := metav1.GetControllerOf(app); set != nil {
		keep = fmt.Sprintf("Set syncPolicy.preserveResourcesOnDeletion on %s %s, in Git too, and remove any finalizers from its template.", set.Kind, set.Name)
	}
	steps := [][]string{
		{keep},
		{"Remove them here, and see that the second command prints nothing.",
			p.kubectl("patch", `--type=merge -p '{"metadata":{"finalizers":null}}'`), p.kubectl("get", "-o jsonpath={.metadata.finalizers}")},
		{"Remove the Application from its definition, and from the cluster. Argo CD, and all else that it applied, stays.", p.kubectl("delete", "--ignore-not-found")},
	}
	if len(untrack) > 0 {
		steps = append(steps, untrack)
	}
	return steps
}
