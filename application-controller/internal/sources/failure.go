package sources

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/lifecycle"
)

// failed returns a source's Ready condition if it reports a fault, and otherwise nil.
func failed(object source) *metav1.Condition {
	ready := lifecycle.Ready(object)
	if ready == nil || ready.Status != metav1.ConditionFalse {
		return nil
	}
	if ready.Reason == sourcev1.NoSourceArtifactReason || ready.Reason == sourcev1.SourceUnavailableReason {
		// A HelmChart waits for its HelmRepository, which speaks for itself.
		return nil
	}
	return ready
}

// failureOf returns the first fault of the sources, which have those names.
func (p *Provider) failureOf(ctx context.Context, names []argov1.SourceReference, objects []source, used credentials) (failure, err error) {
	for i, object := range objects {
		ready := failed(object)
		if ready == nil {
			continue
		}
		if ready.Reason == sourcev1.InvalidChartReferenceReason && object.GetArtifact() == nil {
			// The version may be newer than an index that was fetched for other charts. Timestamps have whole seconds.
			if done, err := p.Refresh(ctx, names[i], object.GetCreationTimestamp().Add(time.Second)); !done {
				return nil, err
			}
		}
		message := p.describe(names[i]) + ": " + ready.Message
		switch {
		case ready.Reason != sourcev1.AuthenticationFailedReason:
		case len(used) == 0:
			message += " (no repository or repo-creds Secret that the project may use has this URL)"
		default:
			message += " (the credentials are those of " + used.String() + ")"
		}
		return lifecycle.Retry(ready.Reason, errors.New(message), p.mgr.Options.RequeueDependency), nil
	}
	return nil, nil
}
