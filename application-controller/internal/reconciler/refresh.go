package reconciler

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

// longestRefresh bounds how long a look at the sources keeps an Application from its other work.
const longestRefresh = time.Minute

// refresh is a look at the sources that someone asked for. The zero value is none.
type refresh struct {
	// cause tells one request from the next.
	cause string
	since time.Time
	over  bool
	// timedOut means that the sources may be as they were before the request.
	timedOut bool
}

// refreshCause is "" if nobody asks. A person's operation asks too, since it often follows a push.
func (h *host) refreshCause() string {
	var requested, operation string
	if h.pass.Requested {
		requested = h.app.Annotations[meta.RequestedAtAnnotation]
	}
	if h.operationIsWaiting() && !h.app.Operation.InitiatedBy.Automated {
		operation = digestOf(h.app.Operation)
	}
	if annotation := h.app.Annotations[argov1.RefreshAnnotation]; annotation+requested+operation != "" {
		return fmt.Sprintf("%q %q %q", annotation, requested, operation)
	}
	return ""
}

// awaitRefresh returns how long at most to wait for the sources to have looked upstream. Each wakes the Application when it has.
func (h *host) awaitRefresh(ctx context.Context) time.Duration {
	state, cause := &h.state.refresh, h.refreshCause()
	if cause != state.cause {
		*state = refresh{cause: cause, since: time.Now()}
	}
	if cause == "" || state.over {
		return 0
	}
	waiting := false
	for _, source := range h.read {
		done, err := h.sources.Refresh(ctx, source, state.since)
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not refresh a source", "source", source)
		}
		waiting = waiting || !done
	}
	left := longestRefresh - time.Since(state.since)
	if state.over, state.timedOut = !waiting || left <= 0, waiting && left <= 0; state.over {
		return 0
	}
	return min(left, time.Second)
}

// answerRefresh removes the annotation, once the status that answers it is stored.
func (h *host) answerRefresh() {
	_, annotated := h.app.Annotations[argov1.RefreshAnnotation]
	if annotated {
		h.pass.Afterwards(func(a *app) { delete(a.Annotations, argov1.RefreshAnnotation) })
		// The same annotation may be back before the next pass.
		h.state.refresh = refresh{}
	}
	if annotated || h.pass.Requested {
		h.app.Status.ReconciledAt = new(metav1.Now().Rfc3339Copy())
	}
}
