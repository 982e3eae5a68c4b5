package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/winchcd/winch/internal/process"
)

// sequence runs steps up to the first that fails.
func sequence(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// errProgress has until ask again, with new patience.
var errProgress = errors.New("nearer than before")

// until repeats check until it passes, finds a violation, or has failed for minutes.
func (w *world) until(ctx context.Context, check func() error) error {
	for since := time.Now(); ; {
		start := time.Now()
		err := check()
		switch {
		case err == nil, errors.Is(err, errViolation):
			return err
		case errors.Is(err, errProgress):
			since = start
		case time.Since(since) > process.Patience:
			return fmt.Errorf("after %s: %w", process.Patience, err)
		}
		// A costly check must leave the machine to the controllers.
		if err := sleep(ctx, max(300*time.Millisecond, 3*time.Since(start))); err != nil {
			return err
		}
	}
}

// alive fails if a process has ended. No fault may be holding one down.
func (w *world) alive() error {
	if err := w.Err(); err != nil {
		return errors.Join(w.searchLogs(), fmt.Errorf("%w: %w", errViolation, err))
	}
	return nil
}

// observe takes a snapshot, and makes the checks that must hold at every moment.
func (w *world) observe(ctx context.Context) (*snapshot, error) {
	if err := w.alive(); err != nil {
		return nil, err
	}
	got, err := takeSnapshot(ctx, w.Client, w.commit)
	if err != nil {
		return nil, err
	}
	errs := []error{w.identities.check(w.fleet.expect(), got)}
	for id, live := range got.objects {
		errs = append(errs, w.fleet.planted.search(id, live.text))
	}
	return got, errors.Join(errs...)
}

func (w *world) glance(ctx context.Context) error {
	return w.until(ctx, func() error {
		_, err := w.observe(ctx)
		return err
	})
}

// settle waits until the cluster equals Git, and then makes every other check. It prompts no controller.
func (w *world) settle(ctx context.Context) error {
	fewest := math.MaxInt
	err := w.until(ctx, func() error {
		got, err := w.observe(ctx)
		if err != nil {
			return err
		}
		switch found := unsettled(w.fleet.expect(), got); {
		case len(found) == 0:
			return nil
		case len(found) < fewest:
			fewest = len(found)
			return errProgress
		default:
			return fmt.Errorf("the cluster differs from Git in %d ways:\n  %s", len(found), strings.Join(found[:min(len(found), 30)], "\n  "))
		}
	})
	if err != nil {
		return err
	}
	return w.until(ctx, func() error { return errors.Join(w.searchLogs(), w.searchReports(ctx)) })
}

// searchLogs looks at the alerts too.
func (w *world) searchLogs() error {
	var errs []error
	for _, name := range w.Names() {
		where := "the log of " + name
		fresh := w.unsearched(where, w.Controller(name).Logs())
		errs = append(errs, w.fleet.planted.search(where, fresh), crashes(where, fresh))
	}
	return errors.Join(append(errs, w.fleet.planted.search("an alert", w.unsearched("alerts", w.alerts.text())))...)
}

// unsearched returns what has been added to a text since the last call with its name.
func (w *world) unsearched(name, text string) string {
	fresh := text[min(len(text), w.searched[name]):]
	w.searched[name] = strings.LastIndexByte(text, '\n') + 1 // The last line may be half written.
	return fresh
}

// searchReports looks for secrets in events, and the objects of Winch's that a snapshot leaves out.
func (w *world) searchReports(ctx context.Context) error {
	// There come to be thousands, which are far cheaper as protobuf.
	var events corev1.EventList
	errs := []error{w.Client.List(ctx, &events)}
	for i := range events.Items {
		text, err := events.Items[i].Marshal()
		errs = append(errs, err, w.fleet.planted.search(key("Event", events.Items[i].Name), string(text)))
	}
	for _, kind := range []string{"GitRepository", "OCIRepository"} {
		items, err := list(ctx, w.Client, "source.toolkit.fluxcd.io/v1", kind)
		errs = append(errs, err)
		for i := range items {
			text, err := items[i].MarshalJSON()
			errs = append(errs, err, w.fleet.planted.search(key(kind, items[i].GetName()), string(text)))
		}
	}
	return errors.Join(errs...)
}
