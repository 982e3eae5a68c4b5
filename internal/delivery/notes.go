package delivery

import (
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
)

// SetNotes writes the conditions that say what is pending, with an event for what is news.
func SetNotes[T lifecycle.Object](p *lifecycle.Pass[T], outcome Outcome) {
	for conditionType, note := range map[string]Note{meta.SyncPendingCondition: outcome.SyncPending, meta.PrunePendingCondition: outcome.PrunePending} {
		if note.Reason == "" {
			p.RemoveCondition(conditionType)
			continue
		}
		switch before := apimeta.FindStatusCondition(p.Object.CommonStatus().Conditions, conditionType); {
		case before != nil && before.Message == note.Message:
		case conditionType == meta.SyncPendingCondition:
			p.Event(events.Event{Severity: events.Info, Reason: note.Reason, Message: note.Message, Advisory: true})
		case outcome.PruneBlocked:
			// Other prunes are pending for a moment, which is not news.
			p.Event(events.Event{Severity: events.Info, Reason: kustomizev1.PruneBlockedReason, Message: note.Message})
		}
		p.SetCondition(conditionType, metav1.ConditionTrue, note.Reason, note.Message)
	}
}
