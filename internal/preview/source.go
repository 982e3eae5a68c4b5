package preview

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

type source struct {
	sourceFields
	name string
	raw  *unstructured.Unstructured
}

// sourceFields is what every kind of source has in common.
type sourceFields struct {
	Spec struct {
		Suspend bool             `json:"suspend"`
		Ignore  string           `json:"ignore"`
		Include []map[string]any `json:"include"`
	} `json:"spec"`
	Status struct {
		meta.Status `json:",inline"`
		Artifact    *meta.Artifact `json:"artifact"`
	} `json:"status"`
}

func (s *Session) readSource(ctx context.Context, kind, namespace, name string) (*source, error) {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	raw, found := &unstructured.Unstructured{}, &source{}
	raw.SetGroupVersionKind(sourcev1.GroupVersion.WithKind(kind))
	err := s.api.Get(ctx, key, raw)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &found.sourceFields)
	}
	if found.name, found.raw = kind+" "+key.String(), raw; err != nil {
		return nil, fmt.Errorf("reading %s: %w", found.name, err)
	}
	return found, nil
}

func (s *source) artifact() (*meta.Artifact, error) {
	if s.Status.Artifact == nil {
		return nil, fmt.Errorf("%s has no artifact: `winch get sources all -A` says why", s.name)
	}
	return s.Status.Artifact, nil
}
