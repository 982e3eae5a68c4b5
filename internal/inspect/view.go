package inspect

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
)

// View is what one applier sees, for an asker whose own rights may differ.
type View struct {
	Applier Ref
	// Cluster reads the applier's objects, and what those own. Asker reads everything else, a nested applier's objects included.
	Cluster, Asker *cluster.Cluster
	// Known has been read already, and is the asker's to see. It must hold the applier.
	Known map[Ref]Reading
	Judge *health.Judge
	// Quote masks what Kubernetes says of the applier's objects.
	Quote func(message string) string
}

// Reading is an object, or why it could not be read.
type Reading struct {
	Object *unstructured.Unstructured
	Err    error
}

type viewing struct {
	View
	own, asker *Inspector
}

// WhyWithin is Why for the applier of a view.
func WhyWithin(ctx context.Context, view View) (_ []Cause, err error) {
	v := &viewing{View: view}
	if v.own, err = newInspector(view.Cluster); err != nil {
		return nil, err
	}
	if v.asker, err = newInspector(view.Asker); err != nil {
		return nil, err
	}
	for ref, reading := range view.Known {
		known := outcome{err: reading.Err}
		if known.err == nil {
			known.object, known.err = parse(reading.Object)
		}
		v.own.objects[ref], v.asker.objects[ref] = known, known
	}
	w := &walk{Inspector: v.asker, explained: map[Ref]causes{}, view: v}
	return w.explain(ctx, view.Applier, false), context.Cause(ctx)
}

// among has the walk read with the rights that go with an applier's objects, until the result is called.
func (w *walk) among(applier Ref) (restore func()) {
	before := w.Inspector
	if w.view != nil {
		if w.Inspector = w.view.asker; applier == w.view.Applier {
			w.Inspector = w.view.own
		}
	}
	return func() { w.Inspector = before }
}

func (w *walk) judgeOf(ctx context.Context, o *object) *health.Judge {
	if w.view != nil && o.Ref == w.view.Applier {
		return w.view.Judge
	}
	return w.Inspector.judgeOf(ctx, o)
}

// quoterFor quotes nothing of another applier's objects within a view: only a render would tell what that one decrypts.
func (w *walk) quoterFor(ctx context.Context, o *object) quoter {
	if w.view == nil {
		return w.Inspector.quoterFor(ctx, o)
	}
	return func(message string) string {
		switch {
		case message == "":
			return ""
		case o.Ref == w.view.Applier:
			return w.view.Quote(message)
		}
		return fmt.Sprintf("(open %s for the message)", o.Ref)
	}
}

// quoteLoose is for an object that was not reached through an applier. Within a view, it may be one of the applier's all the same.
func (w *walk) quoteLoose(message string) string {
	if w.view == nil || message == "" {
		return message
	}
	return w.view.Quote(message)
}
