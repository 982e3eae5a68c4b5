package alert

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/winchcd/winch/apis/meta"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/notification-controller/internal/courier"
	"github.com/winchcd/winch/notification-controller/internal/provider"
)

// statusDelay gathers the failures of many objects into one write.
const statusDelay = 250 * time.Millisecond

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// watch adds two small controllers. Alerts and Providers have no conditions or finalizer, so they do without the shared lifecycle.
func (a *Alerts) watch() error {
	var queue atomic.Pointer[requestQueue]
	a.failures.changed = func(key types.NamespacedName) {
		// Before the queue exists there is nothing to do: every Alert gets a first pass.
		if q := queue.Load(); q != nil {
			(*q).AddAfter(reconcile.Request{NamespacedName: key}, statusDelay)
		}
	}
	options := controller.Options{MaxConcurrentReconciles: a.mgr.Options.Concurrent}
	alerts := builder.ControllerManagedBy(a.mgr).For(&notificationv1beta3.Alert{}).WithOptions(options).
		WatchesRawSource(source.Func(func(_ context.Context, q requestQueue) error {
			queue.Store(&q)
			return nil
		}))
	providers := builder.ControllerManagedBy(a.mgr).WithOptions(options).
		For(&notificationv1beta3.Provider{}, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	return errors.Join(alerts.Complete(reconcile.Func(a.reconcileAlert)), providers.Complete(reconcile.Func(a.reconcileProvider)))
}

// reconcileAlert reports faults before the first event meets them, answers a test, and stores the failures.
func (a *Alerts) reconcileAlert(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	alert := new(notificationv1beta3.Alert)
	if err := a.mgr.GetCache().Get(ctx, request.NamespacedName, alert); err != nil {
		if apierrors.IsNotFound(err) {
			a.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !a.mgr.Owns(alert) {
		a.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	r := a.ruleOf(alert)
	if r.fault != nil && !r.Spec.Suspend {
		a.warner.Warn(r.Alert, notificationv1beta3.InvalidConfigReason, "", r.fault)
	}
	// A Provider that is missing may be a moment behind its Alert.
	if target, err := a.couriers.Find(ctx, alert); err == nil && target != nil && !r.Spec.Suspend {
		if _, fault := roleOf(alert, target); fault != nil {
			a.warnOfProvider(r.Alert, target, fault)
		} else if r.Spec.Transitions != nil && target.Spec.Type == "alertmanager" {
			a.warner.Warn(r.Alert, notificationv1beta3.InvalidConfigReason, "", errors.New(
				"spec.transitions sends a failure once, and Alertmanager resolves an alert that is not repeated: remove it, and use the route's group_wait"))
		}
	}
	a.startTest(ctx, r)
	if failing := a.failures.status(r); !equality.Semantic.DeepEqual(failing, alert.Status.Failing) {
		return reconcile.Result{}, a.patchStatus(ctx, alert, "failing", failing)
	}
	return reconcile.Result{}, nil
}

// patchStatus writes one field, so that a test and the failures never overwrite each other.
func (a *Alerts) patchStatus(ctx context.Context, alert *notificationv1beta3.Alert, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"status": map[string]any{field: value}})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(a.mgr.GetClient().Status().Patch(ctx, alert.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
}

func (a *Alerts) reconcileProvider(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	target := new(notificationv1beta3.Provider)
	if err := a.mgr.GetCache().Get(ctx, request.NamespacedName, target); err != nil {
		if apierrors.IsNotFound(err) {
			a.couriers.Forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	a.couriers.Changed(target)
	if !a.mgr.Owns(target) {
		return reconcile.Result{}, nil
	}
	if err := courier.Check(target); errors.Is(err, provider.ErrUnsupported) {
		a.warner.Warn(target, meta.UnsupportedReason, "", err)
	} else if err != nil {
		a.warner.Warn(target, notificationv1beta3.InvalidConfigReason, "", err)
	}
	return reconcile.Result{}, nil
}
