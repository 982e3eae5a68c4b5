// Package view turns objects of Winch's kinds into the API's messages.
package view

import (
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/text"
)

// longestMessage keeps a list of thousands small. A cause has the whole message.
const longestMessage = 400

// Ref returns nil for the zero value.
func Ref(ref inspect.Ref) *pb.Ref {
	if ref == (inspect.Ref{}) {
		return nil
	}
	return &pb.Ref{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// Refs is Ref for each.
func Refs(refs []inspect.Ref) (all []*pb.Ref) {
	for _, ref := range refs {
		all = append(all, Ref(ref))
	}
	return all
}

// Time returns nil for none.
func Time(t *metav1.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t.Time)
}

func readiness(d *inspect.Description) (status, reason, message string) {
	switch {
	case d.Static:
		return "", "", ""
	case d.Ready == nil:
		return string(metav1.ConditionUnknown), inspect.ReasonNotReconciled, "No controller has answered its latest spec yet"
	}
	return string(d.Ready.Status), d.Ready.Reason, brief(d.Ready.Message)
}

func brief(message string) string { return text.Cut(inspect.HideCredentials(message), longestMessage) }

func field(raw *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(raw.Object, path...)
	return value
}
