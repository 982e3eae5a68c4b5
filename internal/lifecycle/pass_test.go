package lifecycle

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// gitRepositories is a client that only knows the kind.
type gitRepositories struct{ client.WithWatch }

func (gitRepositories) GroupVersionKindFor(runtime.Object) (schema.GroupVersionKind, error) {
	return sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind), nil
}

func TestAProgressReportOutlivesTheStepThatAskedForIt(t *testing.T) {
	step, endStep := context.WithCancel(t.Context())
	defer endStep()
	cutOff := make(chan error)
	api := interceptor.NewClient(gitRepositories{}, interceptor.Funcs{
		SubResourcePatch: func(ctx context.Context, _ client.Client, _ string, _ client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
			endStep()
			cutOff <- ctx.Err()
			return nil
		},
	})
	saved := &sourcev1.GitRepository{}
	saved.ResourceVersion = "1"
	pass := &Pass[*sourcev1.GitRepository]{writer: &statusWriter[*sourcev1.GitRepository]{client: api, saved: saved}}
	pass.Started = time.Now().Add(-progressDelay)
	pass.Working(step, "fetching")
	if err := <-cutOff; err != nil {
		t.Errorf("the write was cut off: %v", err)
	}
}
