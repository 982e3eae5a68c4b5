package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/rest"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/apprender"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/workcopy"
)

// workingCopy is the digest of the artifact that Application.Folder stands for.
const workingCopy = "working-copy"

// Application is an Applier.
type Application struct {
	Session
	App              *argov1.Application
	ControlNamespace string
	// Folder is a working copy to render in place of a repository. Position, from 1, is that of
	// a source which reads that repository. It may be 0 if there is only one.
	Folder   string
	Position int
	// Destination, if set, is how the user reaches the destination, in place of the cluster's Secret.
	Destination *rest.Config

	place *place
}

// Render implements Applier.
func (s *Application) Render(ctx context.Context) (*Render, error) {
	inputs, err := s.newestInputs()
	if s.Folder != "" {
		return s.renderFolder(ctx, inputs, err)
	} else if err != nil {
		return nil, err
	}
	for _, condition := range s.failures() {
		s.Warn("this may not be the newest revision: %s: %s", condition.Type, condition.Message)
	}
	return s.render(ctx, inputs, s.App.Status.Winch.Claims.Revision, "")
}

// failures returns the conditions that say why the controller could not compare.
func (s *Application) failures() []argov1.Condition {
	return slices.DeleteFunc(slices.Clone(s.App.Status.Conditions), func(c argov1.Condition) bool {
		return c.Type != argov1.ComparisonError && c.Type != argov1.InvalidSpecError
	})
}

// RenderRollback implements Applier.
func (s *Application) RenderRollback(ctx context.Context, to meta.SyncRecord) (*Render, error) {
	inputs, found := s.inputsOf(to.Artifact.Digest)
	if !found {
		return nil, fmt.Errorf("status.winch.inputs does not say what sync %d was rendered from", to.ID)
	}
	return s.render(ctx, inputs, to.Artifact.Revision, "")
}

func (s *Application) inputsOf(digest string) (argov1.Inputs, bool) {
	if inputs := application.InputsOf(s.App, digest); inputs != nil {
		return *inputs.DeepCopy(), len(inputs.Artifacts) == len(inputs.Sources)
	}
	return argov1.Inputs{}, false
}

// newestInputs refuses those of an earlier spec, whose diff would pass for that of the present one.
func (s *Application) newestInputs() (argov1.Inputs, error) {
	if claims := s.App.Status.Winch.Claims; claims != nil {
		if inputs, found := s.inputsOf(claims.Artifact); found && equality.Semantic.DeepEqual(inputs.Sources, s.App.Spec.AllSources()) {
			return inputs, nil
		}
	}
	if failures := s.failures(); len(failures) > 0 {
		return argov1.Inputs{}, fmt.Errorf("the controller could not compare Application %s/%s: %s", s.App.Namespace, s.App.Name, failures[0].Message)
	}
	return argov1.Inputs{}, fmt.Errorf("the controller has not fetched the sources that Application %[1]s/%[2]s has now: `winch why application %[2]s -n %[1]s` says why",
		s.App.Namespace, s.App.Name)
}

// renderFolder needs the controller's inputs only for other repositories and charts. unfetched says why there are none.
func (s *Application) renderFolder(ctx context.Context, inputs argov1.Inputs, unfetched error) (*Render, error) {
	if unfetched != nil {
		inputs.Sources = s.App.DeepCopy().Spec.AllSources()
		inputs.Artifacts = make([]meta.ArtifactReference, len(inputs.Sources))
	}
	chosen, err := chooseSource(inputs.Sources, s.Position)
	if err != nil {
		return nil, err
	}
	at, err := workcopy.Locate(s.Folder, inputs.Sources[chosen].Path)
	if err != nil {
		return nil, fmt.Errorf("--local: %w", err)
	}
	for i, source := range inputs.Sources {
		if sameFiles(source, inputs.Sources[chosen]) {
			// The revision stays, so that what is made from it does not differ for that alone.
			inputs.Artifacts[i].Digest = workingCopy
		} else if unfetched != nil {
			return nil, unfetched
		}
	}
	if source := &inputs.Sources[chosen]; source.Path != "" {
		source.Path = at.Path
	}
	return s.render(ctx, inputs, "", at.Root)
}

func sameFiles(x, y argov1.Source) bool {
	return x.RepoURL == y.RepoURL && x.TargetRevision == y.TargetRevision && x.Chart == y.Chart
}

// chooseSource returns the index of the source that a working copy stands for, preferring one with a path.
func chooseSource(sources []argov1.Source, position int) (int, error) {
	switch {
	case position < 0 || position > len(sources):
		return 0, fmt.Errorf("--source-position must be from 1 to %d, not %d", len(sources), position)
	case position > 0 && sources[position-1].Chart != "":
		return 0, fmt.Errorf("source %d is a packaged chart, which no working copy stands for", position)
	case position > 0:
		return position - 1, nil
	}
	chosen := -1
	for i, source := range sources {
		switch {
		case source.Chart != "":
		case chosen >= 0 && !sameFiles(source, sources[chosen]):
			return 0, errors.New("the sources read several repositories or revisions: say which one --local stands for with --source-position")
		case chosen < 0 || sources[chosen].Path == "":
			chosen = i
		}
	}
	if chosen < 0 {
		return 0, errors.New("--local stands for a repository, and the Application reads none")
	}
	return chosen, nil
}

func (s *Application) render(ctx context.Context, inputs argov1.Inputs, revision, root string) (*Render, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	} else if err := s.permitInputs(inputs); err != nil {
		return nil, err
	}
	result, err := apprender.New(s.renderer).Render(ctx, "", apprender.Request{
		App: s.App, ControlNamespace: s.ControlNamespace, Inputs: inputs, Cluster: s.target,
		Open: func(ctx context.Context, ref meta.ArtifactReference) (*artifact.Artifact, error) {
			if ref.Digest == workingCopy && root != "" {
				return workcopy.SnapshotWhole(ctx, root)
			}
			return s.download(ctx, kustomization.DownloadURL(ref), ref.Digest)
		},
	})
	if _, lacks := errors.AsType[*apprender.MissingChartsError](err); lacks && root != "" {
		return nil, fmt.Errorf("%w: run `helm dependency build` in the working copy, and see that Git does not ignore what it writes", err)
	} else if err != nil {
		return nil, err
	}
	rendered, err := newRender(result.Digest, result.Manifests, result.Secrets)
	if err == nil {
		rendered.Revision = revision
	}
	return rendered, err
}

// Compare implements Applier. It lists the leftovers even if nothing would prune them, since they keep an Application OutOfSync.
func (s *Application) Compare(ctx context.Context, r *Render, prune bool) (*Comparison, error) {
	rules, err := application.NewRules(ctx, s.App, s.ControlNamespace, s.refs)
	if err != nil {
		return nil, err
	}
	status, manifests := s.App.Status.Winch, r.Manifests
	request := apply.PreviewRequest{Manifests: manifests, Inventory: inventory.FromStatus(status.Inventory), Prune: true}
	if applied := lastApplied(status.Syncs); applied != nil {
		request.Healing = applied.Digest == r.Digest
	}
	if namespace, wanted := application.Namespace(s.App, manifests); wanted && s.lacks(ctx, namespace.ID) {
		request.Manifests = append(slices.Clone(manifests), namespace)
	}
	config := apply.Config{Cluster: s.target, User: s.place.user, Policy: rules.Policy}
	if s.host != nil {
		// The host's rights may reach further than the project does.
		config.Permit = s.place.permit
	}
	differences, err := s.preview(ctx, r, config, request)
	if err != nil {
		return nil, err
	}
	differences = append(differences, s.hookPrunes(ctx, r, rules.Policy, status.Delivery)...)
	automation := s.App.Spec.Automation()
	for i := range differences {
		d := &differences[i]
		switch refusal := s.place.permit(d.ID); {
		case refusal != nil && d.Kind == meta.DifferencePrune:
			if d.Message = refusal.Error(); s.host != nil {
				d.Live = nil
			}
		case refusal != nil:
			d.Err = refusal
		case d.Kind == meta.DifferencePrune && d.Message == "" && !prune && (automation == nil || !automation.Prune):
			d.Message = "it has left the sources, and stays until a sync with --prune"
		}
	}
	return s.present(ctx, r, differences, func() diff.Provenance { return diff.Provenance{Desired: r.known} })
}
