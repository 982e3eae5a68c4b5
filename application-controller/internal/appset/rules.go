package appset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	engine "github.com/winchcd/winch/internal/application"
)

// othersAnnotations are written on an Application by people and programs other than its set.
var othersAnnotations = []string{
	argov1.RefreshAnnotation, argov1.SkipReconcileAnnotation, argov1.DeletionApprovedAnnotation,
	meta.SyncRequestAnnotation, meta.ApproverAnnotation, meta.RequestedAtAnnotation,
	"notified.notifications.argoproj.io",
}

// rules say, with no I/O, what a set makes of a generated Application.
type rules struct {
	set              *applicationSet
	updates, deletes bool
	preserve         bool
	rolling          bool
	ignored          []ignoreRule
}

// parseRules returns rules whose policy is usable even with an error.
func parseRules(set *applicationSet, rolling bool) (*rules, error) {
	policy := cmp.Or(set.Spec.SyncPolicy, &argov1.ApplicationSetSyncPolicy{})
	mode := cmp.Or(policy.ApplicationsSync, argov1.ApplicationsSync)
	ignored, err := parseIgnored(set.Spec.IgnoreApplicationDifferences)
	return &rules{
		set: set, preserve: policy.PreserveResourcesOnDeletion, rolling: rolling, ignored: ignored,
		updates: mode == argov1.ApplicationsSync || mode == argov1.ApplicationsCreateUpdate,
		deletes: mode == argov1.ApplicationsSync || mode == argov1.ApplicationsCreateDelete,
	}, err
}

// sparesObjects reports whether none of the set's Applications is meant to have the resources finalizer.
// Any template, patch or ignore rule that mentions finalizers may mean some to.
func (r *rules) sparesObjects() bool {
	if !r.preserve {
		return false
	}
	spec := r.set.Spec
	if spec.TemplatePatch != nil {
		// A path in an ignore rule sets nothing.
		spec.TemplatePatch = new(strings.NewReplacer("/finalizers", "", "metadata.finalizers", "").Replace(*spec.TemplatePatch))
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	return err == nil && !mentionsFinalizers("", fields)
}

// mentionsFinalizers passes over each template's spec. That cannot set one, but its ignoreDifferences or Helm values may hold the word.
func mentionsFinalizers(key string, value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, "finalizers")
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return mentionsFinalizers(key, item) })
	case map[string]any:
		for name, child := range value {
			if (key != "template" || name != "spec") && (name == "finalizers" || mentionsFinalizers(name, child)) {
				return true
			}
		}
	}
	return false
}

// fresh returns the Application to create.
func (r *rules) fresh(generated *application) *application {
	generated = generated.DeepCopy()
	app := &application{Spec: generated.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: generated.Name, Namespace: r.set.Namespace,
		Labels: generated.Labels, Annotations: generated.Annotations, Finalizers: generated.Finalizers,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r.set, argov1.GroupVersion.WithKind(argov1.ApplicationSetKind))},
	}}
	if len(app.Finalizers) == 0 && !r.preserve {
		app.Finalizers = []string{argov1.ResourcesFinalizer}
	}
	// A set and its Applications are handled together.
	if shard := r.set.Labels[meta.ShardLabel]; shard != "" && app.Labels[meta.ShardLabel] == "" {
		metav1.SetMetaDataLabel(&app.ObjectMeta, meta.ShardLabel, shard)
	}
	r.stopAutomation(&app.Spec)
	return app
}

func (r *rules) stopAutomation(spec *argov1.ApplicationSpec) {
	if r.rolling && spec.SyncPolicy != nil {
		spec.SyncPolicy.Automated = nil
	}
}

// revised returns live as the set wants it, and whether that differs in a way that counts.
func (r *rules) revised(live, generated *application) (revised *application, changed bool, err error) {
	wanted := r.fresh(generated)
	preserved := cmp.Or(r.set.Spec.PreservedFields, &argov1.PreservedFields{})
	// This one is removed when it is answered, so to put it back would ask for ever.
	delete(wanted.Annotations, argov1.RefreshAnnotation)
	wanted.Labels = keeping(wanted.Labels, live.Labels, preserved.Labels)
	wanted.Annotations = keeping(wanted.Annotations, live.Annotations, slices.Concat(othersAnnotations, preserved.Annotations))
	for _, finalizer := range live.Finalizers {
		if engine.IsHookFinalizer(finalizer) && !slices.Contains(wanted.Finalizers, finalizer) {
			wanted.Finalizers = append(wanted.Finalizers, finalizer)
		}
	}
	owner := wanted.OwnerReferences[0]
	if wanted, err = keepIgnored(r.ignored, wanted, live); err != nil {
		return nil, false, err
	}
	r.stopAutomation(&wanted.Spec)

	revised = live.DeepCopy()
	revised.Labels, revised.Annotations = wanted.Labels, wanted.Annotations
	changed = !maps.Equal(live.Labels, wanted.Labels) || !maps.Equal(live.Annotations, wanted.Annotations)
	if !slices.Equal(slices.Sorted(slices.Values(live.Finalizers)), slices.Sorted(slices.Values(wanted.Finalizers))) {
		revised.Finalizers, changed = wanted.Finalizers, true
	}
	if !metav1.IsControlledBy(live, r.set) {
		revised.OwnerReferences, changed = append(revised.OwnerReferences, owner), true
	}
	if !reflect.DeepEqual(r.meaning(live.Spec), r.meaning(wanted.Spec)) {
		revised.Spec, changed = wanted.Spec, true
		// The earlier steps have not proved the new spec, and a sync that has yet to start or to retry would take it.
		if isRolloutSync(live.Operation) {
			revised.Operation = nil
		}
	}
	return revised, changed, nil
}

// stillInStep reports whether nothing that revised reads has changed since it found no change to make.
func (r *rules) stillInStep(checked, live *application) bool {
	return sameOutsideStatus(checked, live) && live.Labels[meta.ShardLabel] == r.set.Labels[meta.ShardLabel]
}

// keeping returns wanted, with the values that live has for keys.
func keeping(wanted, live map[string]string, keys []string) map[string]string {
	for _, key := range keys {
		if value, has := live[key]; has {
			if wanted == nil {
				wanted = map[string]string{}
			}
			wanted[key] = value
		}
	}
	return wanted
}

// meaning is the same for specs that differ only as Argo CD's controller would have tidied them.
func (r *rules) meaning(spec argov1.ApplicationSpec) any {
	tidy := spec.DeepCopy()
	tidy.Project = tidy.ProjectName()
	if r.rolling && tidy.Automation() == nil {
		r.stopAutomation(tidy)
	}
	dropEmpty(&tidy.SyncPolicy)
	if tidy.Sources, tidy.Source = tidy.AllSources(), nil; len(spec.Sources) == 0 && spec.Source != nil {
		tidy.Source = &argov1.Source{} // One source is still not a list of one.
	}
	for i := range tidy.Sources {
		source := &tidy.Sources[i]
		dropEmpty(&source.Helm)
		dropEmpty(&source.Kustomize)
		dropEmpty(&source.Directory)
	}
	// Free-form fields are raw JSON, whose spelling does not count.
	var fields any
	encoded, _ := json.Marshal(tidy) // It was decoded from JSON.
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&fields)
	return fields
}

func dropEmpty[T any](block **T) {
	if encoded, _ := json.Marshal(*block); string(encoded) == "{}" {
		*block = nil
	}
}
