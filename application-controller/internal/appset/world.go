package appset

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/lifecycle"
)

// world answers the generators during one pass. Each question has one answer in it, however often it is asked.
type world struct {
	*run
	// fresh is true if pull requests are to be listed anew.
	fresh   bool
	answers map[string]answer
	// asked has those of the answers that the yield rests on.
	asked map[string]answer
}

// question holds nothing of the pass that first asked it, since later ones ask it again.
type question func(context.Context, *world) answer

type answer struct {
	question question
	err      error

	clusters     []destination.Cluster
	pullRequests []generate.PullRequest
	source       sources.Found
	repository   string
	// looking is true while a refresh of the source is under way.
	looking bool
}

func (a answer) sameAs(other answer) bool {
	contents := func(a answer) []any {
		var digest string
		if a.source.Artifact != nil {
			digest = a.source.Artifact.Digest
		}
		return []any{fmt.Sprint(a.err), a.clusters, a.pullRequests, digest}
	}
	return reflect.DeepEqual(contents(a), contents(other))
}

func (r *run) newWorld() *world {
	return &world{run: r, fresh: r.beginRefresh(), answers: map[string]answer{}, asked: map[string]answer{}}
}

func (w *world) ask(ctx context.Context, key string, q question) answer {
	a, known := w.answers[key]
	if !known {
		a = q(ctx, w)
		a.question = q
	}
	w.answers[key], w.asked[key] = a, a
	return a
}

// answersAlike puts an earlier pass's questions again, which costs no request while nothing has changed.
func (w *world) answersAlike(ctx context.Context, earlier map[string]answer) bool {
	for key, before := range earlier {
		if !w.ask(ctx, key, before.question).sameAs(before) {
			return false
		}
	}
	return true
}

func (w *world) Clusters(ctx context.Context) ([]destination.Cluster, error) {
	a := w.ask(ctx, "clusters", func(ctx context.Context, w *world) answer {
		w.follow(clustersTopic)
		secrets, err := w.namespace.Secrets(ctx, control.ClusterSecret)
		if err != nil {
			return answer{err: err}
		}
		// The rest of the list is no answer: the cluster that is missing from it would lose its Applications.
		clusters, err := destination.List(secrets)
		if err != nil {
			return answer{err: err}
		}
		return answer{clusters: clusters}
	})
	return slices.Clone(a.clusters), a.err
}

func (w *world) PullRequests(ctx context.Context, generator *argov1.PullRequestGenerator) ([]generate.PullRequest, error) {
	key, err := json.Marshal(generator)
	if err != nil {
		return nil, err
	}
	generator = generator.DeepCopy()
	a := w.ask(ctx, string(key), func(ctx context.Context, w *world) answer {
		listed, err := w.pulls.List(ctx, w.set, generator, w.pass.Refs, w.fresh)
		return answer{pullRequests: listed, err: err}
	})
	return slices.Clone(a.pullRequests), a.err
}

func (w *world) Repository(ctx context.Context, generator *argov1.GitGenerator) (*artifact.Artifact, error) {
	request := sources.Request{
		Source:  argov1.Source{RepoURL: generator.RepoURL, TargetRevision: generator.Revision},
		Project: projectOf(w.set, generator),
	}
	if seconds := generator.RequeueAfterSeconds; seconds != nil && *seconds > 0 {
		request.Interval = time.Duration(min(*seconds, int64(w.set.Interval().Seconds()))) * time.Second
	}
	key := fmt.Sprintf("%q", []string{generator.RepoURL, generator.Revision, request.Project, request.Interval.String()})
	a := w.ask(ctx, key, func(ctx context.Context, w *world) answer { return w.findSource(ctx, request) })
	if a.err != nil {
		return nil, a.err
	}
	files, err := w.engine.Artifacts.Open(ctx, a.source.Artifact.URL, a.source.Artifact.Digest)
	if err != nil {
		return nil, lifecycle.Fail(meta.ArtifactFailedReason, err)
	}
	return files, nil
}

func (w *world) findSource(ctx context.Context, request sources.Request) (a answer) {
	a.repository = repourl.Repository(request.Source.RepoURL)
	w.follow(credentialsTopic)
	if request.SignatureKeys, a.err = w.permit(ctx, request.Project, request.Source.RepoURL); a.err != nil {
		return a
	}
	w.interests.set(w.key, anySourceTopic, true)
	defer w.interests.set(w.key, anySourceTopic, false)
	a.source, a.err = w.provider.Find(ctx, request)
	if a.source.Reference.Name == "" {
		return a
	}
	w.follow(sourceTopic(a.source.Reference))
	if w.refreshing.IsZero() {
		return a
	}
	done, err := w.provider.Refresh(ctx, a.source.Reference, w.refreshing)
	if a.looking, a.err = !done, cmp.Or(a.err, err); done {
		// The look may have ended since the first read.
		a.source, a.err = w.provider.Find(ctx, request)
	}
	return a
}

// permit checks a Git generator's repository against a project, and returns the keys that must have signed it.
func (w *world) permit(ctx context.Context, projectName, repoURL string) ([]argov1.SignatureKey, error) {
	if projectName == "" && w.set.Namespace == w.namespace.Name {
		return nil, nil
	}
	if projectName == "" {
		// Otherwise a tenant could read any repository that the control namespace has credentials for.
		return nil, lifecycle.Stall(argov1.NotPermittedReason,
			errors.New("outside the control namespace, a Git generator needs a spec.template.spec.project with no parameter in it"))
	}
	w.follow(topic{argov1.AppProjectKind, projectName})
	limits, err := project.Load(ctx, w.engine.GetCache(), w.namespace.Name, projectName)
	if err != nil {
		return nil, lifecycle.Fail(argov1.InvalidSpecReason, err)
	}
	repositories, err := w.namespace.Secrets(ctx, control.RepositorySecret)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(limits.AdmitNamespace(w.set.Namespace), limits.WithRepositories(repositories).PermitRepository(repoURL)); err != nil {
		return nil, lifecycle.Fail(argov1.NotPermittedReason, err)
	}
	return limits.Spec.SignatureKeys, nil
}

// projectOf returns the project of a generator's Applications, or "" if it takes the parameters to know.
func projectOf(set *applicationSet, generator *argov1.GitGenerator) string {
	var base, override struct {
		Spec struct {
			Project string `json:"project"`
		} `json:"spec"`
	}
	decode := func(raw *apiextensionsv1.JSON, into any) {
		if raw != nil {
			_ = json.Unmarshal(raw.Raw, into) // The template's own errors are reported when it is rendered.
		}
	}
	decode(set.Spec.Template.Spec, &base.Spec)
	decode(generator.Template, &override)
	name := cmp.Or(override.Spec.Project, base.Spec.Project)
	if strings.Contains(name, "{{") {
		return ""
	}
	return name
}

// sourceAnswers returns the answers that name a source, in a stable order.
func (w *world) sourceAnswers() (found []answer) {
	for _, key := range slices.Sorted(maps.Keys(w.asked)) {
		if a := w.asked[key]; a.source.Reference.Name != "" {
			found = append(found, a)
		}
	}
	return found
}

func (w *world) looking() bool {
	return slices.ContainsFunc(w.sourceAnswers(), func(a answer) bool { return a.looking })
}

// doubt says why an artifact that the generators read may be out of date.
func (w *world) doubt() error {
	for _, a := range w.sourceAnswers() {
		if source := a.source.Reference; a.source.Failure != nil {
			return fmt.Errorf("no Application is deleted while the %s %s fails: %w", source.Kind, source.Name, a.source.Failure)
		}
	}
	return nil
}

func (w *world) revisions() (revisions []argov1.SourceRevision) {
	for _, a := range w.sourceAnswers() {
		if a.source.Artifact == nil {
			continue
		}
		if revision := (argov1.SourceRevision{SourceReference: a.source.Reference, Revision: a.source.Artifact.Revision}); !slices.Contains(revisions, revision) {
			revisions = append(revisions, revision)
		}
	}
	return revisions
}
