package appset

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/repourl"
)

// doubt is a deletion that was found to be due, and when.
type doubt struct {
	subject string
	since   time.Time
}

// awaitCommit says what must happen before the Applications that a Git generator no longer yields may go, or "".
// One commit may move the folders and change the set's pattern, and the two arrive apart. Between them, it yields nothing.
func (r *run) awaitCommit(ctx context.Context, world *world, unwanted []string) (string, error) {
	answers := world.sourceAnswers()
	if len(answers) == 0 {
		return "", nil
	}
	if subject := fmt.Sprint(r.set.Generation, unwanted); r.deleting.subject != subject {
		r.deleting = doubt{subject, time.Now()}
	}
	const refreshing = "the sources to be refreshed"
	awaited := ""
	var repositories []string
	for _, a := range answers {
		repositories = append(repositories, a.repository)
		if current, err := r.isCurrent(ctx, a.source.Reference, identify(a.source.Artifact.Reference()), r.deleting.since); err != nil {
			return "", err
		} else if !current {
			awaited = refreshing
		}
	}
	ancestors, err := r.ancestors(ctx)
	if err != nil {
		return "", err
	}
	for _, app := range ancestors {
		if applied, err := r.hasApplied(ctx, app, repositories); err != nil {
			return "", err
		} else if !applied {
			awaited = fmt.Sprintf("the Application %s to apply its newest revision, which may change this set", app.Name)
		}
	}
	// An ancestor may have changed the set since it was last confirmed.
	r.confirmed = false
	return awaited, nil
}

// ancestors returns the Application that applied the set, the one that applied that, and so on up.
func (r *run) ancestors(ctx context.Context) (line []*application, _ error) {
	for labels := r.set.Labels; labels[argov1.NameLabel] != ""; {
		key := types.NamespacedName{Namespace: labels[argov1.NamespaceLabel], Name: labels[argov1.NameLabel]}
		r.follow(statusTopic(key))
		var list argov1.ApplicationList
		if err := r.engine.GetCache().List(ctx, &list, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing the Applications: %w", err)
		}
		i := slices.IndexFunc(list.Items, func(app application) bool { return app.LabelValue() == key.Name })
		if i < 0 || slices.ContainsFunc(line, func(seen *application) bool { return seen.UID == list.Items[i].UID }) {
			break
		}
		line, labels = append(line, &list.Items[i]), list.Items[i].Labels
	}
	return line, nil
}

// hasApplied reports whether an Application can have no change to a set in store, from one of the repositories.
func (r *run) hasApplied(ctx context.Context, app *application, repositories []string) (bool, error) {
	isShared := func(source argov1.Source) bool {
		return slices.Contains(repositories, repourl.Repository(source.RepoURL))
	}
	if !slices.ContainsFunc(app.Spec.AllSources(), isShared) {
		return true, nil
	}
	claims := app.Status.Winch.Claims
	if headInputs(app) == nil || app.Suspended() || claims.Generation != app.Generation {
		return false, nil
	}
	for spec, artifact := range headSources(app) {
		if source, named := sourceOf(artifact); named && isShared(spec) {
			if current, err := r.isCurrent(ctx, source, identify(artifact), r.deleting.since); !current || err != nil {
				return false, err
			}
		}
	}
	return claims.Broken == nil && !claims.ChangesAppliers, nil
}
