package apply

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// Difference says how one object differs from what is wanted.
type Difference struct {
	ID   inventory.ID
	Kind meta.DifferenceKind
	// Fields are JSON Pointers.
	Fields []string
	// Manager made the edit, if the server knows. Time is when, or else when it was seen.
	Manager string
	Time    time.Time
	Healed  bool
	// HeldBy is the other applier whose labels the object carries.
	HeldBy types.NamespacedName
	// Message says why the object is left as it is.
	Message string
	// Err is why a preview could not tell, or why the server would refuse the write.
	Err error

	// Live and Merged are the object now and afterwards, or nil for none. Only a detailed preview sets them.
	Live, Merged *unstructured.Unstructured
}

func sharedWith(id inventory.ID, owner types.NamespacedName) *Difference {
	return &Difference{ID: id, Kind: meta.DifferenceShared, HeldBy: owner, Message: fmt.Sprintf("'%s' applies it too, and has it now", owner)}
}

// describe says what a validated step would change, and leaves the outcome in
// s.result. It returns nil if only the managers of fields would change.
func (a *Applier) describe(ctx context.Context, s *step, drift bool) *Difference {
	d := &Difference{ID: s.ID, Kind: meta.DifferenceCreate}
	if s.live != nil {
		changed := a.changedFields(ctx, s)
		if len(changed) == 0 {
			return nil
		}
		d.Kind = meta.DifferenceUpdate
		for _, field := range changed {
			d.Fields = append(d.Fields, field.String())
		}
		d.Manager, d.Time = a.Policy.Editor(s.live, changed)
	}
	if !drift {
		return d
	}
	if d.Kind = meta.DifferenceEdited; s.live == nil {
		d.Kind = meta.DifferenceDeleted
	}
	if d.Time.IsZero() {
		d.Time = time.Now()
	}
	return d
}

func (a *Applier) changedFields(ctx context.Context, s *step) []plan.Pointer {
	if s.policy.Application != nil {
		return s.changed
	}
	if s.takeover != nil && !s.recreate && !s.merged {
		s.result = s.policy.AfterTakeover(s.desired, s.result)
		// Some of what was removed may be defaults, which only the server can put back.
		if defaulted, err := a.tryReplacing(ctx, s, s.result); err == nil {
			s.result = defaulted
		}
	}
	return plan.ChangedFields(plan.Without(s.live, s.ignored), plan.Without(s.result, s.ignored))
}
