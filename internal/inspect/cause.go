package inspect

import (
	"cmp"
	"slices"
)

// Reasons of a Cause that no controller has a word for. The others are a Gap, or
// the reason of a condition, an event or a container's state.
const (
	ReasonSuspended       = "Suspended"
	ReasonNotReconciled   = "NotReconciled"
	ReasonControllerDown  = "ControllerDown"
	ReasonDependencyCycle = "DependencyCycle"
	ReasonFinalizer       = "Finalizer"
	ReasonOutOfSync       = "OutOfSync"
	ReasonSyncUnknown     = "SyncUnknown"
	ReasonUnhealthy       = "Unhealthy"
	ReasonPaused          = "Paused"
	ReasonClaimUnbound    = "ClaimUnbound"
	ReasonTestFailed      = "AlertTestFailed"
	ReasonMarker          = "MarkerProblem"
	ReasonRolloutHalted   = "RolloutHalted"
	ReasonArgoCD          = "ReportedByArgoCD"
)

// Severity orders causes.
type Severity string

// The values of Severity.
const (
	// Failing needs a repair.
	Failing Severity = "Failing"
	// Held waits for a person or a time.
	Held Severity = "Held"
	// Waiting may pass by itself.
	Waiting Severity = "Waiting"
	// Untidy stops nothing, as with drift.
	Untidy Severity = "Untidy"
	// Unknown is something that could not be read, and so cannot be called healthy.
	Unknown Severity = "Unknown"
)

var severities = []Severity{Failing, Held, Waiting, Untidy, Unknown}

// Cause is one thing that is wrong, with nothing further behind it that can be found.
type Cause struct {
	// Object is where it is, and Via leads there from the object that was asked about.
	Object   Ref      `json:"object"`
	Via      []Ref    `json:"via,omitempty"`
	Severity Severity `json:"severity"`
	Reason   string   `json:"reason"`
	// Message follows the object's name and a colon.
	Message   string `json:"message"`
	Container string `json:"container,omitempty"`
}

// causes has the most telling one first.
type causes []Cause

func because(at Ref, severity Severity, reason, message string) causes {
	return causes{{Object: at, Severity: severity, Reason: reason, Message: HideCredentials(message)}}
}

func becauseOfGap(at Ref, err error) causes {
	severity := Unknown
	if GapOf(err) == Missing {
		severity = Failing
	}
	return because(at, severity, string(GapOf(err)), "it "+describeGap(err))
}

// becauseUnlisted says that something which belongs to an object could not be read.
func becauseUnlisted(at Ref, what string, err error) causes {
	reason := Unreadable
	if GapOf(err) == Forbidden {
		reason = Forbidden
	}
	return because(at, Unknown, string(reason), "its "+what+" cannot be read: "+err.Error())
}

func (c causes) via(ref Ref) causes {
	longer := slices.Clone(c)
	for i := range longer {
		longer[i].Via = append([]Ref{ref}, longer[i].Via...)
	}
	return longer
}

// explains reports whether there is a cause that can keep something else from being ready.
func (c causes) explains() bool {
	return slices.ContainsFunc(c, func(cause Cause) bool { return cause.Severity != Untidy && cause.Severity != Unknown })
}

// inOrder joins lists without repeats, and puts what is unknown last.
func inOrder(lists ...causes) causes {
	type identity struct {
		at              Ref
		reason, message string
	}
	var known, unknown causes
	seen := map[identity]bool{}
	for _, cause := range slices.Concat(lists...) {
		id := identity{cause.Object, cause.Reason, cause.Message}
		switch {
		case seen[id]:
		case cause.Severity == Unknown:
			unknown = append(unknown, cause)
		default:
			known = append(known, cause)
		}
		seen[id] = true
	}
	return append(known, unknown...)
}

// worstFirst joins lists by the severity of each one's first cause.
func worstFirst(lists ...causes) causes {
	lists = slices.DeleteFunc(slices.Clone(lists), func(c causes) bool { return len(c) == 0 })
	slices.SortStableFunc(lists, func(a, b causes) int {
		return cmp.Compare(slices.Index(severities, a[0].Severity), slices.Index(severities, b[0].Severity))
	})
	return inOrder(lists...)
}

// orElse puts an object's own account first, unless something behind it explains more.
func (c causes) orElse(own causes) causes {
	if c.explains() {
		return c
	}
	return inOrder(own, c)
}
