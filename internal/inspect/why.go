package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/health"
)

// Answer says what is wrong with an object.
type Answer struct {
	Object Ref `json:"object"`
	// Well is true if there is no cause. Summary then says how things stand.
	Well    bool   `json:"well"`
	Summary string `json:"summary,omitempty"`
	// Causes begins with the one that keeps the object from being ready, or else the worst.
	Causes []Cause `json:"causes,omitempty"`
}

// Why follows an object's inputs, dependencies and objects to the causes of its trouble.
func (in *Inspector) Why(ctx context.Context, ref Ref) (*Answer, error) {
	o, err := in.subject(ctx, ref)
	if err != nil {
		return nil, err
	}
	w := &walk{Inspector: in, explained: map[Ref]causes{}}
	answer := &Answer{Object: o.Ref, Causes: w.explain(ctx, o.Ref, false)}
	if answer.Well = len(answer.Causes) == 0; answer.Well {
		answer.Summary = summaryOf(o)
	}
	return answer, context.Cause(ctx)
}

func summaryOf(o *object) string {
	switch summary := o.delivery.Health; {
	case !o.IsWinch():
		return ""
	case o.isArgoCDs():
		return summaryOfArgoCDs(o)
	case o.static():
		return "it has no status of its own, and nothing is known to be wrong"
	case summary != nil && summary.Status == meta.HealthSuspended:
		return HideCredentials(o.ready().Message + "; " + summary.Message)
	}
	return HideCredentials(o.ready().Message)
}

// walk explains each object once.
type walk struct {
	*Inspector
	explained map[Ref]causes
	trail     []step
	// view is nil unless the walk is of WhyWithin.
	view *viewing
}

// step is an object that is being explained. It is awaited if the one before it cannot be ready without it.
type step struct {
	Ref
	awaited bool
}

func (w *walk) explain(ctx context.Context, ref Ref, awaited bool) causes {
	if i := slices.IndexFunc(w.trail, func(s step) bool { return s.Ref == ref }); i >= 0 {
		return w.cycleFrom(i, awaited)
	}
	if found, known := w.explained[ref]; known {
		return found
	}
	defer w.among(Ref{})()
	o, err := w.get(ctx, ref)
	if err != nil {
		return becauseOfGap(ref, err)
	}
	if !o.IsWinch() {
		return w.ofApplied(ctx, o, &health.Judge{}, w.quoteLoose)
	}
	w.trail = append(w.trail, step{ref, awaited})
	found := w.ofWinch(ctx, o)
	w.trail, w.explained[ref] = w.trail[:len(w.trail)-1], found
	return found
}

// follow explains an object on behalf of another.
func (w *walk) follow(ctx context.Context, from *object, to Ref, awaited bool) causes {
	return w.explain(ctx, to, awaited).via(from.Ref)
}

// cycleFrom has a cause only if each member waits for the next. A root that applies its own source is no fault.
func (w *walk) cycleFrom(start int, awaited bool) causes {
	members := append(slices.Clone(w.trail[start:]), step{w.trail[start].Ref, awaited})
	names := []string{members[0].String()}
	for _, member := range members[1:] {
		if !member.awaited {
			return nil
		}
		names = append(names, member.String())
	}
	return because(members[0].Ref, Failing, ReasonDependencyCycle, "each of these waits for the next: "+strings.Join(names, " -> "))
}

func (w *walk) ofWinch(ctx context.Context, o *object) causes {
	ready := o.ready()
	switch {
	case o.deleting():
		return w.ofDeletion(ctx, o)
	case o.suspended():
		message := "it is suspended"
		if ready != nil && ready.Status == metav1.ConditionFalse {
			message += ", and was failing: " + ready.Message
		}
		return because(o.Ref, Held, ReasonSuspended, message)
	case o.isArgoCDs():
		return ofArgoCDs(o)
	case o.is(argov1.AppProjectKind):
		return nil
	case o.static():
		return inOrder(w.ofStatic(ctx, o), w.ofController(ctx, o))
	case ready == nil && o.is(sourcev1.ExternalArtifactKind):
		return w.ofInputs(ctx, o, true).orElse(because(o.Ref, Waiting, ReasonNotReconciled, "whatever serves it has not reported yet"))
	case ready == nil:
		return w.ofUnseen(ctx, o, "its latest spec")
	}
	var blocking causes
	if ready.Status != metav1.ConditionTrue {
		blocking = w.ofUnready(ctx, o, ready)
	}
	rest := []causes{w.ofController(ctx, o), w.ofNotes(ctx, o), w.ofInputs(ctx, o, false)}
	if o.applies() {
		rest = append(rest, w.ofObjects(ctx, o), ofDrift(o))
	}
	if o.set != nil {
		rest = append(rest, w.ofGenerated(ctx, o))
	}
	// Its turn is why it awaits approval, and a person who gave that would skip the steps before.
	if o.application != nil {
		blocking, rest = inOrder(w.ofTurn(ctx, o), blocking), append(rest, ofWarnings(o))
	}
	all := inOrder(blocking, worstFirst(rest...))
	if o.applies() {
		return all.orElse(w.ofSync(ctx, o, len(all) > 0 && all[0].Severity != Unknown))
	}
	return all
}

// inputReasons are those with which an object blames what it reads.
var inputReasons = []string{
	meta.ArtifactFailedReason, meta.DependencyNotReadyReason, helmv2.SourceNotReadyReason, generatorv1.SourceFetchFailedReason,
	sourcev1.SourceUnavailableReason, sourcev1.NoSourceArtifactReason, sourcev1.NoArtifactReason, sourcev1.NotFoundReason,
	imagev1.InvalidSourceConfigurationReason,
}

// ofUnready finds what Ready blames. If that is well, Ready's own words are the cause.
func (w *walk) ofUnready(ctx context.Context, o *object, ready *metav1.Condition) causes {
	own := because(o.Ref, Failing, ready.Reason, cmp.Or(ready.Message, ready.Reason))
	switch {
	case ready.Reason == meta.AwaitingApprovalReason || ready.Reason == meta.WindowClosedReason:
		own[0].Severity = Held
	case ready.Status == metav1.ConditionUnknown || ready.Reason == meta.DependencyNotReadyReason:
		own[0].Severity = Waiting
	}
	switch {
	case ready.Reason == meta.DependencyNotReadyReason && strings.HasPrefix(ready.Message, "dependency cycle"):
		return because(o.Ref, Failing, ReasonDependencyCycle, ready.Message)
	case ready.Reason == meta.DependencyNotReadyReason && o.applies():
		return w.ofDependencies(ctx, o, ready.Message).orElse(own)
	case strings.HasPrefix(ready.Message, "spec.") && o.application == nil:
		// A wrong field is the object's own fault, however its source is doing. An Application names a field for a failing source too.
		return own
	case slices.Contains(inputReasons, ready.Reason) || o.is(sourcev1.ExternalArtifactKind):
		return w.ofInputs(ctx, o, true).orElse(own)
	case o.holds(helmv2.RemediatedCondition) != nil && ready.Status == metav1.ConditionFalse:
		// The objects that failed are gone, so the message is all that is left of them.
		if ready.Reason == helmv2.RetriesExceededReason {
			own[0].Message += "; then: " + HideCredentials(o.holds(helmv2.RemediatedCondition).Message)
		}
	case o.set != nil && ready.Status == metav1.ConditionUnknown:
		return w.ofGenerated(ctx, o).orElse(own)
	case o.applies() && awaitsObjects(ready):
		return w.ofAwaitedObjects(ctx, o, ready.Message).orElse(own)
	}
	return own
}

func (w *walk) ofInputs(ctx context.Context, o *object, awaited bool) causes {
	// An automation takes only the address and credentials from its GitRepository.
	if o.is(imagev1.ImageUpdateAutomationKind) && o.isReady() {
		return nil
	}
	var found []causes
	for _, from := range o.inputs() {
		if o.is(sourcev1.ExternalArtifactKind) && !from.IsWinch() && !awaited {
			continue
		}
		// A set does not record its control namespace, which need not be its own.
		if _, err := w.get(ctx, from.Ref); o.set != nil && GapOf(err) == Missing {
			continue
		}
		found = append(found, w.follow(ctx, o, from.Ref, awaited))
	}
	return worstFirst(found...)
}

// ofDependencies begins with the one that the controller names. Any other that is not ready will be next.
func (w *walk) ofDependencies(ctx context.Context, o *object, message string) causes {
	var named, others []causes
	for _, reference := range o.spec.DependsOn {
		ref := o.dependency(reference)
		dependency, err := w.get(ctx, ref)
		isNamed := ref.namedIn(message) && (ref.Kind == o.Kind || strings.Contains(message, ref.Kind+"/"))
		switch unready := err != nil || !dependency.isReady(); {
		case isNamed && unready:
			named = append(named, w.follow(ctx, o, ref, true))
		case isNamed && reference.ReadyExpr == "":
			// It is ready, but at an earlier revision: what holds that back comes before its other troubles.
			found := w.follow(ctx, o, ref, false)
			holds := slices.DeleteFunc(slices.Clone(found), func(c Cause) bool { return c.Object != ref })
			named = append(named, inOrder(holds, found))
		case unready && reference.ReadyExpr == "":
			others = append(others, w.follow(ctx, o, ref, true))
		}
	}
	return inOrder(worstFirst(named...), worstFirst(others...))
}

// ofNotes returns what status records beside Ready.
func (w *walk) ofNotes(ctx context.Context, o *object) causes {
	var found []causes
	if gate := o.holds(meta.SyncPendingCondition); gate != nil {
		found = append(found, because(o.Ref, Held, gate.Reason, gate.Message))
	} else if hold := o.delivery.Rollback; hold != nil {
		found = append(found, because(o.Ref, Held, meta.RolledBackReason, "it is held at revision "+hold.Artifact.Revision+" by a rollback"))
	}
	if prune := o.holds(meta.PrunePendingCondition); prune != nil {
		found = append(found, because(o.Ref, Untidy, prune.Reason, prune.Message))
	}
	if kept := o.holds(imagev1.DowngradePreventedCondition); kept != nil {
		found = append(found, because(o.Ref, Held, kept.Reason, kept.Message))
	}
	for _, problem := range o.status.MarkerProblems {
		found = append(found, because(o.Ref, Untidy, ReasonMarker, fmt.Sprintf("%s:%d: %s", problem.File, problem.Line, problem.Message)))
	}
	if o.is(imagev1.ImageUpdateAutomationKind) {
		found = append(found, w.ofPolicies(ctx, o))
	}
	return worstFirst(found...)
}

// ofPolicies explains the ImagePolicies that an automation takes its tags from.
func (w *walk) ofPolicies(ctx context.Context, o *object) causes {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(o.spec.PolicySelector, &metav1.LabelSelector{}))
	if err != nil {
		return because(o.Ref, Failing, imagev1.InvalidPolicySelectorReason, "spec.policySelector: "+err.Error())
	}
	policies, err := w.list(ctx, listing{kind: winchRef(imagev1.ImagePolicyKind, "", "").GroupKind(), namespace: o.Namespace, labels: selector.String()})
	if err != nil {
		return becauseUnlisted(o.Ref, "ImagePolicies", err)
	}
	var found []causes
	for _, policy := range policies {
		found = append(found, w.follow(ctx, o, policy.Ref, false))
	}
	return worstFirst(found...)
}
