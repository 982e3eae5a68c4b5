package appset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/lifecycle"
)

// roll moves a RollingSync along. behind names the Applications that are not as generated.
func (r *run) roll(ctx context.Context, order strategy, behind map[string]bool) error {
	if !order.rolling() {
		r.set.Status.ApplicationStatus = nil
		r.removeCondition(rolloutProgressing)
		return nil
	}
	newest, err := r.readSources(ctx)
	if err != nil {
		return err
	}
	isNewest := func(artifact meta.ArtifactReference) bool {
		source, named := sourceOf(artifact)
		return named && newest[source] == identify(artifact)
	}
	var members []member
	observed := map[string]observation{}
	for i := range r.yield.applications {
		generated := &r.yield.applications[i]
		app := r.children[generated.Name]
		if behind[generated.Name] {
			members = append(members, member{name: generated.Name, step: order.stepOf(generated.Labels), standing: stuck, detail: "is not as generated yet"})
		} else if app != nil {
			observed[app.Name] = observation{app: app, policy: generated.Spec.SyncPolicy, isNewest: isNewest, now: time.Now()}
			m, again := observed[app.Name].member(order.stepOf(app.Labels))
			if members = append(members, m); !again.IsZero() {
				r.lookAgain(time.Until(again))
			}
		}
	}

	d := decide(order, slices.Clone(members), "")
	if unheard, err := r.hearOut(ctx, members, d.start, newest); err != nil {
		return err
	} else if unheard != "" {
		d = decide(order, members, unheard)
	}
	for _, name := range slices.Concat(d.withdraw, d.start) {
		o := observed[name]
		changed, news := o.app.DeepCopy(), "is no longer asked to sync"
		if changed.Operation = nil; slices.Contains(d.start, name) {
			changed.Operation, news = o.operation(), askedDetail
		}
		if err := r.patch(ctx, o.app, changed); errors.Is(err, errStale) {
			return err
		} else if err != nil {
			return lifecycle.Fail(updateErrorReason, fmt.Errorf("writing the operation of the Application %s: %w", name, err))
		}
		r.news = append(r.news, fmt.Sprintf("Application/%s of step %d %s", name, order.stepOf(o.app.Labels), news))
	}
	r.reportRollout(d)
	return nil
}

// hearOut keeps a later step waiting while a source that only the earlier ones read may lack the
// same push: each source is polled at its own moments. It returns what is waited for.
func (r *run) hearOut(ctx context.Context, members []member, starting []string, newest map[argov1.SourceReference]string) (string, error) {
	if !maps.Equal(newest, r.heard) {
		r.heard, r.heardAt = newest, time.Now()
	}
	unheard := ""
	for source := range r.unsharedSources(members, starting) {
		if current, err := r.isCurrent(ctx, source, newest[source], r.heardAt); err != nil {
			return "", err
		} else if !current {
			unheard = "the sources of the earlier steps are being refreshed"
			r.lookAgain(r.engine.Options.RequeueDependency)
		}
	}
	return unheard, nil
}

// unsharedSources returns the sources that an earlier step reads and a starting Application does not, of a repository that both read.
func (r *run) unsharedSources(members []member, starting []string) map[argov1.SourceReference]bool {
	type reading struct {
		repository string
		source     argov1.SourceReference
	}
	readings := func(name string) (found []reading) {
		app := r.children[name]
		if app == nil {
			return nil
		}
		for spec, artifact := range headSources(app) {
			if source, named := sourceOf(artifact); named {
				found = append(found, reading{repourl.Repository(spec.RepoURL), source})
			}
		}
		return found
	}
	unshared := map[argov1.SourceReference]bool{}
	if len(starting) == 0 {
		return unshared
	}
	firstStep := map[reading]int{}
	for _, m := range members {
		for _, read := range readings(m.name) {
			if step, known := firstStep[read]; m.step != noStep && (!known || m.step < step) {
				firstStep[read] = m.step
			}
		}
	}
	for _, m := range members {
		if !slices.Contains(starting, m.name) {
			continue
		}
		own := readings(m.name)
		for read, step := range firstStep {
			if step < m.step && !slices.Contains(own, read) && slices.ContainsFunc(own, func(o reading) bool { return o.repository == read.repository }) {
				unshared[read.source] = true
			}
		}
	}
	return unshared
}

// readSources reads each source of the Applications once, so that all are held to the same artifact.
func (r *run) readSources(ctx context.Context) (newest map[argov1.SourceReference]string, err error) {
	newest = map[argov1.SourceReference]string{}
	for _, app := range r.children {
		for _, artifact := range artifactsOf(headInputs(app)) {
			source, named := sourceOf(artifact)
			if _, known := newest[source]; !named || known {
				continue
			}
			r.follow(sourceTopic(source))
			if newest[source], _, err = r.newestOf(ctx, source); err != nil {
				return nil, err
			}
		}
	}
	return newest, nil
}

// newestOf identifies a source's artifact, or returns "" if it has none. failing is true if its last look failed.
func (r *run) newestOf(ctx context.Context, source argov1.SourceReference) (newest string, failing bool, _ error) {
	object := sourcev1.NewSource(source.Kind)
	err := r.engine.GetCache().Get(ctx, types.NamespacedName{Namespace: r.namespace.Name, Name: source.Name}, object)
	if err != nil || object.GetArtifact() == nil {
		return "", false, client.IgnoreNotFound(err)
	}
	return identify(object.GetArtifact().Reference()), apimeta.IsStatusConditionFalse(object.GetConditions(), meta.ReadyCondition), nil
}

// isCurrent asks for a look upstream that begins after since, and reports whether that has found the same artifact.
func (r *run) isCurrent(ctx context.Context, source argov1.SourceReference, artifact string, since time.Time) (bool, error) {
	r.follow(sourceTopic(source))
	if done, err := r.provider.Refresh(ctx, source, since); !done || err != nil {
		return false, err
	}
	found, failing, err := r.newestOf(ctx, source)
	return found == artifact && !failing, err
}
