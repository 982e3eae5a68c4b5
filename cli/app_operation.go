package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/inventory"
)

// requestInfo names the entry of operation.info by which a command knows its own operation in status.
const requestInfo = "winch.dev/request"

// syncRevisions syncs an Application to revisions that the controller has yet to fetch, so that there is no diff to pin the sync to.
func (p *approval) syncRevisions(ctx context.Context, o *object, question string, revisions []string) error {
	spec := &o.application.Spec
	if len(revisions) != len(spec.AllSources()) {
		return fmt.Errorf("%s has %d sources, and %d revisions were given: give one for each, in order", o.ref, len(spec.AllSources()), len(revisions))
	}
	sync := &argov1.SyncOperation{Revisions: revisions, Prune: p.prune, DryRun: p.dryRun}
	if len(spec.Sources) == 0 {
		sync.Revision, sync.Revisions = revisions[0], nil
	}
	if !p.dryRun {
		p.progress("warning: no diff can be shown of a revision that the controller has not fetched: --dry-run has it list the objects")
		if p.prune {
			p.progress("warning: --prune deletes every object that the render lacks")
		}
		if err := p.ask(ctx, question); err != nil {
			return err
		}
	}
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	return p.operate(ctx, o, sync)
}

func (p *approval) operate(ctx context.Context, seen *object, sync *argov1.SyncOperation) error {
	client, err := p.client()
	if err != nil {
		return err
	}
	user, err := p.whoAmI(ctx)
	if err != nil {
		return err
	}
	mark := argov1.Info{Name: requestInfo, Value: strings.ToLower(rand.Text())}
	requested, err := writeOperation(ctx, client, seen, argov1.Operation{Sync: sync, InitiatedBy: argov1.Initiator{Username: user}, Info: []argov1.Info{mark}})
	if err != nil {
		return err
	}
	p.progress("%s: operation requested by %s", seen.ref, user)

	var state *argov1.OperationState
	last := "no controller has answered"
	err = follow(ctx, client, requested, func(o *object) (bool, error) {
		stands := o.application.Operation != nil && slices.Contains(o.application.Operation.Info, mark)
		switch reported := o.application.Status.OperationState; {
		case reported != nil && slices.Contains(reported.Operation.Info, mark):
			state = reported
		case state != nil && !isRunning(state):
		case !stands:
			return false, fmt.Errorf("the operation was removed or replaced, and its outcome is not known: `winch history %s` shows what ran", o.arguments())
		case o.suspended:
			return false, fmt.Errorf("%s was suspended before it answered; the operation stands until it is resumed", o.ref)
		default:
			return false, nil
		}
		running := isRunning(state)
		if now := joinPresent(": ", string(state.Phase), state.Message); running && now != last {
			last = now
			p.progress("%s: %s", o.ref, now)
		}
		// The next operation cannot be asked for until the controller has removed this one.
		return running && p.async && !p.dryRun || !running && !stands, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w while waiting for %s: %s\nthe operation stands: `winch sync %s --terminate` ends it",
			context.Cause(ctx), seen.ref, plain.Line(last), seen.arguments())
	} else if err != nil {
		return err
	}
	return p.reportOperation(seen.ref, state)
}

func isRunning(state *argov1.OperationState) bool {
	return state != nil && (state.Phase == argov1.OperationRunning || state.Phase == argov1.OperationTerminating)
}

// writeOperation is locked to what it has just read, since a merge patch would blend two operations into one that nobody asked for.
func writeOperation(ctx context.Context, client dynamic.Interface, seen *object, operation argov1.Operation) (requested *object, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := getActive(ctx, client, seen.ref)
		switch {
		case err != nil:
			return err
		case current.raw.GetUID() != seen.raw.GetUID() || !equality.Semantic.DeepEqual(current.application.Spec, seen.application.Spec):
			return errSpecChanged(seen.ref)
		case current.application.Operation != nil:
			return fmt.Errorf("%s has an operation already: `winch app wait %s/%s --operation` waits for it", seen.ref, seen.namespace, seen.name)
		}
		requested, err = seen.patch(ctx, client, fields{"metadata": fields{"resourceVersion": current.raw.GetResourceVersion()}, "operation": operation})
		return err
	})
	return requested, err
}

func (p *approval) reportOperation(target ref, state *argov1.OperationState) error {
	result := cmp.Or(state.SyncResult, &argov1.SyncResult{})
	if p.dryRun {
		var rows [][]string
		for _, r := range result.Resources {
			rows = append(rows, []string{inventory.IDOfResource(r.Resource).String(), cmp.Or(r.Status, r.HookType), r.Message})
		}
		if err := (&growingTable{out: p.stdout, header: []string{"OBJECT", "RESULT", "MESSAGE"}}).print(rows...); err != nil {
			return err
		}
	}
	switch {
	case isRunning(state):
		p.progress("%s: the sync carries on", target)
	case state.Phase == argov1.OperationSucceeded:
		what := "the sync"
		if p.dryRun {
			what = "the dry run"
		}
		p.progress("%s: %s", target, joinPresent(" at revision ", what+" succeeded", revisionsText(result.Revision, result.Revisions)))
	default:
		return fmt.Errorf("%s: the operation ended as %s: %s", target, state.Phase, plain.Line(state.Message))
	}
	return nil
}
