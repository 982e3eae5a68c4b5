package reconciler

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/application"
)

// sourcesBudget bounds the copies of the sources in one list of status, since inline values can be large.
const sourcesBudget = 200 << 10

// found is what some sources hold now.
type found struct {
	argov1.Inputs
	// updated is when the last of the artifacts was made.
	updated metav1.Time
}

func (h *host) sourceField(i int) string {
	if len(h.app.Spec.Sources) > 0 {
		return fmt.Sprintf("spec.sources[%d]", i)
	}
	return "spec.source"
}

func (h *host) permitSources(all []argov1.Source) error {
	if len(all) == 0 {
		return h.fail(argov1.InvalidSpecReason, errors.New("spec.source or spec.sources must be given"))
	}
	for i, source := range all {
		if err := h.project.PermitRepository(source.RepoURL); err != nil {
			return h.fail(argov1.NotPermittedReason, fmt.Errorf("%s: %w", h.sourceField(i), err))
		}
	}
	return nil
}

// findInputs returns an artifact for each source. It asks for all, so that they are fetched together.
func (h *host) findInputs(ctx context.Context, all []argov1.Source) (*found, error) {
	if err := h.permitSources(all); err != nil {
		return nil, err
	}
	inputs := &found{Inputs: argov1.Inputs{Sources: all, Signers: sources.Signers(h.project.Spec.SignatureKeys)}}
	var failure, outdated error
	for i, source := range all {
		answer, err := h.ask(func() (sources.Found, error) { return h.sources.Find(ctx, h.request(source)) })
		if err != nil {
			if failure == nil || isWaiting(failure) {
				failure = h.fail(meta.ArtifactFailedReason, fmt.Errorf("%s: %w", h.sourceField(i), err))
			}
			continue
		}
		if answer.Failure != nil {
			outdated = cmp.Or(outdated, fmt.Errorf("%s: %w", h.sourceField(i), answer.Failure))
		}
		inputs.Artifacts = append(inputs.Artifacts, answer.Artifact.Reference())
		if inputs.updated.Before(&answer.Artifact.LastUpdateTime) {
			inputs.updated = answer.Artifact.LastUpdateTime
		}
	}
	h.outdated = outdated
	return inputs, failure
}

func (h *host) request(source argov1.Source) sources.Request {
	return sources.Request{Source: source, Project: h.app.Spec.ProjectName(), SignatureKeys: h.project.Spec.SignatureKeys}
}

// ask follows the source that find names. A new one is read again after that, so that no change falls between.
func (h *host) ask(find func() (sources.Found, error)) (sources.Found, error) {
	answer, err := find()
	source := answer.Reference
	if source.Name == "" || slices.Contains(h.read, source) {
		return answer, err
	}
	h.read = append(h.read, source)
	if slices.Contains(h.state.reads, source) {
		return answer, err
	}
	h.follow(h.key, h.state, append(slices.Clone(h.state.reads), source))
	return find()
}

// remember stores inputs in status, and returns the reference that stands for them. The head's come first.
func (h *host) remember(inputs argov1.Inputs, head bool) meta.ArtifactReference {
	inputs.Digest = ""
	sum := sha256.New()
	// It was decoded from JSON, so it encodes.
	_ = json.NewEncoder(sum).Encode(inputs) //nolint:errchkjson // See above.
	inputs.Digest = fmt.Sprintf("sha256:%x", sum.Sum(nil))
	status := &h.app.Status.Winch
	if head {
		status.Inputs = slices.Insert(slices.DeleteFunc(status.Inputs, func(in argov1.Inputs) bool { return in.Digest == inputs.Digest }), 0, inputs)
	} else if application.InputsOf(h.app, inputs.Digest) == nil {
		status.Inputs = append(status.Inputs, inputs)
	}
	// Events and commit statuses are about the first repository.
	reference := inputs.Artifacts[max(slices.IndexFunc(inputs.Sources, func(s argov1.Source) bool { return s.Chart == "" }), 0)]
	reference.Digest = inputs.Digest
	return reference
}

// trimInputs keeps what the head, healing and a hold need, and as many of the other syncs' as there is room for.
func (h *host) trimInputs() {
	status := &h.app.Status.Winch
	kept, room := map[string]bool{}, sourcesBudget
	keep := func(digest string, needed bool) {
		if inputs := application.InputsOf(h.app, digest); inputs != nil && !kept[digest] {
			room -= sizeOf(inputs.Sources)
			kept[digest] = needed || room > 0
		}
	}
	if status.Claims != nil {
		keep(status.Claims.Artifact, true)
	}
	if status.Rollback != nil {
		keep(status.Rollback.Artifact.Digest, true)
	}
	whole := false
	for _, sync := range status.Syncs {
		keep(sync.Artifact.Digest, !whole)
		whole = whole || (sync.Applied == meta.AppliedFully && len(sync.Resources) == 0)
	}
	status.Inputs = slices.DeleteFunc(status.Inputs, func(in argov1.Inputs) bool { return !kept[in.Digest] })
}

func sizeOf(value any) int {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // It was decoded from JSON.
	return len(encoded)
}
