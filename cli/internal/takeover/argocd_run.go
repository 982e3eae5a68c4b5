package takeover

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/cli/internal/install"
)

func (p *ArgoCDPlan) scaler() scaler {
	return scaler{kube: p.kube, tool: argoCD, fieldManager: p.FieldManager, progress: p.Progress}
}

// Run writes to no Application, so no finalizer can fire. Until a CRD is swapped, a failure starts Argo CD again.
func (p *ArgoCDPlan) Run(ctx context.Context) error {
	if !p.Begun {
		if err := p.stop(ctx); err != nil {
			return p.scaler().restart(ctx, p.workloads(), err)
		}
	}
	for _, step := range []func(context.Context) error{p.swap, p.start, p.compare, p.release} {
		if err := step(ctx); errors.Is(err, errHeld) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w\nworkloads keep running, but nothing may be syncing them: mend the cause, and run this command again", err)
		}
	}
	return nil
}

// stop ends what asks for syncs first, so that the application controller can finish those that have begun.
func (p *ArgoCDPlan) stop(ctx context.Context) error {
	if err := p.scaler().stop(ctx, p.requesters()); err != nil {
		return err
	}
	err := p.scaler().await(ctx, func() (string, error) {
		if err := p.readObjects(ctx); err != nil || p.stored.busy() == "" {
			return "", err
		}
		return "Argo CD to finish: " + p.stored.busy(), nil
	})
	if err != nil {
		return err
	}
	if err := p.scaler().stop(ctx, p.workloads()); err != nil {
		return err
	}
	// Only now are the objects at rest.
	if err := p.readObjects(ctx); err != nil {
		return err
	} else if busy := p.stored.busy(); busy != "" {
		return fmt.Errorf("%s, which began as Argo CD was stopped", busy)
	} else if err := p.stored.checkSurvival(); err != nil {
		return err
	}
	return writeBackup(p.Backup, p.crds, p.stored.objects)
}

// swap reads every object again afterwards. The API server drops an unknown field on a read, and from storage only on a write.
func (p *ArgoCDPlan) swap(ctx context.Context) error {
	before := p.stored.objects
	if err := p.installer().Apply(ctx, p.swapped); err != nil {
		return err
	}
	if err := errors.Join(p.readCRDs(ctx), p.readObjects(ctx)); err != nil || p.Begun {
		return err
	}
	was := map[string]*unstructured.Unstructured{}
	for _, object := range before {
		was[string(object.GetUID())+object.GetResourceVersion()] = object
	}
	for _, object := range p.stored.objects {
		if old := was[string(object.GetUID())+object.GetResourceVersion()]; old != nil && !reflect.DeepEqual(old.Object, object.Object) {
			return fmt.Errorf("%s reads differently under Winch's CRD, though it is stored as it was: compare it with its copy in %s", nameOf(object.GetKind(), object), p.Backup)
		}
	}
	return nil
}

func (p *ArgoCDPlan) start(ctx context.Context) error {
	if err := p.installer().Apply(ctx, p.added); err != nil {
		return err
	}
	return p.installer().Await(ctx, p.Install.Namespace, p.starts)
}

var errHeld = errors.New("nothing is synced by itself until the hold ends")

// compare waits for the held controller's word on every object.
func (p *ArgoCDPlan) compare(ctx context.Context) error {
	var found comparison
	err := p.scaler().await(ctx, func() (string, error) {
		err := p.readObjects(ctx)
		if found = p.stored.compare(p.Install); len(found.awaited) > 0 {
			return fmt.Sprintf("Winch to compare %d objects, such as %s", len(found.awaited), found.awaited[0]), err
		}
		return "", err
	})
	if err != nil {
		return err
	}
	for _, line := range found.changes {
		p.Progress("%s", line)
	}
	if len(found.changes) > 0 && !p.AcceptChanges {
		return fmt.Errorf("%w, because Winch would change something, or could not compare it\n"+
			"see `winch app diff NAME` and `winch why`; then mend the cause and run this command again, or add --accept-changes", errHeld)
	}
	return nil
}

func (p *ArgoCDPlan) release(ctx context.Context) error {
	if err := p.installer().Apply(ctx, []*unstructured.Unstructured{p.released}); err != nil {
		return err
	}
	return p.installer().Await(ctx, p.Install.Namespace, []string{install.ApplicationController})
}

// Leftovers names Argo CD's workloads, which stay for the way back.
func (p *ArgoCDPlan) Leftovers() string {
	var names []string
	for _, w := range slices.Concat(p.workloads(), p.running(install.ArgoRepositories)) {
		names = append(names, w.GetName())
	}
	return strings.Join(names, ", ")
}
