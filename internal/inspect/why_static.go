package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// notificationFaults are the warnings that mean that messages do not arrive.
var notificationFaults = []string{
	notificationv1beta3.DispatchFailedReason, notificationv1beta3.DroppedReason, notificationv1beta3.InvalidConfigReason, meta.UnsupportedReason,
}

// ofStatic explains an object that has no Ready condition, by what it refers to and by its events.
func (w *walk) ofStatic(ctx context.Context, o *object) causes {
	// An OCI repository's faults show on its charts.
	if o.is(sourcev1.HelmRepositoryKind) && len(w.trail) > 1 {
		return nil
	}
	found := []causes{w.ofInputs(ctx, o, true)}
	for _, field := range []string{"secretRef", "certSecretRef", "proxySecretRef"} {
		if name := o.text("spec", field, "name"); name != "" {
			found = append(found, w.follow(ctx, o, Ref{"", "Secret", o.Namespace, name}, true))
		}
	}
	if test := o.status.LastTest; test != nil && !test.Delivered {
		found = append(found, because(o.Ref, Failing, ReasonTestFailed, "its last test was not delivered: "+test.Answer))
	}
	if !o.is(sourcev1.HelmRepositoryKind) {
		found = append(found, w.ofNotificationWarnings(ctx, o))
	}
	return inOrder(found...)
}

// ofNotificationWarnings takes an edit or a test as the end of earlier warnings, since no event says that a fault is over.
func (w *walk) ofNotificationWarnings(ctx context.Context, o *object) causes {
	warnings, err := w.warningsOf(ctx, o)
	if err != nil {
		return becauseUnlisted(o.Ref, "events", err)
	}
	since := lastEdit(o.raw)
	for _, from := range o.inputs() {
		if provider, err := w.get(ctx, from.Ref); err == nil && lastEdit(provider.raw).After(since) {
			since = lastEdit(provider.raw)
		}
	}
	for _, warning := range warnings {
		if slices.Contains(notificationFaults, warning.reason) && !warning.at.Before(since) {
			return because(o.Ref, Failing, warning.reason, fmt.Sprintf("%s (at %s)", warning.message, warning.at.UTC().Format(time.RFC3339)))
		}
	}
	return nil
}

func lastEdit(raw *unstructured.Unstructured) time.Time {
	last := raw.GetCreationTimestamp().Time
	for _, entry := range raw.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
