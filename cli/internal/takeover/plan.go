package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/gitrepo"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/recognise"
)

// Options say what replaces Flux.
type Options struct {
	// Install needs no namespace, components or profile: those follow from Flux.
	Install install.Options
	// ComponentsFile is the path of Flux's manifests in the repository, or empty to look for it.
	ComponentsFile string
	// Repository gives access to a GitRepository's branch.
	Repository func(ctx context.Context, source *sourcev1.GitRepository, branch string) (gitrepo.Repository, error)
	// FieldManager writes whatever no Kustomization applies.
	FieldManager string
	Progress     func(format string, args ...any)
}

// Plan is a takeover that the API server has accepted in a dry run.
type Plan struct {
	// Objections are what the takeover would lose.
	Objections []string

	*Flux
	Options
	// objects are Winch's, as they are to be applied.
	objects []*unstructured.Unstructured
	// policy and rendered are set if a Kustomization applies Flux.
	policy   *plan.Policy
	rendered *preview.Render
	// commit is nil if Git needs none, or plays no part.
	commit *commit
	// removed and kept are Flux's own objects that Winch does not have.
	removed, kept []leftover
}

// InstallOptions completes the options of an install that replaces this Flux.
func (f *Flux) InstallOptions(opts install.Options) install.Options {
	opts.Namespace, opts.Components, opts.Profile = f.Namespace, f.Components, ""
	return opts
}

// Plan writes nothing.
func (f *Flux) Plan(ctx context.Context, opts Options) (*Plan, error) {
	opts.Install = f.InstallOptions(opts.Install)
	p := &Plan{Flux: f, Options: opts}
	stock, err := install.Render(opts.Install)
	if err != nil {
		return nil, err
	}
	if f.owner == nil {
		p.objects, err = stock, p.carrySettings(ctx, stock)
	} else {
		err = p.takeFromOwner(ctx, stock)
	}
	for _, step := range []func(context.Context) error{p.checkReplacements, p.checkNamespace, p.dryRun, p.compareRights, p.compareIsolation, p.findLeftovers, p.checkPrunes} {
		if err == nil {
			err = step(ctx)
		}
	}
	for i, objection := range p.Objections {
		p.Objections[i] = p.mask(errors.New(objection)).Error()
	}
	return p, p.mask(err)
}

// mask hides what the owner decrypted or substituted, which a refusal may quote.
func (p *Plan) mask(err error) error {
	if err == nil || p.rendered == nil {
		return err
	}
	if text := p.rendered.Masker().Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// takeFromOwner takes Winch's objects as the owner will render them, with the user's patches.
func (p *Plan) takeFromOwner(ctx context.Context, stock []*unstructured.Unstructured) (err error) {
	if p.rendered, err = p.renderOwner(ctx); err != nil {
		return err
	}
	policy, err := kustomization.Policy(p.owner)
	if err != nil {
		return err
	}
	// What `flux bootstrap` applied would otherwise outlive Flux, and no commit could remove it.
	policy.OverrideManagers = []string{"flux"}
	p.policy = &policy
	for _, manifest := range p.rendered.Manifests {
		object, err := policy.Desired(manifest)
		if err != nil {
			return err
		}
		deployment := asDeployment(object)
		isShard := deployment != nil && recognise.Winch(deployment)
		if isShard || slices.ContainsFunc(stock, func(s *unstructured.Unstructured) bool { return sameObject(s, object) }) {
			p.objects = append(p.objects, object)
		}
	}
	install.Sort(p.objects)
	return nil
}

// sameObject allows for a render that gives a namespace to an object which has none.
func sameObject(stock, rendered *unstructured.Unstructured) bool {
	return stock.GroupVersionKind().GroupKind() == rendered.GroupVersionKind().GroupKind() && stock.GetName() == rendered.GetName() &&
		(stock.GetNamespace() == "" || stock.GetNamespace() == rendered.GetNamespace())
}

// asDeployment returns nil for anything else.
func asDeployment(object *unstructured.Unstructured) *appsv1.Deployment {
	deployment := new(appsv1.Deployment)
	if object.GroupVersionKind() != appsv1.SchemeGroupVersion.WithKind("Deployment") ||
		runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, deployment) != nil {
		return nil
	}
	return deployment
}

func (p *Plan) object(kind, name string) *unstructured.Unstructured {
	return find(p.objects, kind, name)
}

func find(objects []*unstructured.Unstructured, kind, name string) *unstructured.Unstructured {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return nil
}

// successor is the name of the Deployment that does the work of one of Flux's.
func successor(deployment *appsv1.Deployment) string {
	if isFolded(deployment) {
		return componentOf(deployment)
	}
	return deployment.Name
}

func (p *Plan) checkReplacements(context.Context) error {
	for _, deployment := range p.remaining {
		if p.object("Deployment", successor(deployment)) == nil {
			return fmt.Errorf("nothing would replace Flux's Deployment %s: if it is a shard, build it from the same file as the others, or else delete it first", deployment.Name)
		}
	}
	return nil
}

func (p *Plan) installer() install.Installer {
	installer := install.Installer{Config: p.config, FieldManager: p.FieldManager, Progress: p.Progress}
	if p.policy != nil {
		installer.FieldManager = p.policy.FieldManager
	}
	return installer
}

// checkNamespace keeps other programs in Flux's namespace, which restricts no pod, able to start theirs.
func (p *Plan) checkNamespace(ctx context.Context) error {
	const level = "pod-security.kubernetes.io/enforce"
	namespace := p.object("Namespace", p.Namespace)
	if namespace == nil {
		return nil
	}
	err := p.installer().CheckNamespace(ctx, namespace)
	switch {
	case !errors.Is(err, install.ErrLockOut):
		return err
	case p.owner != nil:
		return fmt.Errorf("namespace %s holds %w: move them, or give the Namespace the label %s: privileged, with a patch in kustomization.yaml", p.Namespace, install.ErrLockOut, level)
	}
	p.Progress("warning: namespace %s holds %v, so that is not enforced", p.Namespace, install.ErrLockOut)
	unstructured.RemoveNestedField(namespace.Object, "metadata", "labels", level)
	return nil
}

// dryRun has the API server judge each object, and compares the controllers' settings with Flux's.
func (p *Plan) dryRun(ctx context.Context) error {
	var after []*unstructured.Unstructured
	for _, object := range p.objects {
		result := object.DeepCopy()
		err := p.kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), client.FieldOwner(p.installer().FieldManager), client.ForceOwnership, client.DryRunAll)
		if err != nil {
			return fmt.Errorf("%s %s would be refused: %w", object.GetKind(), object.GetName(), err)
		}
		after = append(after, result)
	}
	if p.owner != nil {
		// The dry run still shows the fields that the takeover will remove.
		after = p.objects
	}
	return p.compareSettings(ctx, after)
}

// checkPrunes objects to all that the owner would prune, other than Flux itself.
func (p *Plan) checkPrunes(ctx context.Context) error {
	if p.owner == nil || !p.owner.Spec.Prune {
		return nil
	}
	stays := map[inventory.ID]bool{}
	for _, manifest := range p.rendered.Manifests {
		id := manifest.ID
		stays[id] = true
		id.Namespace = ""
		stays[id] = true
	}
	for _, left := range slices.Concat(p.removed, p.kept) {
		stays[left.id()] = true
	}
	gone := inventory.FromStatus(p.owner.Status.Inventory)
	for id := range stays {
		delete(gone, id.Key())
	}
	for _, id := range gone.IDs() {
		// An earlier run may have deleted it.
		live := new(metav1.PartialObjectMetadata)
		live.SetGroupVersionKind(id.GroupKind().WithVersion(gone[id.Key()]))
		if err := p.kube.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); apierrors.IsNotFound(err) {
			continue
		}
		p.objectTo("%s would be pruned: if it is in Flux's own file, move it to another; if a commit has removed it, let Flux apply that first", id)
	}
	return nil
}

// Steps says what Run will do.
func (p *Plan) Steps() []string {
	names := make([]string, len(p.remaining))
	for i, deployment := range p.remaining {
		names[i] = deployment.Name
	}
	var steps []string
	if len(names) > 0 {
		steps = append(steps, fmt.Sprintf("stop Flux in namespace %s: %s", p.Namespace, strings.Join(names, ", ")))
	}
	if p.commit != nil && p.commit.needed {
		steps = append(steps, fmt.Sprintf("replace %s on branch %s of %s", p.commit.path, p.commit.repository.Branch, p.commit.repository.URL))
	}
	steps = append(steps, fmt.Sprintf("start Winch's %s, from %s at tag %s", strings.Join(p.Components, ", "), p.Install.Registry, p.Install.Tag))
	for _, left := range p.removed {
		steps = append(steps, "delete Flux's "+left.id().String())
	}
	for _, left := range p.kept {
		steps = append(steps, fmt.Sprintf("keep Flux's %s, %s", left.id(), left.why))
	}
	return steps
}
