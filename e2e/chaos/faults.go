package main

import (
	"context"
	"errors"
	"syscall"
	"time"
)

// A fault breaks something while work goes on, and mends it. It does not wait for Winch to recover.
type fault struct {
	name   string
	inject func(*world, context.Context) error
	// costly ones restart the API server, which takes as long as several others.
	costly bool
}

const sourceController = "source-controller"

var applierControllers = []string{"kustomize-controller", "helm-controller", "application-controller"}

var faults = []fault{
	kill(sourceController), kill("kustomize-controller"), kill("helm-controller"), kill("application-controller"), kill("notification-controller"),
	{name: "restart the API server", inject: (*world).restartAPIServer, costly: true},
	{name: "compact etcd", inject: (*world).compact},
	{name: "compact etcd past the watches", inject: (*world).compactPastWatches, costly: true},
	{name: "stall Git", inject: func(w *world, ctx context.Context) error { return w.stall(ctx, &w.gitGate) }},
	{name: "stall the registry", inject: (*world).stallRegistry},
	{name: "fill the artifact disk", inject: (*world).fillDisk},
	{name: "wipe the artifact disk", inject: (*world).wipeDisk},
}

// pause chooses the point of the work at which a fault begins or ends.
func (w *world) pause(ctx context.Context) error {
	return sleep(ctx, time.Duration(w.fleet.random.IntN(800))*time.Millisecond)
}

func kill(name string) fault {
	return fault{name: "kill " + name, inject: func(w *world, ctx context.Context) error {
		if name == "helm-controller" {
			w.journal.note("next commit: %s", w.fleet.upgradeChart()) // Every release is then at work.
		}
		if err := sequence(ctx, w.work, w.pause); err != nil {
			return err
		}
		// The restart must not cover for a crash.
		if err := w.alive(); err != nil {
			return err
		}
		w.Controller(name).Kill()
		if err := w.perhapsWork(ctx); err != nil {
			return err
		}
		return w.Restart(ctx, name)
	}}
}

func (w *world) restartAPIServer(ctx context.Context) error {
	if err := sequence(ctx, w.work, w.pause); err != nil {
		return err
	}
	w.KillAPIServer()
	if err := w.push(ctx, w.fleet.change()); err != nil {
		return err
	}
	return sequence(ctx, w.RestartAPIServer, w.announce, w.editByHand)
}

func (w *world) compact(ctx context.Context) error {
	return sequence(ctx, w.work, w.pause, w.CompactEtcd, w.editByHand)
}

// compactPastWatches leaves the appliers with watches that cannot resume, and changes that they never
// heard of. A compaction alone does not: the API server's cache hides it from a watch that keeps up.
func (w *world) compactPastWatches(ctx context.Context) error {
	if err := sequence(ctx, w.work, w.pause); err != nil {
		return err
	}
	err := w.signalAppliers(syscall.SIGSTOP)
	if err == nil {
		err = sequence(ctx, w.RestartAPIServer, w.work, w.editByHand, w.editByHand, w.CompactEtcd)
	}
	return errors.Join(err, w.signalAppliers(syscall.SIGCONT))
}

func (w *world) signalAppliers(signal syscall.Signal) error {
	var errs []error
	for _, name := range applierControllers {
		// The id of one that has ended may be another's by now.
		err := w.Controller(name).Err()
		if err == nil {
			err = syscall.Kill(w.Controller(name).PID(), signal)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (w *world) stallRegistry(ctx context.Context) error {
	w.journal.note("next commit: %s", w.fleet.upgradeChart())
	return w.stall(ctx, &w.registryGate)
}

// stall goes on until the gate has caught a request.
func (w *world) stall(ctx context.Context, g *gate) error {
	s := g.shut(w.fleet.random.IntN(2) == 0)
	defer g.open()
	caught := func(ctx context.Context) error {
		return w.until(ctx, func() error {
			if s.held.Load() == 0 {
				return errors.Join(w.alive(), errors.New("no request came to the stalled server"))
			}
			return nil
		})
	}
	return sequence(ctx, w.work, caught, w.perhapsWork, w.pause)
}
