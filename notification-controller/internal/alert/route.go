package alert

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/notification-controller/internal/provider"
)

// The labels of an event's object are read for matchLabels.
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io;source.extensions.fluxcd.io;kustomize.toolkit.fluxcd.io;helm.toolkit.fluxcd.io;image.toolkit.fluxcd.io,resources=*,verbs=get
// +kubebuilder:rbac:groups=argoproj.io,resources=applications;applicationsets,verbs=get

// labelReader returns the object of an event, or nil if it is gone. Only its first call makes a request.
type labelReader func() (*metav1.PartialObjectMetadata, error)

// route implements intake.Router. It sends nothing itself, so that an error part of the way makes no duplicates.
func (a *Alerts) route(ctx context.Context, event *events.Payload) (func(duplicate bool), error) {
	object := event.InvolvedObject
	var alerts notificationv1beta3.AlertList
	err := a.mgr.GetCache().List(ctx, &alerts, client.MatchingFields{sourceIndex: sourceKey(object.Kind, object.Namespace)}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	live := sync.OnceValues(func() (*metav1.PartialObjectMetadata, error) { return a.readLive(ctx, object) })
	var deliveries []func(duplicate bool)
	ends := deadlines{}
	for i := range alerts.Items {
		if !a.mgr.Owns(&alerts.Items[i]) {
			continue
		}
		deliver, err := a.match(ctx, a.ruleOf(&alerts.Items[i]), event, live, ends)
		if err != nil {
			log.Log.Error(err, "Could not match an event, so its sender will try again", "kind", object.Kind, "namespace", object.Namespace, "name", object.Name)
			return nil, err
		}
		if deliver != nil {
			deliveries = append(deliveries, deliver)
		}
	}
	return func(duplicate bool) {
		for _, deliver := range deliveries {
			deliver(duplicate)
		}
	}, nil
}

// match returns what one Alert does with an event, or nil.
func (a *Alerts) match(ctx context.Context, r *rule, event *events.Payload, live labelReader, ends deadlines) (func(duplicate bool), error) {
	sources := r.naming(event.InvolvedObject)
	if r.Spec.Suspend || len(sources) == 0 {
		return nil, nil
	}
	target, err := a.couriers.Find(ctx, r.Alert)
	if err != nil {
		return nil, err
	}
	role, fault := roleOf(r.Alert, target)
	followed := r.Spec.Transitions != nil && role != provider.CommitStatuses
	if followed && event.IsSuccess() {
		// The filters chose the failure, and its recovery goes with it.
		return func(bool) { a.failures.recovered(r, event) }, nil
	}
	if r.fault != nil {
		a.warner.Warn(r.Alert, notificationv1beta3.InvalidConfigReason, "", r.fault)
	}
	if !suits(role, event) || (followed && !event.IsFailure()) {
		return nil, nil
	}
	if passed, slow := r.passes(event, ends); slow != nil {
		a.warner.Warn(r.Alert, notificationv1beta3.InvalidConfigReason, "", slow)
	} else if !passed {
		return nil, nil
	}
	if selected, err := a.hasLabels(r, sources, live); err != nil || !selected {
		return nil, err
	}
	return func(duplicate bool) {
		switch {
		case fault != nil:
			a.warnOfProvider(r.Alert, target, fault)
		case target.Spec.Suspend:
		case followed:
			a.failures.failed(r, event)
		case !duplicate:
			a.couriers.Send(a.parcel(r.Alert, event))
		}
	}, nil
}

// roleOf's error says why nothing can be sent to an Alert's Provider, which is nil if it does not exist.
func roleOf(alert *notificationv1beta3.Alert, target *notificationv1beta3.Provider) (provider.Role, error) {
	if target == nil {
		return provider.Messages, fmt.Errorf("spec.providerRef: there is no Provider '%s' in this namespace", alert.Spec.ProviderRef.Name)
	}
	role, err := provider.RoleOf(target.Spec.Type)
	if err != nil {
		err = fmt.Errorf("spec.providerRef: Provider '%s': %w", target.Name, err)
	}
	return role, err
}

// warnOfProvider reports roleOf's error.
func (a *Alerts) warnOfProvider(alert *notificationv1beta3.Alert, target *notificationv1beta3.Provider, fault error) {
	reason := meta.UnsupportedReason
	if target == nil {
		reason = notificationv1beta3.DispatchFailedReason
	}
	a.warner.Warn(alert, reason, "Notifications are dropped", fault)
}

// hasLabels reports whether the object has the labels that one of the sources asks for.
func (a *Alerts) hasLabels(r *rule, sources []notificationv1.ObjectSelector, live labelReader) (bool, error) {
	if slices.ContainsFunc(sources, func(source notificationv1.ObjectSelector) bool { return len(source.MatchLabels) == 0 }) {
		return true, nil
	}
	object, err := live()
	switch {
	case apierrors.IsForbidden(err):
		a.warner.Warn(r.Alert, notificationv1beta3.InvalidConfigReason, "spec.eventSources cannot be matched by labels", err)
		return false, nil
	case err != nil || object == nil:
		return false, err
	}
	return slices.ContainsFunc(sources, func(source notificationv1.ObjectSelector) bool {
		return labels.SelectorFromValidatedSet(source.MatchLabels).Matches(labels.Set(object.Labels))
	}), nil
}

// readLive returns nil for an object that does not exist, or could not.
func (a *Alerts) readLive(ctx context.Context, reference corev1.ObjectReference) (*metav1.PartialObjectMetadata, error) {
	object := new(metav1.PartialObjectMetadata)
	object.SetGroupVersionKind(reference.GroupVersionKind())
	// Asking again for what can never be read would block its sender's queue.
	if object.GroupVersionKind().Version == "" || reference.Name == "" || len(content.IsPathSegmentName(reference.Name)) > 0 {
		return nil, nil
	}
	err := a.mgr.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: reference.Namespace, Name: reference.Name}, object)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	return object, err
}
