package detail

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/view"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/redact"
)

const (
	mostCauses = 100
	withheld   = "(its message is withheld: it may hold secret values)"
)

// findings are the part of a view that may take long: more reads, and perhaps a render.
type findings struct {
	causes []*pb.Cause
	// quotes has each node's quote, masked.
	quotes   map[quotation]string
	warnings []string
}

type quotation struct {
	of   inspect.Ref
	text string
}

// explain asks for the veil only if there is something to quote.
func (t *tree) explain(ctx context.Context, veilOf func() *veil) *findings {
	found := &findings{quotes: map[quotation]string{}}
	secrets := sync.OnceValue(func() *redact.Values {
		v := veilOf()
		if v.unknown != nil {
			found.warnings = append(found.warnings, v.whyWithheld("What its objects report"))
			return nil
		}
		return v.hiddenIn(t.shown)
	})
	quote := func(message string) string {
		if secrets() == nil {
			return withheld
		}
		return diff.Scrub(secrets(), message)
	}
	for _, s := range t.shown {
		if s.quote != "" {
			found.quotes[quotation{s.ref, s.quote}] = quote(s.quote)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout+t.options.RenderTimeout)
	defer cancel()
	within, applied := t.within(quote)
	causes, err := inspect.WhyWithin(ctx, within)
	if err != nil {
		found.warnings = append(found.warnings, tidy("The causes of its trouble may be incomplete: "+err.Error()))
	}
	isReady := t.app.Ready != nil && t.app.Ready.Status == metav1.ConditionTrue
	for _, cause := range causes {
		// That the user may not look behind another object is no trouble of an application that is ready.
		if t.lent && isReady && cause.Reason == string(inspect.Forbidden) && slices.ContainsFunc(cause.Via, func(ref inspect.Ref) bool { return ref.IsWinch() && ref != t.app.Ref }) {
			continue
		}
		// The controller of an object that the application applied does not know which of its values are secret.
		if cause.Object.IsWinch() && cause.Severity != inspect.Unknown && (applied[cause.Object] || slices.ContainsFunc(cause.Via, func(ref inspect.Ref) bool { return applied[ref] })) {
			cause.Message = quote(cause.Message)
		}
		found.causes = append(found.causes, &pb.Cause{
			Object: view.Ref(cause.Object), Via: view.Refs(cause.Via), Severity: string(cause.Severity), Reason: cause.Reason,
			Message: tidy(cause.Message), Container: cause.Container,
		})
		if len(found.causes) == mostCauses {
			break
		}
	}
	return found
}

// within returns the tree for Why, and its members other than the application.
func (t *tree) within(quote func(string) string) (within inspect.View, applied map[inspect.Ref]bool) {
	within = inspect.View{
		Applier: t.app.Ref, Cluster: t.viewer.Cluster, Asker: t.viewer.Cluster, Judge: t.judge, Quote: quote, Known: map[inspect.Ref]inspect.Reading{},
	}
	applied = map[inspect.Ref]bool{}
	// Why does not look into another cluster.
	if !t.remote {
		within.Cluster = cmp.Or(t.target, t.viewer).Cluster
		for _, n := range t.members {
			within.Known[n.ref], applied[n.ref] = n.Reading, n.ref != t.app.Ref
		}
	}
	for _, n := range append(slices.Clone(t.sources), t.self) {
		within.Known[n.ref] = n.Reading
	}
	return within, applied
}
