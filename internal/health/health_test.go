package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
)

func TestASuspendedJobIsDoneUnlessItIsAHook(t *testing.T) {
	for hook, want := range map[string]Status{"": Current, "PreSync": InProgress} {
		job := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "batch/v1", "kind": "Job", "spec": map[string]any{"suspend": true}}}
		job.SetAnnotations(map[string]string{meta.HookAnnotation: hook})
		if got := new(Judge).Judge(job).Status; got != want {
			t.Errorf("as the hook %q: got %s, want %s", hook, got, want)
		}
	}
}
