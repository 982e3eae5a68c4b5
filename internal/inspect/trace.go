package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/plan"
)

const helmHookAnnotation = "helm.sh/hook"

// Verdict says whether Winch manages an object.
type Verdict string

// The values of Verdict.
const (
	// Managed means that an applier lists the object or one of its owners.
	Managed Verdict = "Managed"
	// Unmanaged means that none does.
	Unmanaged Verdict = "Unmanaged"
	// Unconfirmed means that something which might tell could not be read.
	Unconfirmed Verdict = "Unconfirmed"
)

// Trace says where an object comes from.
type Trace struct {
	Object  Ref     `json:"object"`
	Verdict Verdict `json:"verdict"`
	// Owners lead from the object to the one that was applied, or as far as they go.
	Owners []Ref `json:"owners,omitempty"`
	// Appliers has the object's applier and, after a HelmRelease or an Application, what generated or applied that.
	Appliers []Applier `json:"appliers,omitempty"`
	// Notes say what disagrees, and what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Trace follows an object through its owners to the applier that lists it, and on to the origin.
func (in *Inspector) Trace(ctx context.Context, ref Ref) (*Trace, error) {
	o, err := in.subject(ctx, ref)
	if err != nil {
		return nil, err
	}
	t := &tracer{Inspector: in}
	chain := t.ownersOf(ctx, o)
	trace := &Trace{Object: o.Ref, Verdict: Unmanaged}
	if manager, depth := t.managerOf(ctx, chain); manager != nil {
		chain, trace.Verdict = chain[:depth+1], Managed
		trace.Appliers = []Applier{t.describeApplier(ctx, manager, chain[depth].Ref)}
		trace.Appliers = append(trace.Appliers, t.declarersOf(ctx, manager)...)
	} else if len(chain) > 1 && chain[1].set != nil && !chain[1].isArgoCDs() {
		chain, trace.Verdict = chain[:2], Managed
		trace.Appliers = []Applier{t.describeSet(ctx, chain[1])}
	} else if t.unsure {
		trace.Verdict = Unconfirmed
	}
	for _, owner := range chain[1:] {
		trace.Owners = append(trace.Owners, owner.Ref)
	}
	trace.Notes = t.notes
	return trace, context.Cause(ctx)
}

type tracer struct {
	*Inspector
	notes []string
	// unsure is true once a read has failed that might have shown a manager.
	unsure bool
}

func (t *tracer) note(format string, args ...any) {
	if note := HideCredentials(fmt.Sprintf(format, args...)); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

func (t *tracer) noteGap(subject string, err error) {
	t.unsure = t.unsure || GapOf(err) != Missing
	t.note("%s %s", subject, describeGap(err))
}

// ownersOf returns the object, and then each owner.
func (t *tracer) ownersOf(ctx context.Context, o *object) []*object {
	chain := []*object{o}
	for {
		reference, namespace := ownerOf(o)
		if reference == nil {
			return chain
		}
		ref := t.scoped(ctx, Ref{groupOf(reference.APIVersion), reference.Kind, namespace, reference.Name}, "")
		owner, err := t.get(ctx, ref)
		switch {
		case err != nil:
			t.noteGap(fmt.Sprintf("The owner of %s, %s,", o.Ref, ref), err)
			return chain
		case reference.UID != "" && reference.UID != owner.raw.GetUID():
			t.note("The owner of %s was an earlier %s, which is gone", o.Ref, ref)
			return chain
		case slices.Contains(chain, owner):
			return chain
		}
		o, chain = owner, append(chain, owner)
	}
}

// OwnerOf returns an object's controller, or else its first owner, or nil.
func OwnerOf(object metav1.Object) *metav1.OwnerReference {
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		return cmp.Or(metav1.GetControllerOf(object), &owners[0])
	}
	return nil
}

// ownerOf also knows the generator of an ExternalArtifact, which need not have a reference.
func ownerOf(o *object) (owner *metav1.OwnerReference, namespace string) {
	if owner = OwnerOf(o.raw); owner != nil {
		return owner, o.Namespace
	}
	if makers := o.inputs(); o.is(sourcev1.ExternalArtifactKind) && len(makers) > 0 {
		return &metav1.OwnerReference{APIVersion: makers[0].Group + "/", Kind: makers[0].Kind, Name: makers[0].Name}, makers[0].Namespace
	}
	return nil, ""
}

// managerOf returns the applier that lists a link of the chain, and that link's index.
func (t *tracer) managerOf(ctx context.Context, chain []*object) (*object, int) {
	if manager, depth := t.labelledManager(ctx, chain); manager != nil {
		return manager, depth
	}
	// Labels can be removed as well as copied.
	candidates := t.appliers(ctx, chain[0].Namespace)
	for depth, o := range chain {
		for _, candidate := range candidates {
			// Helm's storage is worth reading only for a release that the object names.
			if candidate.remote() || candidate.isArgoCDs() || (candidate.release != nil && candidate.delivery.Inventory == nil && !namesRelease(o, candidate) && !isChartOf(o, candidate)) {
				continue
			}
			if t.lists(ctx, candidate, o) {
				if !isChartOf(o, candidate) {
					t.note("%s lists %s, whose labels do not say so", candidate.Ref, o.Ref)
				}
				return candidate, depth
			}
		}
	}
	if marks := chain[len(chain)-1].raw.GetAnnotations(); marks[plan.ReleaseNameAnnotation] != "" {
		t.note("Its annotations name the Helm release %s/%s", marks[plan.ReleaseNamespaceAnnotation], marks[plan.ReleaseNameAnnotation])
	}
	if name, _, _ := strings.Cut(chain[len(chain)-1].raw.GetAnnotations()[argov1.TrackingAnnotation], ":"); name != "" {
		t.note("Its tracking annotation names the Application %s, which Argo CD may run", name)
	}
	return nil, 0
}

// labelledManager tries the appliers that labels name. Operators copy an object's
// labels to what they make from it, so a claim is false only if it holds for no link.
func (t *tracer) labelledManager(ctx context.Context, chain []*object) (*object, int) {
	var claimed []Ref
	claimant := map[Ref]Ref{}
	for _, o := range chain {
		labels := o.raw.GetLabels()
		for _, ref := range []Ref{
			winchRef(helmv2.HelmReleaseKind, labels[helmv2.NamespaceLabel], labels[helmv2.NameLabel]),
			winchRef(kustomizev1.KustomizationKind, labels[kustomizev1.NamespaceLabel], labels[kustomizev1.NameLabel]),
			t.labelledApplication(ctx, labels),
		} {
			if ref.Name != "" && ref.Namespace != "" && !slices.Contains(claimed, ref) {
				claimed, claimant[ref] = append(claimed, ref), o.Ref
			}
		}
	}
	for _, ref := range claimed {
		subject := fmt.Sprintf("The labels of %s name %s, which", claimant[ref], ref)
		manager, err := t.get(ctx, ref)
		if err != nil {
			t.noteGap(subject, err)
			continue
		}
		if manager.remote() {
			// That may lead back here, which nothing in status tells.
			way := "a kubeConfig"
			if t.unsure = true; manager.application != nil {
				way = "a cluster Secret"
			}
			t.note("%s applies through %s, so its inventory does not speak for this cluster", subject, way)
			continue
		}
		if depth := slices.IndexFunc(chain, func(o *object) bool { return t.lists(ctx, manager, o) }); depth >= 0 {
			return manager, depth
		}
		if !t.unsure {
			t.note("%s does not list it: the labels were copied, or it was left behind", subject)
		}
	}
	return nil, 0
}

// appliers lists those of every namespace, or failing that, of the likely ones.
func (t *tracer) appliers(ctx context.Context, namespace string) []*object {
	var all []*object
	for _, name := range []string{helmv2.HelmReleaseKind, kustomizev1.KustomizationKind, argov1.ApplicationKind} {
		kind := winchRef(name, "", "").GroupKind()
		found, err := t.list(ctx, listing{kind: kind})
		if all = append(all, found...); err == nil || GapOf(err) == Missing {
			continue
		}
		t.noteGap(fmt.Sprintf("The %ss of all namespaces", name), err)
		home := meta.DefaultNamespace
		if name == argov1.ApplicationKind {
			home = argov1.DefaultControlNamespace
		}
		for _, likely := range []string{namespace, home} {
			found, _ = t.list(ctx, listing{kind: kind, namespace: likely}) // The note covers these too.
			all = append(all, found...)
		}
	}
	return all
}

// lists reports whether a local applier has made an object.
func (t *tracer) lists(ctx context.Context, applier, o *object) bool {
	if isChartOf(o, applier) {
		return true
	}
	if stored := applier.delivery.Inventory; stored != nil && slices.ContainsFunc(stored.Entries, func(e meta.InventoryEntry) bool { return e.ID == o.key() }) {
		return true
	}
	// No inventory has a release's hooks.
	isHook := o.raw.GetAnnotations()[helmHookAnnotation] != ""
	if applier.release == nil || (applier.delivery.Inventory != nil && (!isHook || !namesRelease(o, applier))) {
		return false
	}
	stored, err := t.storedRelease(ctx, applier)
	if err != nil {
		t.unsure = true
		t.note("The stored release of %s cannot be read: %v", applier.Ref, err)
	}
	return slices.Contains(t.locate(ctx, stored.Objects.With(stored.Hooks)), o.Ref)
}

func isChartOf(o, applier *object) bool {
	return o.is(sourcev1.HelmChartKind) && applier.release != nil && applier.release.Status.HelmChart == o.Namespace+"/"+o.Name
}

// namesRelease reports whether an object's marks point at a HelmRelease. Helm leaves a hook unmarked, so its namespace must do.
func namesRelease(o, applier *object) bool {
	place, marks, labels := release.CurrentPlace(applier.release), o.raw.GetAnnotations(), o.raw.GetLabels()
	return (marks[plan.ReleaseNameAnnotation] == place.Name && marks[plan.ReleaseNamespaceAnnotation] == place.Namespace) ||
		(labels[helmv2.NameLabel] == applier.Name && labels[helmv2.NamespaceLabel] == applier.Namespace) ||
		(marks[helmHookAnnotation] != "" && o.Namespace == place.Namespace)
}
