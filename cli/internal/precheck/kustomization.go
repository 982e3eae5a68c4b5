package precheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/preview"
)

func (f *forecast) previewKustomization(ctx context.Context) error {
	k := &kustomizev1.Kustomization{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(f.object.Object, k); err != nil {
		return err
	}
	ref := k.Spec.SourceRef
	f.source.Kind, f.source.Namespace, f.source.Name = ref.Kind, cmp.Or(ref.Namespace, k.Namespace), ref.Name
	if err := f.checkSourceNamespace(ref.Namespace); err != nil {
		return err
	}
	session := &preview.Kustomization{Wanted: k, Deployed: k, Options: kustomization.Options{
		LenientSubstitution: !f.controller.gate("StrictPostBuildSubstitutions", true),
		AgeSecret:           types.NamespacedName{Namespace: f.controller.GetNamespace(), Name: f.controller.value("sops-age-secret")},
	}}
	defer session.Close()
	if err := f.connect(ctx, &session.Session); err != nil {
		return err
	}
	r, err := session.Render(ctx)
	if err != nil {
		return err
	}
	f.keep(r)
	mask := r.Masker().Text
	for _, manifest := range r.Manifests {
		if manifest.Hook == nil {
			f.claim(manifest.ID.Key(), mask(manifest.ID.String()))
		}
	}
	c, err := session.Compare(ctx, r, false)
	if err != nil {
		return err
	}
	if c.Empty && len(c.Items) > 0 && (k.Spec.Sync == nil || !k.Spec.Sync.AllowEmpty) {
		f.add(Differs, "", "the render is empty, so Winch holds it with PruneBlocked where Flux prunes everything: `winch sync --prune` goes ahead")
		return nil
	}
	for _, item := range c.Items {
		if item.Kind == meta.DifferencePrune && item.Note != "" && item.Problem == "" {
			f.add(Differs, "", "%s is no longer rendered, and is kept: %s", nameOf(item), item.Note)
		} else {
			f.take(item)
		}
	}
	// Where Winch has synced this render already, its hooks have had their turn.
	if len(k.Status.Syncs) > 0 && k.Status.Syncs[0].Digest == r.Digest {
		return nil
	}
	f.addHooks(r)
	return nil
}

func (f *forecast) addHooks(r *preview.Render) {
	for _, phase := range []meta.Phase{meta.PhasePreSync, meta.PhaseSync, meta.PhasePostSync} {
		for _, m := range r.Manifests {
			if m.Hook != nil && slices.Contains(m.Hook.Phases, phase) {
				f.Steps = append(f.Steps, Step{Action: Hook, Object: r.Masker().Text(m.ID.String() + m.Hook.GenerateName), Note: fmt.Sprintf("runs in %s", phase)})
			}
		}
	}
}
