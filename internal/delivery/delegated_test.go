package delivery

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

func TestNoWorkIsStoppedForARequestAboutAnEarlierSpec(t *testing.T) {
	t.Parallel()
	for generation, want := range map[int64]meta.SyncAction{0: meta.ActionSync, 1: "", 2: meta.ActionSync} {
		request, err := json.Marshal(meta.SyncRequest{ID: "1", Action: meta.ActionSync, Revision: "1.0.0", Digest: "d", Generation: generation})
		if err != nil {
			t.Fatal(err)
		}
		object := &metav1.ObjectMeta{Generation: 2, Annotations: map[string]string{meta.SyncRequestAnnotation: string(request), meta.ApproverAnnotation: "ann"}}
		pass := new(Driver).Delegate(&Input{Object: object, Status: &meta.Delivery{}, Head: NewRender(meta.ArtifactReference{}, "d", nil, nil)})
		if got := pass.Asked(); got != want {
			t.Errorf("a request for generation %d asks %q, want %q", generation, got, want)
		}
	}
}
