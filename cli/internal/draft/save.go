package draft

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
)

// Outcome is what saving a draft did.
type Outcome struct {
	*Draft
	// Before is nil if the object is new.
	Before, After *unstructured.Unstructured
	// Changed and Kept name fields of an update: those that the flags changed, and those that they did not mention.
	Changed, Kept []string
}

// Writer saves plans.
type Writer struct {
	Cluster      dynamic.Interface
	FieldManager string
}

// Rehearse has the API server judge every object of a plan, so that one which it refuses leaves none of the others behind.
func (w Writer) Rehearse(ctx context.Context, plan *Plan) error {
	var newNamespaces []string
	isNew := map[*Draft]bool{}
	for _, d := range plan.Drafts {
		if slices.Contains(newNamespaces, d.Namespace) {
			continue
		}
		outcome, err := w.save(ctx, d, []string{metav1.DryRunAll})
		if err != nil && (!isNew[d.follows] || !apierrors.IsNotFound(err)) {
			return plan.secrets.Error(fmt.Errorf("%w\nnothing was changed", err))
		}
		if isNew[d] = outcome.Before == nil; d.Kind == NamespaceKind && isNew[d] {
			newNamespaces = append(newNamespaces, d.Name)
		}
	}
	return nil
}

// Save creates or updates each object of a plan, and reports it.
func (w Writer) Save(ctx context.Context, plan *Plan, report func(Outcome)) error {
	for _, d := range plan.Drafts {
		outcome, err := w.save(ctx, d, nil)
		if err != nil {
			return plan.secrets.Error(err)
		}
		report(outcome)
	}
	return nil
}

func (d *Draft) api(cluster dynamic.Interface) dynamic.ResourceInterface {
	resource, _ := apimeta.UnsafeGuessKindToResource(d.Kind) // The guess is right for all of these kinds.
	return cluster.Resource(resource).Namespace(d.Namespace)
}

// read returns nil if there is no such object.
func (d *Draft) read(ctx context.Context, cluster dynamic.Interface) (*unstructured.Unstructured, error) {
	live, err := d.api(cluster).Get(ctx, d.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		return live, nil
	case !apierrors.IsNotFound(err):
		return nil, err
	case apierrors.IsUnexpectedServerError(err):
		return nil, fmt.Errorf("this cluster has no %s API: run `winch install` first", d.Kind.Kind)
	}
	return nil, nil
}

// A controller that is at work writes status several times in a row.
var onConflict = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// save sends the whole object, because a patch would take a null among Helm's values for a removal.
func (w Writer) save(ctx context.Context, d *Draft, dryRun []string) (outcome Outcome, err error) {
	passes := func(err error) bool {
		// The API server looks for a Role in a cache, which may not have a new one yet.
		return apierrors.IsConflict(err) || d.follows != nil && dryRun == nil && apierrors.IsNotFound(err)
	}
	err = retry.OnError(onConflict, passes, func() error {
		live, err := d.read(ctx, w.Cluster)
		if err != nil {
			return err
		}
		outcome = Outcome{Draft: d, Before: live}
		if live == nil {
			outcome.After, err = w.create(ctx, d, d.New(), dryRun)
			return err
		}
		return w.update(ctx, &outcome, dryRun)
	})
	if err != nil {
		return outcome, fmt.Errorf("%s: %w", d, err)
	}
	return outcome, nil
}

func (w Writer) create(ctx context.Context, d *Draft, object *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	created, err := d.api(w.Cluster).Create(ctx, object,
		metav1.CreateOptions{FieldManager: w.FieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w: create it, or name another", err)
	}
	return created, err
}

func (w Writer) update(ctx context.Context, outcome *Outcome, dryRun []string) error {
	d, live := outcome.Draft, outcome.Before
	if live.GetDeletionTimestamp() != nil {
		return errors.New("it is being deleted: run this again once it is gone")
	}
	next, err := d.over(live)
	if err != nil {
		return err
	}
	fresh := d.New()
	for _, part := range []string{"spec", "data", "roleRef", "subjects"} {
		outcome.Kept = append(outcome.Kept, kept(next.Object[part], fresh.Object[part], part)...)
	}
	switch outcome.Changed = d.changed(live, next); {
	case len(outcome.Changed) == 0:
		outcome.After = live
	case !reflect.DeepEqual(live.Object["roleRef"], next.Object["roleRef"]):
		outcome.After, err = w.rebind(ctx, d, live, next, dryRun)
	default:
		outcome.After, err = d.api(w.Cluster).Update(ctx, next,
			metav1.UpdateOptions{FieldManager: w.FieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
	}
	return err
}

// rebind replaces a RoleBinding, whose role cannot change. If the new one is refused, the old one is put back.
func (w Writer) rebind(ctx context.Context, d *Draft, live, next *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// An interrupt must not come between the deletion and what follows it.
	uninterrupted := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	}
	deleting, cancel := uninterrupted()
	defer cancel()
	read := &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	if err := d.api(w.Cluster).Delete(deleting, d.Name, metav1.DeleteOptions{Preconditions: read, DryRun: dryRun}); err != nil {
		return nil, err
	}
	createAgain := func(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		object = object.DeepCopy()
		object.SetUID("")
		object.SetResourceVersion("")
		creating, cancel := uninterrupted()
		defer cancel()
		return w.create(creating, d, object, dryRun)
	}
	created, err := createAgain(next)
	switch {
	case dryRun != nil && apierrors.IsAlreadyExists(err):
		// The server looks for the name only after it has judged the rest.
		return next, nil
	case dryRun != nil || err == nil:
		return created, err
	}
	if _, restoreErr := createAgain(live); restoreErr == nil {
		return nil, fmt.Errorf("its role could not be changed, so it was put back as it was: %w", err)
	}
	role, _, _ := unstructured.NestedString(live.Object, "roleRef", "name")
	subjects, _ := json.Marshal(live.Object["subjects"])
	// A retry would find no binding, and make one without the subjects that the flags do not mention.
	return nil, fmt.Errorf("it was deleted to change its role, and could not be made again; it bound %s to %s: %s", role, subjects, err.Error())
}
