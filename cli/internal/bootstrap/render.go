package bootstrap

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/gitrepo"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/recognise"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/workcopy"
)

// rendered is Winch as the root Kustomization will apply it, with the user's patches.
type rendered struct {
	// components are in the order to apply them, the Namespace first.
	components   []*unstructured.Unstructured
	source, root *unstructured.Unstructured
	secrets      *redact.Values
	// all is everything in the path, or if unbuilt says why that is unknown, in Winch's folder.
	all     []*unstructured.Unstructured
	unbuilt error
}

// withoutSecrets lets a folder render although its Secrets may be encrypted.
var withoutSecrets = meta.Patch{
	Target: &meta.Selector{Version: "v1", Kind: "Secret"},
	Patch:  "{apiVersion: v1, kind: Secret, metadata: {name: any}, $patch: delete}",
}

// render builds Winch's folder, to learn which objects are Winch's and what the root says.
// It then builds the whole path as that root will, since patches may lie there too.
func (b *Bootstrap) render(ctx context.Context, files []git.File, edits []git.Edit) (rendered, error) {
	renderer := render.New(render.Options{})
	defer renderer.Close()
	tree, err := newCheckout(renderer, files, edits)
	if err != nil {
		return rendered{}, err
	}
	defer tree.remove()

	own, secrets, err := tree.build(ctx, "", render.Request{Path: b.folder(), Overlay: render.Overlay{Patches: []meta.Patch{withoutSecrets}}})
	if err != nil {
		return rendered{}, fmt.Errorf("%s does not build, so nothing was changed: %w", b.folder(), err)
	}
	alone, missing := b.pick(own, own, secrets)
	if missing != "" {
		return alone, fmt.Errorf("%s does not yield %s: list %s and %s under resources in its kustomization.yaml", b.folder(), missing, componentsFile, syncFile)
	}
	var root kustomizev1.Kustomization
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(alone.root.Object, &root); err != nil {
		return alone, fmt.Errorf("%s in %s: %w", describe(alone.root), b.folder(), err)
	}
	ignore := field(alone.source, "spec", "ignore")
	// The cluster may have keys or credentials that this machine lacks. The second request needs fewer.
	keyless := kustomization.FileRequest(&root)
	keyless.Overlay.Patches = append(slices.Clone(keyless.Overlay.Patches), withoutSecrets)
	requests := []render.Request{keyless}
	var all []*unstructured.Unstructured
	request, err := b.requestAsRoot(ctx, &root)
	if err == nil {
		requests = []render.Request{request, keyless}
		all, secrets, err = tree.build(ctx, ignore, request)
	}
	if alone.unbuilt = err; err != nil {
		if len(edits) == 0 || ctx.Err() != nil {
			return alone, ctx.Err()
		}
		return alone, b.checkNotBroken(ctx, tree, files, ignore, requests)
	}
	if install.RefuseFlux(deploymentsAmong(all)) != nil {
		return alone, errFluxInGit(b.Path)
	}
	whole, missing := b.pick(all, own, secrets)
	if missing != "" {
		return whole, fmt.Errorf("%s does not yield %s, so Winch would not manage itself: list %s under resources in its kustomization.yaml", b.Path, missing, b.name())
	}
	return whole, nil
}

func (b *Bootstrap) requestAsRoot(ctx context.Context, root *kustomizev1.Kustomization) (render.Request, error) {
	reader, err := client.New(b.Config, client.Options{})
	if err != nil {
		return render.Request{}, err
	}
	return kustomization.RenderRequest(ctx, root, refwatch.Unwatched(ctx, reader), kustomization.Options{})
}

// checkNotBroken refuses edits with which the path fails a build that it passes without them.
func (b *Bootstrap) checkNotBroken(ctx context.Context, edited checkout, files []git.File, ignore string, requests []render.Request) error {
	unedited, err := newCheckout(edited.renderer, files, nil)
	if err != nil {
		return err
	}
	defer unedited.remove()
	for _, request := range requests {
		before, _, err := unedited.build(ctx, ignore, request)
		if err != nil {
			continue
		}
		if install.RefuseFlux(deploymentsAmong(before)) != nil {
			return errFluxInGit(b.Path)
		}
		if _, _, err := edited.build(ctx, ignore, request); err != nil {
			return fmt.Errorf("%s builds now, and would not with this commit: %w\n"+
				"nothing was changed: if Winch's manifests or the root are there under another name, move them to %s and %s in %s",
				b.Path, err, componentsFile, syncFile, b.folder())
		}
	}
	return ctx.Err()
}

// pick takes from all what must be there before the first sync: the root objects, and of own
// whatever a pod may need. The rest is left to the controller. missing names what Winch cannot do without.
func (b *Bootstrap) pick(all, own []*unstructured.Unstructured, secrets *redact.Values) (r rendered, missing string) {
	r.all, r.secrets = all, secrets
	for _, object := range all {
		kind, inNamespace := object.GroupVersionKind(), object.GetNamespace() == b.name()
		isOwn := slices.ContainsFunc(own, func(o *unstructured.Unstructured) bool {
			return o.GroupVersionKind() == kind && describe(o) == describe(object)
		})
		builtIn := !strings.Contains(kind.Group, ".") || (strings.HasSuffix(kind.Group, ".k8s.io") && install.IsMarked(object)) || kind.Group == "rbac.authorization.k8s.io"
		switch named := inNamespace && object.GetName() == b.name(); {
		case named && kind.Group == sources.Group && kind.Kind == sourcev1.GitRepositoryKind:
			r.source = object
		case named && kind.Group == roots.Group && kind.Kind == "Kustomization":
			r.root = object
		case inNamespace && kind.Group == "" && kind.Kind == "Secret":
			r.components = append(r.components, object)
		case isOwn && builtIn && kind.Group != "batch" && (inNamespace || object.GetNamespace() == ""):
			r.components = append(r.components, object)
		default:
			continue
		}
		// With the labels that the controller adds, its first pass finds nothing to change.
		labels := object.GetLabels()
		if labels == nil {
			labels = map[string]string{}
		}
		labels[kustomizev1.NameLabel], labels[kustomizev1.NamespaceLabel] = b.name(), b.name()
		object.SetLabels(labels)
	}
	install.Sort(r.components)
	for _, name := range essential {
		if !slices.Contains(r.controllers(), name) {
			return r, "the Deployment " + name
		}
	}
	switch {
	case r.source == nil:
		return r, "the GitRepository " + b.name()
	case r.root == nil:
		return r, "the Kustomization " + b.name()
	}
	return r, ""
}

// controllers names the Deployments that are Winch's.
func (r rendered) controllers() []string {
	var names []string
	for _, deployment := range deploymentsAmong(r.components) {
		if recognise.Winch(&deployment) {
			names = append(names, deployment.Name)
		}
	}
	return names
}

type checkout struct {
	dir      string
	renderer *render.Renderer
}

func newCheckout(renderer *render.Renderer, files []git.File, edits []git.Edit) (checkout, error) {
	dir, err := os.MkdirTemp("", "winch-bootstrap-")
	if err != nil {
		return checkout{}, err
	}
	c := checkout{dir: dir, renderer: renderer}
	if err := gitrepo.Checkout(dir, files, edits); err != nil {
		c.remove()
		return c, fmt.Errorf("checking out the repository: %w", err)
	}
	return c, nil
}

func (c checkout) remove() { _ = os.RemoveAll(c.dir) }

func (c checkout) build(ctx context.Context, ignore string, request render.Request) ([]*unstructured.Unstructured, *redact.Values, error) {
	open := func(ctx context.Context) (*artifact.Artifact, error) { return workcopy.Snapshot(ctx, c.dir, ignore) }
	result, err := c.renderer.Render(ctx, "", render.Source{Open: open}, request)
	if err != nil {
		return nil, nil, err
	}
	objects := make([]*unstructured.Unstructured, len(result.Objects))
	for i, object := range result.Objects {
		objects[i] = &unstructured.Unstructured{}
		if err := objects[i].UnmarshalJSON(object.JSON); err != nil {
			return nil, nil, result.Secrets.Error(err)
		}
	}
	return objects, result.Secrets, nil
}
