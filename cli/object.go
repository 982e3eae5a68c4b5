package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/inspect"
)

var errAbsent = errors.New("does not exist")

// ref names an object.
type ref struct {
	kind            *kind
	namespace, name string
}

func (r ref) String() string { return r.kind.name + " " + r.namespace + "/" + r.name }

// arguments is how a command line names the object.
func (r ref) arguments() string {
	return fmt.Sprintf("%s %s -n %s", r.kind.spelling(), r.name, r.namespace)
}

func (r ref) api(client dynamic.Interface) dynamic.ResourceInterface {
	return client.Resource(r.kind.resource).Namespace(r.namespace)
}

func (r ref) get(ctx context.Context, client dynamic.Interface) (*object, error) {
	return r.result(r.api(client).Get(ctx, r.name, metav1.GetOptions{}))
}

// get reads an object that the command line names.
func (a *app) get(ctx context.Context, k *kind, name string) (*object, error) {
	client, err := a.client()
	if err != nil {
		return nil, err
	}
	return a.ref(k, name).get(ctx, client)
}

// fields is part of a merge patch.
type fields = map[string]any

func (r ref) patch(ctx context.Context, client dynamic.Interface, patch fields) (*object, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return r.result(r.api(client).Patch(ctx, r.name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager}))
}

func (r ref) result(raw *unstructured.Unstructured, err error) (*object, error) {
	switch {
	case notServed(err):
		return nil, r.kind.errNotServed()
	case apierrors.IsNotFound(err):
		return nil, r.errAbsent()
	case err != nil:
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return parseObject(r.kind, raw)
}

func (r ref) errAbsent() error {
	return fmt.Errorf("%s %w: `winch get %s -A` lists those that do", r, errAbsent, r.kind.spelling())
}

// object is what every kind has in common.
type object struct {
	ref
	raw       *unstructured.Unstructured
	suspended bool
	// passive is true if no controller of Winch reconciles the object.
	passive  bool
	revision string
	status   meta.Status
	// delivery is empty unless the kind applies.
	delivery meta.Delivery
	// release is nil unless the object is a HelmRelease.
	release *helmv2.HelmRelease
	// application is nil unless the object is an Application.
	application *argov1.Application
}

func parseObject(k *kind, raw *unstructured.Unstructured) (*object, error) {
	o := &object{ref: ref{k, raw.GetNamespace(), raw.GetName()}, raw: raw}
	o.suspended, _, _ = unstructured.NestedBool(raw.Object, "spec", "suspend")
	if k == generatorKind {
		o.suspended = (&generatorv1.ArtifactGenerator{ObjectMeta: metav1.ObjectMeta{Annotations: raw.GetAnnotations()}}).Suspended()
	}
	o.passive = k == externalKind || k.describe != nil ||
		(k.name == sourcev1.HelmRepositoryKind && o.text("spec", "type") == sourcev1.HelmRepositoryTypeOCI)
	o.revision = o.text(k.revision...)
	statusPath := []string{"status"}
	if k.isArgo() {
		statusPath = append(statusPath, "winch")
		o.suspended = !o.passive && (&argov1.Application{ObjectMeta: metav1.ObjectMeta{Annotations: raw.GetAnnotations()}}).Suspended()
	}
	err := o.decode(&o.status, statusPath...)
	if err == nil && k.applies {
		err = o.decode(&o.delivery, statusPath...)
	}
	if err == nil && k == applicationKind {
		o.application = &argov1.Application{}
		if err = o.decode(o.application); o.isArgoCDs() {
			o.delivery = inspect.DeliveryOfArgoCD(o.application)
		}
	}
	if err == nil && k == helmReleaseKind {
		o.release = &helmv2.HelmRelease{}
		err = o.decode(o.release)
		o.revision = o.release.ReleasedVersion()
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

func (o *object) isArgoCDs() bool { return o.kind.isArgo() && inspect.IsArgoCDs(o.raw) }

// text returns the string at path, or nothing.
func (o *object) text(path ...string) string {
	value, _, _ := unstructured.NestedString(o.raw.Object, path...)
	return value
}

// decode reads the field at path, and leaves into alone if there is none.
func (o *object) decode(into any, path ...string) error {
	field, found, err := unstructured.NestedMap(o.raw.Object, path...)
	if found {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(field, into)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", o.ref, err)
	}
	return nil
}

// condition returns a condition that is True, or nil.
func (o *object) condition(name string) *metav1.Condition {
	if !apimeta.IsStatusConditionTrue(o.status.Conditions, name) {
		return nil
	}
	return apimeta.FindStatusCondition(o.status.Conditions, name)
}

// ready returns the Ready condition, or Unknown if it describes an older spec.
// A suspended object keeps its last one, since nothing will replace it.
func (o *object) ready() metav1.Condition {
	ready := apimeta.FindStatusCondition(o.status.Conditions, meta.ReadyCondition)
	switch {
	case o.kind.describe != nil:
		return metav1.Condition{Message: o.kind.describe(o)}
	case o.passive && o.kind != externalKind:
		return metav1.Condition{Status: metav1.ConditionTrue, Message: "an OCI repository has no index to fetch"}
	case ready == nil && o.isArgoCDs():
		return metav1.Condition{Status: metav1.ConditionUnknown, Message: "its status is Argo CD's: Winch has not reconciled it"}
	case ready == nil:
		return metav1.Condition{Status: metav1.ConditionUnknown, Message: "not reconciled yet"}
	case ready.ObservedGeneration < o.raw.GetGeneration() && !o.suspended && !o.passive:
		return metav1.Condition{Status: metav1.ConditionUnknown, Message: "the latest spec is not reconciled yet"}
	}
	return *ready
}

// sourceRevision is the revision that the object has acted on, as its source spells it.
func (o *object) sourceRevision() string {
	if o.release != nil && o.delivery.Sync != nil {
		return o.delivery.Sync.Revision
	}
	return o.revision
}

// sources returns the objects that --with-source reconciles first.
func (o *object) sources() ([]ref, error) {
	if o.release != nil {
		chart := o.release.ChartSource()
		return []ref{{kindNamed(chart.Kind), chart.Namespace, chart.Name}}, nil
	}
	if o.kind.sourceRef == nil {
		return nil, nil
	}
	named, _, _ := unstructured.NestedFieldNoCopy(o.raw.Object, o.kind.sourceRef...)
	list, isList := named.([]any)
	if !isList {
		list = []any{named}
	}
	var sources []ref
	for _, each := range list {
		reference, _ := each.(map[string]any)
		field := func(name string) string {
			value, _ := reference[name].(string)
			return value
		}
		k := kindNamed(field("kind"))
		if k == nil || (o.kind == externalKind && k != generatorKind) {
			return nil, fmt.Errorf("%s is made by something that winch cannot reconcile: leave out --with-source", o.ref)
		}
		sources = append(sources, ref{k, cmp.Or(field("namespace"), o.namespace), field("name")})
	}
	return sources, nil
}

// readsFrom returns the objects that this one reads, as far as winch knows their kinds.
func (o *object) readsFrom() []ref {
	named := func(kind, field string) []ref {
		return []ref{{kindNamed(kind), cmp.Or(o.text("spec", field, "namespace"), o.namespace), o.text("spec", field, "name")}}
	}
	switch o.kind.name {
	case imagev1.ImagePolicyKind:
		return named(imagev1.ImageRepositoryKind, "imageRepositoryRef")
	case imageUpdateKind.name:
		return named(sourcev1.GitRepositoryKind, "sourceRef")
	case alertKind.name:
		return named(providerKind.name, "providerRef")
	case applicationKind.name, applicationSetKind.name:
		var sources []ref
		for _, source := range inspect.SourcesOfArgo(o.raw) {
			if k := kindOfInspected(source); k != nil {
				sources = append(sources, ref{k, source.Namespace, source.Name})
			}
		}
		return sources
	}
	sources, _ := o.sources() // It fails for a kind that winch does not know.
	return slices.DeleteFunc(sources, func(source ref) bool { return source.kind == nil })
}

var longDigest = regexp.MustCompile(`\b(sha(?:1|256):[0-9a-f]{8})[0-9a-f]{32,}`)

// shortenDigests keeps eight digits of each digest in text.
func shortenDigests(text string) string { return longDigest.ReplaceAllString(text, "$1") }
