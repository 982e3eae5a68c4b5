package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// faultsPerRound follow each other with no time to recover.
const faultsPerRound = 10

func (w *world) rounds(ctx context.Context, count int) error {
	dealer := dealer{random: w.fleet.random}
	for done := 0; done < count; done += faultsPerRound {
		w.journal.begin(fmt.Sprint("round ", done/faultsPerRound+1))
		if err := w.provokeLeaks(ctx); err != nil {
			return err
		}
		for range min(faultsPerRound, count-done) {
			next := dealer.deal()
			w.journal.fault(next.name)
			if err := next.inject(w, ctx); err != nil {
				return fmt.Errorf("%s: %w", next.name, err)
			}
			if err := w.glance(ctx); err != nil {
				return err
			}
		}
		if err := w.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// provokeLeaks has three appliers fail with errors that would quote a secret, and waits until those
// have been told. It opens a round, since at the end its commit would cover for work that a fault lost.
func (w *world) provokeLeaks(ctx context.Context) error {
	poisoned, earlier := w.fleet.poison(), len(w.alerts.text())
	if err := w.publish(ctx, "Have errors quote secrets"); err != nil {
		return err
	}
	return w.until(ctx, func() error {
		got, err := w.observe(ctx)
		if err != nil {
			return err
		}
		for _, a := range poisoned {
			if says := got.objects[key(a.kind, a.name)].trouble; !strings.Contains(says, poisonWord) {
				return fmt.Errorf("%s does not report its poison: it says %q", a.name, says)
			}
		}
		if !strings.Contains(w.alerts.text()[earlier:], poisonWord) {
			return errors.New("no alert has told of the poison")
		}
		return nil
	})
}

// finish empties Git, which shows up an object that no inventory lists, and reads the controllers' last words.
func (w *world) finish(ctx context.Context) error {
	w.journal.begin("the removal of the fleet")
	w.fleet.appliers, w.fleet.objects = nil, nil
	if err := w.publish(ctx, "Remove the fleet"); err != nil {
		return err
	}
	if err := w.settle(ctx); err != nil {
		return err
	}
	var errs []error
	for _, controller := range slices.Backward(w.Controllers) {
		errs = append(errs, controller.Stop(time.Minute))
	}
	return errors.Join(w.searchLogs(), errors.Join(errs...))
}

// work is the stream that faults interrupt: a commit, and an edit by hand.
func (w *world) work(ctx context.Context) error {
	if err := w.publish(ctx, w.fleet.change()); err != nil {
		return err
	}
	return w.editByHand(ctx)
}

// perhapsWork goes on during one fault in four. In the rest, no new commit covers for work that the fault cut short.
func (w *world) perhapsWork(ctx context.Context) error {
	if w.fleet.random.IntN(4) > 0 {
		return nil
	}
	return w.work(ctx)
}

func (w *world) editByHand(ctx context.Context) error {
	o, remove := pick(w.fleet.random, w.fleet.objects), w.fleet.random.IntN(3) == 0
	target := &unstructured.Unstructured{}
	target.SetAPIVersion(shapes[o.kind].apiVersion)
	target.SetKind(o.kind)
	target.SetNamespace(namespace)
	target.SetName(o.name)
	// It is base64 for a Secret's sake, and as good a text as any for the rest.
	patch := fmt.Sprintf(`{"value":%q}`, base64.StdEncoding.EncodeToString([]byte("by hand")))
	for _, field := range slices.Backward(shapes[o.kind].content) {
		patch = fmt.Sprintf(`{%q:%s}`, field, patch)
	}
	return w.until(ctx, func() (err error) {
		verb := "edit"
		if remove {
			verb, err = "delete", w.Client.Delete(ctx, target)
		} else {
			err = w.Client.Patch(ctx, target, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("kubectl-edit"))
		}
		if apierrors.IsNotFound(err) {
			return nil // It has yet to be applied, or put back.
		}
		if err != nil {
			return err
		}
		if remove {
			delete(w.identities, key(o.kind, o.name))
		}
		w.journal.edits++
		w.journal.note("by hand: %s %s", verb, o.name)
		return nil
	})
}
