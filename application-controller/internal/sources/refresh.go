package sources

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// tokenPrefix marks a requestedAt token whose time is no later than the look that answers it. Others' tokens promise nothing.
const tokenPrefix = "refresh "

// Refresh asks for a look upstream that begins no earlier than since, and reports whether one has ended, well or
// badly. It does not wait: OnChange says when to ask again. Many consumers that ask at once share few looks.
// A source that is suspended or missing counts as done.
func (p *Provider) Refresh(ctx context.Context, ref argov1.SourceReference, since time.Time) (done bool, err error) {
	object, err := p.active(ctx, ref)
	if err != nil {
		return false, err
	}
	if object == nil || !lookedAt(object).Before(since) {
		return true, nil
	}
	if early := time.Until(since); early > 0 {
		time.AfterFunc(early, func() { p.notify(ref) })
		return false, nil
	}
	at := time.Now()
	if chart, isChart := object.(*sourcev1.HelmChart); isChart {
		// A chart's pass reads the stored index, so it is as fresh as the look that came before it.
		indexRef := repositoryOf(chart)
		index, err := p.active(ctx, indexRef)
		if err != nil {
			return false, err
		}
		if index != nil && lookedAt(index).Before(since) {
			return false, p.request(ctx, indexRef, at)
		} else if index != nil {
			at = lookedAt(index)
		}
	}
	return false, p.request(ctx, ref, at)
}

// active returns a source that was made here and would answer a request, or nil.
func (p *Provider) active(ctx context.Context, ref argov1.SourceReference) (source, error) {
	object := newSource(ref.Kind)
	if object == nil {
		return nil, nil
	}
	if err := p.mgr.GetCache().Get(ctx, p.key(ref.Name), object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	repository, isRepository := object.(*sourcev1.HelmRepository)
	if !madeHere(object) || object.Suspended() || object.GetDeletionTimestamp() != nil || (isRepository && repository.IsStatic()) {
		return nil, nil
	}
	return object, nil
}

// request leaves a source alone while it has a request to answer, so that all who ask meanwhile share the next.
func (p *Provider) request(ctx context.Context, ref argov1.SourceReference, at time.Time) error {
	defer p.lock(ref.Name)()
	object, err := p.active(ctx, ref)
	if object == nil || requested(object) || !lookedAt(object).Before(at) {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`,
		object.GetUID(), meta.RequestedAtAnnotation, tokenPrefix+at.UTC().Format(time.RFC3339Nano))
	if err := p.mgr.GetClient().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("refreshing %s: %w", p.describe(ref), err)
	}
	awaitCache(ctx, p.mgr.GetCache(), object)
	return nil
}

func requested(object source) bool {
	token := object.GetAnnotations()[meta.RequestedAtAnnotation]
	return token != "" && token != object.CommonStatus().LastHandledReconcileAt
}

// lookedAt is the time of the last request that was answered, or zero.
func lookedAt(object source) time.Time {
	text, ours := strings.CutPrefix(object.CommonStatus().LastHandledReconcileAt, tokenPrefix)
	if at, err := time.Parse(time.RFC3339Nano, text); ours && err == nil {
		return at
	}
	return time.Time{}
}

func repositoryOf(chart *sourcev1.HelmChart) argov1.SourceReference {
	return argov1.SourceReference{Kind: chart.Spec.SourceRef.Kind, Name: chart.Spec.SourceRef.Name}
}
