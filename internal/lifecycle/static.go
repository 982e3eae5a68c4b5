package lifecycle

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/winchcd/winch/apis/meta"
)

// static is a kind whose spec can make an object mere data, with no passes, status or finalizer.
type static interface {
	IsStatic() bool
	ClearStatus()
}

func isStatic(object Object) bool {
	s, may := object.(static)
	return may && s.IsStatic()
}

// retire removes what passes left of an object that is now static.
func (c *Controller[T]) retire(ctx context.Context, writer *statusWriter[T], m *memory) error {
	m.refs.Close()
	deleteMetrics(c.kind, client.ObjectKeyFromObject(writer.saved))
	pass := c.newPass(writer, m)
	// The default status must go too: kstatus would wait for its observedGeneration.
	cleared := clone(writer.saved)
	any(cleared).(static).ClearStatus() //nolint:forcetypeassert // The caller asked isStatic.
	if err := writer.save(ctx, cleared); err != nil || !controllerutil.ContainsFinalizer(cleared, meta.Finalizer) {
		return err
	}
	if _, err := c.handle(ctx, pass, true); err != nil {
		return err
	}
	announceEnd(pass, m, meta.SucceededReason, c.kind+" needs no more reconciling")
	return c.release(ctx, writer)
}
