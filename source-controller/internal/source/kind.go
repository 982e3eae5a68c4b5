// Package source is the lifecycle of every kind of source: when to fetch,
// storing, retention, rebuilding after a loss, conditions and events. A Kind
// supplies only resolving and fetching.
package source

import (
	"context"
	"errors"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/refwatch"
)

// Object is a custom resource that produces an artifact.
type Object interface {
	lifecycle.Object
	sourcev1.Source
}

// Kind is what differs between kinds of source. Its errors should come from Fault.
type Kind[T Object] interface {
	// Resolve finds out what upstream holds now, as cheaply as it can: it runs at every poll.
	Resolve(ctx context.Context, object T, refs *refwatch.Reader) (Upstream, error)
	// Recall is Resolve for a revision that the object gave earlier. Only Fetch and Close are called on the result.
	Recall(ctx context.Context, object T, refs *refwatch.Reader, revision string) (Upstream, error)
	// Timeout bounds Resolve and Fetch together.
	Timeout(object T) time.Duration
	// SetArtifact sets the object's status.artifact, which may be nil.
	SetArtifact(object T, artifact *meta.Artifact)
	// Stored returns the reason and message of Ready, for the artifact in the object's status.
	Stored(object T) (reason, message string)
}

// Upstream is a resolved source, which may or may not be fetched.
type Upstream interface {
	// Inputs is everything that decides the artifact and its verification, in a
	// form that encodes as JSON. While it stays the same, nothing is fetched.
	Inputs() any
	// Revision is the revision that Fetch will give, or empty if that is not known yet.
	Revision() string
	// Fetch gets and verifies the content.
	Fetch(ctx context.Context) (Content, error)
	// Observe records in the object's status the settings behind its artifact. notes are those of its Content.
	Observe(notes map[string]string)
	// Close frees what Resolve and Fetch took.
	Close()
}

// Describer is an Upstream that knows its commit even if Fetch failed.
type Describer interface {
	// Metadata is as much of the Content's as is known.
	Metadata() map[string]string
}

// Content is a fetched artifact, ready to be stored.
type Content struct {
	Revision string
	FileName string
	Metadata map[string]string
	// Verified describes the signatures that were checked. It is empty if none were asked for.
	Verified string
	// Notes are kept with the artifact, for Observe.
	Notes map[string]string
	// Announcement is the message of the NewArtifact event.
	Announcement string
	// Write produces the file. It is called before the Upstream is closed.
	Write func(io.Writer) error
}

// ErrNotYet from Resolve or Fetch has the pass repeated after NotYetDelay, and leaves
// the status as it is. As a rule, another pass in this process must end first.
var ErrNotYet = errors.New("another source must be stored first")

// NotYetDelay is the pause after ErrNotYet.
const NotYetDelay = 250 * time.Millisecond

// fault is a failure, and the condition that reports it besides Ready.
type fault struct {
	error
	condition string
}

func (f fault) Unwrap() error { return f.error }

// Fault says which condition reports err, which comes from lifecycle.Fail or its like.
func Fault(condition string, err error) error { return fault{error: err, condition: condition} }

// FetchFault reports err in FetchFailed. It is retried with backoff, or when a throttling server said.
func FetchFault(reason string, err error) error {
	return Fault(sourcev1.FetchFailedCondition, lifecycle.FailOrRetry(reason, err))
}

// FetchStall reports in FetchFailed what only a change to the object can mend.
func FetchStall(reason string, err error) error {
	return Fault(sourcev1.FetchFailedCondition, lifecycle.Stall(reason, err))
}

// BuildFault reports that fetched files could not be made into an artifact.
func BuildFault(err error) error {
	return Fault(sourcev1.BuildFailedCondition, lifecycle.Fail(meta.FailedReason, err))
}

// VerificationFault reports in SourceVerified an error from lifecycle.Fail or its like.
func VerificationFault(err error) error { return Fault(sourcev1.SourceVerifiedCondition, err) }

// TimeoutOf returns the value of a spec.timeout, which may be unset.
func TimeoutOf(timeout *metav1.Duration) time.Duration {
	if timeout == nil {
		return time.Minute
	}
	return timeout.Duration
}
