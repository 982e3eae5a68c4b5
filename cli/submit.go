package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/ask"
	"github.com/winchcd/winch/internal/inventory"
)

// submit makes a request about the object that the user saw, and waits until the sync that it starts or ends is over.
func (p *approval) submit(ctx context.Context, seen *object, request meta.SyncRequest) error {
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	client, err := p.client()
	if err != nil {
		return err
	}
	// A request to an object that was suspended meanwhile would lie in wait for the resume.
	current, err := getActive(ctx, client, seen.ref)
	if err != nil {
		return err
	}
	// A digest covers what is rendered, and not what is pruned, where it all goes, or what Helm does with it.
	if request.Action != meta.ActionTerminate {
		if !equality.Semantic.DeepEqual(current.raw.Object["spec"], seen.raw.Object["spec"]) {
			return errSpecChanged(seen.ref)
		}
		// The generation may have moved under an equal spec, as an Application's does with each operation.
		request.Generation = current.raw.GetGeneration()
	}
	approver, err := p.whoAmI(ctx)
	if err != nil {
		return err
	}
	patch, err := ask.Sync(&request, approver)
	if err != nil {
		return err
	}
	requested, err := seen.patch(ctx, client, patch.Only("uid", string(seen.raw.GetUID())))
	if err != nil {
		return err
	}
	p.progress("%s: %s requested by %s", seen.ref, strings.ToLower(string(request.Action)), approver)

	w := &syncWatch{app: p.app, async: p.async, request: request, annotation: requested.raw.GetAnnotations()[meta.SyncRequestAnnotation], hooks: map[string]meta.Result{}}
	done, err := w.see(requested)
	if !done && err == nil {
		err = follow(ctx, client, requested, w.see)
	}
	switch {
	case errors.Is(err, errDeleted) && requested.raw.GetDeletionTimestamp() != nil:
		p.progress("%s: its deletion is complete", seen.ref)
		return nil
	case err == nil || ctx.Err() == nil:
		return err
	case w.sync == 0:
		return fmt.Errorf("%w before a controller answered for %s; the request stands", context.Cause(ctx), seen.ref)
	}
	return fmt.Errorf("%w while waiting for %s: %s\nthe sync carries on: `winch sync %s --terminate` ends it",
		context.Cause(ctx), seen.ref, plain.Line(w.state), seen.arguments())
}

func errSpecChanged(target ref) error {
	return fmt.Errorf("the spec of %s has changed meanwhile, so nothing was requested: look at the diff again", target)
}

func (a *app) whoAmI(ctx context.Context) (string, error) {
	config, err := a.restConfig()
	if err != nil {
		return "", err
	}
	client, err := authentication.NewForConfig(config)
	if err != nil {
		return "", err
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the cluster who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// syncWatch follows one request, and prints each step once.
type syncWatch struct {
	*app
	request    meta.SyncRequest
	annotation string
	async      bool
	// sync is 0 until the request is answered.
	sync  int64
	state string
	hooks map[string]meta.Result
}

func (w *syncWatch) see(o *object) (done bool, err error) {
	if answer := o.delivery.LastSyncRequest; answer != nil && answer.ID == w.request.ID && w.sync == 0 {
		if answer.Refusal != "" {
			return false, fmt.Errorf("%s refused the request: %s", o.ref, plain.Line(answer.Refusal))
		}
		if w.sync = answer.Sync; w.sync == 0 {
			w.progress("%s: the request was carried out", o.ref)
			return true, nil
		}
	}
	if w.sync == 0 {
		return false, w.unanswered(o)
	}

	at := slices.IndexFunc(o.delivery.Syncs, func(s meta.SyncRecord) bool { return s.ID == w.sync })
	if at < 0 {
		return false, fmt.Errorf("%s no longer lists sync %d", o.ref, w.sync)
	}
	// An Application's retry is a sync of its own.
	for ; at > 0 && o.delivery.Syncs[at-1].Retries > 0 && w.request.Action != meta.ActionTerminate; at-- {
		w.sync, w.hooks = o.delivery.Syncs[at-1].ID, map[string]meta.Result{}
	}
	sync := o.delivery.Syncs[at]
	// A HelmRelease tells of its progress in Ready.
	if ready := o.ready(); o.release != nil && sync.Result == meta.ResultRunning && ready.Status == metav1.ConditionUnknown {
		sync.Message = ready.Message
	}
	w.report(sync)
	switch {
	case sync.Result == meta.ResultRunning && o.suspended:
		return false, errSuspended(o.ref)
	case sync.Result == meta.ResultRunning && w.async:
		w.progress("%s: sync %d carries on", o.ref, sync.ID)
	case sync.Result == meta.ResultRunning:
		return false, nil
	case w.request.Action == meta.ActionTerminate:
		w.progress("%s: sync %d ended as %s", o.ref, sync.ID, sync.Result)
	case sync.Result == meta.ResultSucceeded:
		w.progress("%s: sync %d succeeded at revision %s", o.ref, sync.ID, sync.Artifact.Revision)
		w.reportPendingPrune(o)
	case at == 0 && awaitsRetry(o):
		w.step(fmt.Sprintf("sync %d failed, and will be tried again: %s", sync.ID, sync.Message))
		return w.async, nil
	default:
		return false, fmt.Errorf("%s: sync %d ended as %s: %s", o.ref, sync.ID, sync.Result, plain.Line(joinPresent(": ", sync.Reason, sync.Message)))
	}
	return true, nil
}

// awaitsRetry is true of an Application whose operation goes on although its last sync has ended.
func awaitsRetry(o *object) bool {
	return o.application != nil && isRunning(o.application.Status.OperationState)
}

func (w *syncWatch) unanswered(o *object) error {
	switch ready := o.ready(); {
	case o.raw.GetAnnotations()[meta.SyncRequestAnnotation] != w.annotation:
		return fmt.Errorf("another request replaced this one before it was answered: `winch history %s` shows what ran", o.arguments())
	case o.suspended && w.request.Generation != 0 && w.request.Generation != o.raw.GetGeneration():
		return fmt.Errorf("%s was suspended before it answered, and will refuse the request once it is resumed", o.ref)
	case o.suspended:
		return fmt.Errorf("%s was suspended before it answered; the request stands until it is resumed", o.ref)
	case ready.Status != metav1.ConditionTrue && ready.Reason != "" && ready.Reason != meta.AwaitingApprovalReason:
		w.step(o.String() + ": no answer yet: " + ready.Message)
	}
	return nil
}

// report prints the hooks that ended before the step that followed them, and those that began after it.
func (w *syncWatch) report(sync meta.SyncRecord) {
	hooks := func(running bool) {
		for _, hook := range sync.Hooks {
			key := string(hook.Phase) + "/" + hook.ID
			if w.hooks[key] != hook.Result && (hook.Result == meta.ResultRunning) == running {
				w.hooks[key] = hook.Result
				w.progress("sync %d: %s hook %s: %s", sync.ID, hook.Phase, readableID(hook.ID), joinPresent(": ", string(hook.Result), hook.Message))
			}
		}
	}
	hooks(false)
	if sync.Result == meta.ResultRunning {
		place := "started"
		if sync.Phase != "" {
			place = fmt.Sprintf("phase %s, wave %d", sync.Phase, sync.Wave)
		}
		w.step(fmt.Sprintf("sync %d: %s", sync.ID, joinPresent(": ", place, sync.Message)))
	}
	hooks(true)
}

func (w *syncWatch) step(state string) {
	if state != w.state {
		w.state = state
		w.progress("%s", state)
	}
}

func (w *syncWatch) reportPendingPrune(o *object) {
	if pending := o.condition(meta.PrunePendingCondition); pending != nil {
		w.progress("%s: not everything is pruned: %s", o.ref, pending.Message)
	}
}

func readableID(key string) string {
	ids, err := inventory.Parse(key)
	if err != nil {
		return key
	}
	return ids[0].String()
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
