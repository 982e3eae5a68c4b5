package inspect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/cluster"
)

func TestAViewMasksWhatAnExternalArtifactsMakerReports(t *testing.T) {
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	local, err := cluster.Local(&rest.Config{Host: empty.URL})
	if err != nil {
		t.Fatal(err)
	}
	view := View{
		Applier: winchRef("ExternalArtifact", "team", "files"), Cluster: local, Asker: local, Known: map[Ref]Reading{},
		Quote: strings.NewReplacer("HUSH", "***").Replace,
	}
	for ref, fields := range map[Ref]string{
		view.Applier: `"spec": {"sourceRef": {"apiVersion": "example.com/v1", "kind": "Maker", "name": "maker"}}`,
		{Group: "example.com", Kind: "Maker", Namespace: "team", Name: "maker"}: `"status": {"conditions": [
			{"type": "Stalled", "status": "True", "reason": "Refused", "message": "cannot use HUSH"}]}`,
	} {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "%s/v1", "kind": %q, "metadata": {"namespace": "team", "name": %q}, %s}`,
			ref.Group, ref.Kind, ref.Name, fields)); err != nil {
			t.Fatal(err)
		}
		view.Known[ref] = Reading{Object: object}
	}
	found, err := WhyWithin(t.Context(), view)
	if said := fmt.Sprint(found); err != nil || strings.Contains(said, "HUSH") || !strings.Contains(said, "cannot use ***") {
		t.Errorf("got %s, %v", said, err)
	}
}
