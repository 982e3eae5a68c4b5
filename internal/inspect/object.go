package inspect

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
)

// LocalCluster is status.cluster of an applier without a kubeConfig.
const LocalCluster = cluster.LocalID

// object is a live object. All but Ref and raw are empty unless it is of a kind of Winch's.
type object struct {
	Ref
	raw      *unstructured.Unstructured
	spec     spec
	status   status
	delivery meta.Delivery
	// release is nil unless the object is a HelmRelease.
	release *helmv2.HelmRelease
	// application and set are nil unless it is an Application, or an ApplicationSet. set has no spec.
	application *argov1.Application
	set         *argov1.ApplicationSet
}

// spec has the fields that lead to other objects, of whichever of Winch's kinds has them.
type spec struct {
	Suspend          bool                          `json:"suspend"`
	SourceRef        *meta.ObjectReference         `json:"sourceRef"`
	Sources          []generatorv1.SourceReference `json:"sources"`
	Include          []inclusion                   `json:"include"`
	ImageRepository  *meta.ObjectReference         `json:"imageRepositoryRef"`
	PolicySelector   *metav1.LabelSelector         `json:"policySelector"`
	Provider         *meta.LocalObjectReference    `json:"providerRef"`
	DependsOn        []meta.DependencyReference    `json:"dependsOn"`
	KubeConfig       *meta.KubeConfigReference     `json:"kubeConfig"`
	Wait             bool                          `json:"wait"`
	HealthChecks     []meta.ObjectReference        `json:"healthChecks"`
	HealthCheckExprs []meta.HealthCheckExpr        `json:"healthCheckExprs"`
	PostBuild        kustomizev1.PostBuild         `json:"postBuild"`
}

type inclusion struct {
	Repository meta.LocalObjectReference `json:"repository"`
}

type status struct {
	Conditions     []metav1.Condition              `json:"conditions"`
	Artifact       *meta.Artifact                  `json:"artifact"`
	LastTest       *notificationv1beta3.TestResult `json:"lastTest"`
	MarkerProblems []imagev1.MarkerProblem         `json:"markerProblems"`
}

func parse(raw *unstructured.Unstructured) (*object, error) {
	o := &object{Ref: refOf(raw), raw: raw}
	if !o.IsWinch() {
		return o, nil
	}
	if o.isArgo() {
		if err := o.parseArgo(); err != nil {
			return nil, err
		}
		return o, nil
	}
	err := cmp.Or(o.decode(&o.spec, "spec"), o.decode(&o.status, "status"))
	if o.applies() {
		err = cmp.Or(err, o.decode(&o.delivery, "status"))
	}
	if o.is(helmv2.HelmReleaseKind) {
		o.release = &helmv2.HelmRelease{}
		err = cmp.Or(err, o.decode(o.release))
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

// decode leaves into alone if there is no mapping at path.
func (o *object) decode(into any, path ...string) error {
	field, _, _ := unstructured.NestedFieldNoCopy(o.raw.Object, path...)
	if mapping, found := field.(map[string]any); found {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(mapping, into); err != nil {
			return fmt.Errorf("decoding %s: %w", o.Ref, err)
		}
	}
	return nil
}

func (o *object) text(path ...string) string {
	value, _, _ := unstructured.NestedString(o.raw.Object, path...)
	return value
}

// holds returns a condition that is True, or nil. It works for any kind.
func (o *object) holds(condition string) *metav1.Condition {
	var found struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	if o.isArgo() {
		found.Conditions = o.status.Conditions
	} else if o.decode(&found, "status") != nil {
		return nil
	}
	if !apimeta.IsStatusConditionTrue(found.Conditions, condition) {
		return nil
	}
	return apimeta.FindStatusCondition(found.Conditions, condition)
}

func (o *object) deleting() bool { return o.raw.GetDeletionTimestamp() != nil }

func (o *object) suspended() bool {
	if o.is(generatorv1.ArtifactGeneratorKind) {
		return (&generatorv1.ArtifactGenerator{ObjectMeta: metav1.ObjectMeta{Annotations: o.raw.GetAnnotations()}}).Suspended()
	}
	return o.spec.Suspend
}

// static reports whether the object is of a kind of Winch's that gets no Ready condition.
func (o *object) static() bool {
	return o.is(notificationv1beta3.AlertKind) || o.is(notificationv1beta3.ProviderKind) || o.is(argov1.AppProjectKind) ||
		(o.is(sourcev1.HelmRepositoryKind) && o.text("spec", "type") == sourcev1.HelmRepositoryTypeOCI)
}

// ready returns nil if no controller has answered the present spec.
func (o *object) ready() *metav1.Condition {
	ready := apimeta.FindStatusCondition(o.status.Conditions, meta.ReadyCondition)
	// A third party need not date the conditions of its ExternalArtifacts.
	if ready == nil || (ready.ObservedGeneration < o.raw.GetGeneration() && !o.suspended() && !o.is(sourcev1.ExternalArtifactKind)) {
		return nil
	}
	return ready
}

func (o *object) isReady() bool {
	ready := o.ready()
	return ready != nil && ready.Status == metav1.ConditionTrue
}

// remote reports whether the inventory is about another cluster. After a change of kubeConfig, only status knows.
func (o *object) remote() bool {
	if o.application != nil {
		return IsElsewhere(o.application)
	}
	if o.delivery.Cluster != "" {
		return o.delivery.Cluster != LocalCluster
	}
	return o.spec.KubeConfig != nil
}

// judgeOf has the applier's own health rules. Those that do not compile stall it, which its status says.
func (in *Inspector) judgeOf(ctx context.Context, o *object) *health.Judge {
	if o.application != nil {
		return in.judgeOfApplication(ctx, o)
	}
	if judge, err := health.NewJudge(o.spec.HealthCheckExprs); err == nil {
		return judge
	}
	return &health.Judge{}
}

// dependency returns the object that an entry of spec.dependsOn names.
func (o *object) dependency(reference meta.DependencyReference) Ref {
	return winchRef(cmp.Or(reference.Kind, o.Kind), cmp.Or(reference.Namespace, o.Namespace), reference.Name)
}

// input is an object that another reads. Only a generator's have an alias.
type input struct {
	Ref
	alias string
}

// inputs returns what the object is made from, or for an Alert, sent through.
func (o *object) inputs() []input {
	var inputs []input
	add := func(kind, namespace, name, alias string) {
		inputs = append(inputs, input{winchRef(kind, cmp.Or(namespace, o.Namespace), name), alias})
	}
	switch s := o.spec; {
	case o.isArgo():
		for _, source := range SourcesOfArgo(o.raw) {
			add(source.Kind, source.Namespace, source.Name, "")
		}
	case o.release != nil:
		chart := o.release.ChartSource()
		add(chart.Kind, chart.Namespace, chart.Name, "")
	case s.SourceRef != nil:
		add(s.SourceRef.Kind, s.SourceRef.Namespace, s.SourceRef.Name, "")
		if o.is(sourcev1.ExternalArtifactKind) && s.SourceRef.APIVersion != "" {
			inputs[0].Group = groupOf(s.SourceRef.APIVersion)
		}
	case s.ImageRepository != nil:
		add(imagev1.ImageRepositoryKind, s.ImageRepository.Namespace, s.ImageRepository.Name, "")
	case s.Provider != nil:
		add(notificationv1beta3.ProviderKind, "", s.Provider.Name, "")
	}
	for _, source := range o.spec.Sources {
		add(source.Kind, source.Namespace, source.Name, source.Alias)
	}
	for _, included := range o.spec.Include {
		add(sourcev1.GitRepositoryKind, "", included.Repository.Name, "")
	}
	return inputs
}

// controller names the Deployment that serves one of Winch's kinds.
func (o *object) controller() string {
	family, _, _ := strings.Cut(o.Group, ".")
	if o.Group == imagev1.GroupVersion.Group {
		family = "image-automation"
	} else if o.isArgo() {
		family = "application"
	}
	return family + "-controller"
}
