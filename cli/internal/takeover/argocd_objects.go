package takeover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/crdcheck"
)

// pageSize keeps a listing small, since an Application's status can be large.
const pageSize = 200

// stored is all that the three CRDs hold.
type stored struct {
	objects      []*unstructured.Unstructured
	applications []*argov1.Application
	sets         []*argov1.ApplicationSet
	// unreadable lists the objects that do not fit Winch's Go types. One would stop the controller's whole watch.
	unreadable []string
}

func nameOf(kind string, object client.Object) string {
	return kind + " " + client.ObjectKeyFromObject(object).String()
}

func (a *ArgoCD) readObjects(ctx context.Context) error {
	var all stored
	for _, crd := range a.crds {
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		for next, more := "", true; more; more = next != "" {
			page := new(unstructured.UnstructuredList)
			page.SetGroupVersionKind(argov1.GroupVersion.WithKind(kind + "List"))
			if err := a.kube.List(ctx, page, client.Limit(pageSize), client.Continue(next)); err != nil {
				return fmt.Errorf("listing %s: %w", crd.GetName(), err)
			}
			for i := range page.Items {
				all.add(&page.Items[i])
			}
			next = page.GetContinue()
		}
	}
	a.stored = all
	return nil
}

func (s *stored) add(object *unstructured.Unstructured) {
	s.objects = append(s.objects, object)
	var typed any = new(argov1.AppProject)
	switch object.GetKind() {
	case argov1.ApplicationKind:
		app := new(argov1.Application)
		typed, s.applications = app, append(s.applications, app)
	case argov1.ApplicationSetKind:
		set := new(argov1.ApplicationSet)
		typed, s.sets = set, append(s.sets, set)
	}
	encoded, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(encoded, typed)
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		s.unreadable = append(s.unreadable, fmt.Sprintf("%s: %s: has the wrong type", nameOf(object.GetKind(), object), mismatch.Field))
	} else if err != nil {
		s.unreadable = append(s.unreadable, nameOf(object.GetKind(), object)+": a time or a number is malformed")
	}
}

// busy names a sync or a deletion that stopping Argo CD would cut short, or returns "".
func (s *stored) busy() string {
	for _, object := range s.objects {
		phase, _, _ := unstructured.NestedString(object.Object, "status", "operationState", "phase")
		switch {
		case object.GetDeletionTimestamp() != nil && object.GetKind() != argov1.AppProjectKind:
			return nameOf(object.GetKind(), object) + " is being deleted"
		case object.Object["operation"] != nil || phase == string(argov1.OperationRunning) || phase == string(argov1.OperationTerminating):
			return nameOf(object.GetKind(), object) + " is being synced"
		}
	}
	return ""
}

// checkSurvival takes the API server's steps with Winch's CRDs. No flag overrides it.
func (s *stored) checkSurvival() error {
	faults := s.unreadable
	for _, object := range s.objects {
		findings, _ := crdcheck.Stored(object.Object)
		for _, finding := range findings {
			faults = append(faults, fmt.Sprintf("%s: %s", nameOf(object.GetKind(), object), finding))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("under Winch's CRDs, these fields would be lost or refused; mend or remove them first:\n  %s", strings.Join(faults, "\n  "))
}
