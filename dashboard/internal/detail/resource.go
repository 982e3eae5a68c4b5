package detail

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/redact"
)

const (
	mostEvents = 100
	maskedNote = "Secret values are masked."
)

// Resource reads one object of the tree.
func (r *Reader) Resource(ctx context.Context, subject Subject, wanted *pb.Ref) (*pb.GetResourceResponse, error) {
	ref, err := refFrom(wanted)
	if err != nil {
		return nil, err
	}
	s, err := r.open(ctx, subject)
	if err != nil {
		return nil, failure(err)
	}
	members := s.members(ctx, s.readStored(ctx))
	n, err := s.locate(ctx, members, ref)
	if err != nil {
		return nil, failure(err)
	}
	// What is both a member and a source, or the application itself, may hold what the application put there.
	if input := s.findInput(ctx, ref); input != nil && (n == nil || s.remote) {
		response := s.show(ctx, input, &veil{masker: diff.NewMasker(diff.Provenance{})})
		response.DesiredNote = "This application does not render it."
		return response, nil
	}
	how := always
	if s.app.Release != nil && (n == nil || n.root().ofHelm) {
		how = withHooks
	}
	v := s.veil(ctx, members, how)
	desired, version := s.findRendered(ctx, v, ref)
	if n == nil && desired == nil {
		return nil, s.notInTree(ref)
	} else if n == nil {
		n = &node{ref: ref, role: roleManaged, via: s.target, ofHelm: s.app.Release != nil}
		n.Object, n.Err = s.target.get(ctx, ref, version)
	}
	response := s.show(ctx, n, v)
	switch {
	case n.owner != nil:
		response.DesiredNote = "It is not rendered: " + n.owner.ref.String() + " made it."
	case v.render == nil:
		response.DesiredNote = tidy("The application cannot be rendered: " + v.unrendered.Error())
	case v.unknown != nil:
		response.DesiredNote = v.whyWithheld("It")
	case desired == nil:
		response.DesiredNote = "The newest revision does not render it."
	default:
		response.DesiredYaml, response.DesiredNote = yamlOf(ref, v.masker.Object(inventory.ID(ref), desired))
	}
	return response, nil
}

func refFrom(wanted *pb.Ref) (inspect.Ref, error) {
	ref := inspect.Ref{Group: wanted.GetGroup(), Kind: wanted.GetKind(), Namespace: wanted.GetNamespace(), Name: wanted.GetName()}.Completed()
	if ref.Kind == "" || ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name))+len(rest.IsValidPathSegmentName(ref.Namespace)) > 0 {
		return ref, refusal(connect.CodeInvalidArgument, "give the group, kind, namespace and name of an object in the application's tree")
	}
	return ref, nil
}

func (s *scope) notInTree(ref inspect.Ref) error {
	return refusal(connect.CodeNotFound, "%s is not in the tree of %s", ref, s.app.Ref)
}

// findInput returns the application or one of its sources, or nil.
func (s *scope) findInput(ctx context.Context, ref inspect.Ref) *node {
	if ref != s.app.Ref && !isSource(ref) {
		return nil
	}
	self, sources := s.chain(ctx, newMirror())
	for _, n := range append(sources, self) {
		if n.ref == ref {
			return n
		}
	}
	return nil
}

// findRendered returns an object of the newest render that the project allows, or nil.
func (s *scope) findRendered(ctx context.Context, v *veil, ref inspect.Ref) (object diff.Object, version string) {
	if v.render == nil || s.project.permit(inventory.ID(ref)) != nil {
		return nil, ""
	}
	for i, m := range v.render.Manifests {
		skipped := m.Hook != nil && len(m.Hook.Phases) == 0
		if !skipped && m.ID.GroupKind() == ref.GroupKind() && m.ID.Name == ref.Name && s.target.scoped(ctx, inspect.Ref(m.ID), m.Version) == ref {
			return v.render.Objects[i], m.Version
		}
	}
	return nil, ""
}

// show fills in the live object and its events.
func (s *scope) show(ctx context.Context, n *node, v *veil) *pb.GetResourceResponse {
	response := &pb.GetResourceResponse{}
	var hidden *redact.Values
	var rotates bool
	switch {
	case inspect.GapOf(n.Err) == inspect.Missing:
		response.LiveNote = "It does not exist."
	case n.Err != nil:
		response.LiveNote = tidy("It cannot be read: " + n.Err.Error())
	case v.unknown != nil:
		response.LiveNote = v.whyWithheld("It")
	default:
		live := v.live(n, nil)
		hidden, rotates = live.Hidden, live.Confidential
		if n.ref.GroupKind() == podKind {
			hideOutput(live.Object)
		}
		if response.LiveYaml, response.LiveNote = yamlOf(n.ref, live.Object); live.Doubted && response.LiveYaml != "" {
			response.LiveNote = "Secret values are masked, and so are values that come from no known render, which may be secrets of an earlier one."
		}
	}
	if hidden == nil && v.unknown == nil && !v.secretInputs {
		hidden = v.masker.Secrets()
	}
	response.Events, response.EventsNote = s.eventsOf(ctx, n, hidden, rotates)
	return response
}

// hideOutput masks the containers' termination messages. They are a part of the log, which takes another right.
func hideOutput(pod diff.Object) {
	for _, list := range []string{"containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"} {
		for _, status := range entries(&unstructured.Unstructured{Object: pod}, "status", list) {
			for _, when := range []string{"state", "lastState"} {
				if _, found, _ := unstructured.NestedFieldNoCopy(status, when, "terminated", "message"); found {
					_ = unstructured.SetNestedField(status, redact.Mask, when, "terminated", "message") // The path was just found.
				}
			}
		}
	}
}

func yamlOf(ref inspect.Ref, masked any) (text, note string) {
	text, err := diff.YAML(masked)
	if err != nil {
		return "", err.Error()
	}
	if text = strings.Join(tidyLines(ref, strings.Split(text, "\n")), "\n"); strings.Contains(text, redact.Mask) {
		note = maskedNote
	}
	return text, note
}

// eventsOf withholds the messages if hidden is nil. With rotates, it withholds those that may quote an earlier spec.
func (s *scope) eventsOf(ctx context.Context, n *node, hidden *redact.Values, rotates bool) (events []*pb.Event, note string) {
	items, err := s.listEvents(ctx, n)
	if err != nil {
		return nil, tidy("They cannot be read: " + err.Error())
	}
	items = slices.DeleteFunc(items, func(e corev1.Event) bool {
		about := e.InvolvedObject
		return about.APIVersion != "" && about.GroupVersionKind().Group != n.ref.Group || n.Object != nil && about.UID != "" && about.UID != n.Object.GetUID()
	})
	slices.SortStableFunc(items, func(a, b corev1.Event) int { return inspect.LastSeen(&b).Compare(inspect.LastSeen(&a)) })
	for _, e := range items[:min(len(items), mostEvents)] {
		event := &pb.Event{
			Type: e.Type, Reason: tidy(diff.Scrub(hidden, e.Reason)), Time: timestamppb.New(inspect.LastSeen(&e)),
			Count: max(e.Count, cmp.Or(e.Series, &corev1.EventSeries{}).Count, 1),
		}
		if n.ref.GroupKind() == podKind {
			e.Message = inspect.WithoutOutput(e.Reason, e.Message)
		}
		// A workload's controller quotes its spec only to complain.
		routine := e.Type == corev1.EventTypeNormal && slices.Contains(ownable, n.ref.GroupKind()) && n.ref.GroupKind() != podKind
		switch {
		case hidden == nil:
			note = "Their messages are withheld: they may hold secret values that cannot be told."
		case rotates && !routine && inspect.EditedSince(n.Object, inspect.LastSeen(&e)):
			note = "The messages from before its last edit are withheld: they may hold secret values that have been replaced."
		default:
			event.Message = tidy(diff.Scrub(hidden, e.Message))
		}
		events = append(events, event)
	}
	return events, note
}

// listEvents reads those of the application and its sources as its account if that can, and otherwise as the user.
func (s *scope) listEvents(ctx context.Context, n *node) ([]corev1.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	list := func(via *link) ([]corev1.Event, error) {
		core, err := via.core()
		if err != nil {
			return nil, err
		}
		about := fields.Set{"involvedObject.kind": n.ref.Kind, "involvedObject.name": n.ref.Name}
		found, err := core.Events(cmp.Or(n.ref.Namespace, metav1.NamespaceDefault)).List(ctx, metav1.ListOptions{FieldSelector: about.AsSelector().String()})
		if err != nil {
			return nil, err
		}
		return found.Items, nil
	}
	if n.role != roleSource && n.role != roleApplication {
		if err := s.reach(n.root().ref); err != nil {
			return nil, err
		}
		return list(s.target)
	}
	if s.lent && n.via == s.inputs && s.target != nil && !s.remote {
		if events, err := list(s.target); !apierrors.IsForbidden(err) {
			return events, err
		}
	}
	return list(s.viewer)
}
