package generator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// Reconcile builds every output, then publishes them, and only then says so in status.
// Appliers take observedGeneration and observedSourcesDigest to mean that the outputs are current.
func (r *reconciler) Reconcile(ctx context.Context, p *pass) (lifecycle.Outcome, error) {
	g := p.Object
	changes, err := r.generate(ctx, p)
	switch {
	case errors.Is(err, source.ErrNotYet):
		return lifecycle.Outcome{Postponed: true, RequeueAfter: source.NotYetDelay}, nil
	case lifecycle.Superseded(err) || ctx.Err() != nil:
		return lifecycle.Outcome{}, err
	case err != nil:
		// A stall advances observedGeneration, and the outputs are not of that generation.
		if lifecycle.AsFailure(err).Stalled && g.Status.ObservedGeneration != g.Generation {
			g.Status.ObservedSourcesDigest = ""
		}
		if err := r.withdrawLost(ctx, g); err != nil {
			log.FromContext(ctx).Error(err, "Could not take a lost artifact out of status")
		}
		return lifecycle.Outcome{}, err
	}

	outcome := lifecycle.Outcome{Reason: meta.SucceededReason, Message: fmt.Sprintf("generated %d artifact(s)", len(g.Status.Inventory))}
	if ready := lifecycle.Ready(g); len(changes) > 0 {
		log.FromContext(ctx).Info("Published artifacts", "changes", text.List(changes, ", "))
		p.Event(events.Event{Severity: events.Info, Reason: meta.SucceededReason, Message: text.List(changes, "\n")})
	} else if ready != nil && ready.Status == metav1.ConditionFalse {
		p.Event(events.Event{Severity: events.Info, Reason: meta.SucceededReason, Message: outcome.Message})
	}
	if slices.ContainsFunc(g.Spec.Sources, func(ref generatorv1.SourceReference) bool { return !r.Watches(idOf(g, ref).Namespace) }) {
		outcome.RequeueAfter = r.Options.RequeueDependency
	}
	return outcome, nil
}

// generate returns a line for each output whose content changed, or that was deleted.
func (r *reconciler) generate(ctx context.Context, p *pass) (changes []string, err error) {
	g := p.Object
	spec, err := r.readSpec(g)
	if err != nil {
		return nil, err
	}
	inputs, sourcesDigest, err := r.readInputs(ctx, g)
	if err != nil {
		return nil, err
	}
	b, spool, err := r.obtain(ctx, p, spec, inputs, sourcesDigest)
	defer spool.Discard()
	if err != nil {
		return nil, err
	}
	if changes, err = r.publish(ctx, p, b.outputs, spool); err != nil {
		return nil, err
	}
	inventory := inventoryOf(g, b.outputs)
	deleted, err := r.deleteOutputs(ctx, g, missingFrom(inventory, g.Status.Inventory))
	if err != nil {
		return nil, err
	}
	g.Status.Inventory, g.Status.ObservedSourcesDigest = inventory, sourcesDigest
	return append(changes, deleted...), nil
}

// Finalize deletes the outputs. Their files are left to the sweep, since another generator may take a name at once.
func (r *reconciler) Finalize(ctx context.Context, p *pass) error {
	_, err := r.deleteOutputs(ctx, p.Object, p.Object.Status.Inventory)
	return err
}

// inventoryOf gives no digest for an artifact that is not stored yet.
func inventoryOf(g *generator, outputs []*output) []generatorv1.InventoryEntry {
	inventory := make([]generatorv1.InventoryEntry, len(outputs))
	for i, o := range outputs {
		inventory[i] = generatorv1.InventoryEntry{Name: o.name, Namespace: g.Namespace, Filename: o.file}
		if o.record != nil {
			inventory[i].Digest = o.record.Artifact.Digest
		}
	}
	return inventory
}

// missingFrom returns the entries whose names the inventory lacks.
func missingFrom(inventory, entries []generatorv1.InventoryEntry) []generatorv1.InventoryEntry {
	listed := map[string]bool{}
	for _, entry := range inventory {
		listed[entry.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry generatorv1.InventoryEntry) bool { return listed[entry.Name] })
}
