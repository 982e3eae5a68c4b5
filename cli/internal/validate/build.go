package validate

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/winchcd/winch/cli/internal/crdcheck"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/render"
)

// build is what one Kustomization renders.
type build struct {
	applier *object
	visit   Visit
	objects []*object
	findings
}

// builder does one build.
type builder struct {
	*outline
	run     *validator
	request render.Request
	// cluster is the one that the objects go to.
	cluster string
}

func (v *validator) build(ctx context.Context, w *world, applier *object) (*build, error) {
	k := applier.kustomization()
	b := &build{applier: applier, visit: Visit{Namespace: k.Namespace, Name: k.Name, Path: k.Spec.Path}}
	var from source
	var err error
	if applier.Kind == "" {
		from.files, err = v.folder(ctx, v.Root, "")
	} else {
		ref := applier.refer("", "spec.sourceRef")
		b.visit.Source = ref.String()
		from, err = v.source(ctx, w, ref, nil)
	}
	if err != nil {
		return nil, err
	}
	request, absent, err := v.requestFor(ctx, w, applier)
	if err != nil {
		return nil, err
	}
	variables, _ := json.Marshal(request.Substitution) // It holds only text.
	id := fmt.Sprint(applier.key, applier.at("spec"), applier.fields["spec"], from.id(), string(variables), absent)
	if v.builds[id] != nil {
		return v.builds[id], nil
	}
	v.builds[id], b.findings = b, slices.Clone(from.faults)
	if !b.canStart(from, k.Spec.Path) {
		return b, nil
	}

	doer := &builder{outline: newOutline(from.files, applier, &k.Spec), run: v, request: request, cluster: applier.cluster}
	if k.Spec.KubeConfig != nil {
		doer.cluster += "/" + k.Namespace + "/" + kustomization.FileRequest(k).Salt
	}
	b.objects, err = doer.makeObjects(ctx, absent)
	b.findings, b.visit.Checked, b.visit.Objects = append(b.findings, doer.findings...), true, len(b.objects)
	switch {
	case len(b.objects) > 0 || doer.lost || len(doer.findings) > 0:
	case cleanPath(k.Spec.Path) == v.Entry && from.dir == v.Root:
		b.add(Error, applier.at("spec.path"), "the entry path holds no objects: name the folder that a cluster syncs, such as clusters/prod")
	case k.Spec.Sync == nil || !k.Spec.Sync.AllowEmpty:
		b.add(Warning, applier.at("spec.path"), "%s renders no objects", applier.title())
	}
	return b, err
}

// canStart reports why there is nothing to render, if so.
func (b *build) canStart(from source, specPath string) bool {
	name, dir := b.applier.title(), cleanPath(specPath)
	switch {
	case b.applier.Kind != "" && (b.applier.text("spec.sourceRef.kind") == "" || b.applier.text("spec.sourceRef.name") == ""):
		// The object's own check reports it.
	case from.undefined:
		b.add(Warning, b.applier.at("spec.sourceRef"), "%s is not checked: %s", name, from.why)
	case from.files == nil:
		b.add(NotChecked, b.applier.at("spec.sourceRef"), "%s: %s", name, from.why)
	case isUnknown(specPath) && b.applier.outline != nil && b.applier.outline.vague:
		b.add(NotChecked, b.applier.at("spec.path"), "%s: spec.path holds a variable whose value is not known", name)
	case from.Stat(dir).Kind == artifact.Missing && fs.ValidPath(dir):
		severity, why := from.explainAbsence(dir)
		b.add(severity, b.applier.at("spec.path"), "%s: spec.path %q %s", name, specPath, why)
		b.visit.Checked = severity == Error
	default:
		return true
	}
	return false
}

// makeObjects renders and checks. absent is as requestFor returns it.
func (b *builder) makeObjects(ctx context.Context, absent []int) ([]*object, error) {
	// Nothing says which variables the cluster has for a path that no Kustomization names.
	b.vague = b.applier.Kind == ""
	substitution := b.request.Substitution
	result, err := b.renderPastErrors(ctx, nil)
	if result == nil {
		return nil, err
	}
	objects := b.trace(result, nil)
	if substitution != nil {
		b.standInForUndefined(objects, substitution, absent)
		if result, err = b.renderPastErrors(ctx, substitution); result == nil {
			return nil, err
		}
		objects = b.trace(result, objects)
	}
	b.run.secrets.Merge(result.Secrets)
	for i, o := range objects {
		b.checkObject(o, result.Objects[i])
	}
	return objects, nil
}

// render takes only the first so many steps.
func (b *builder) render(ctx context.Context, substitution *render.Substitution, count int) (*render.Result, error) {
	request := b.request
	request.Substitution = substitution
	request.Overlay.Components = kept(b.spec.Components, b.specComponents, count)
	request.Overlay.Patches = kept(b.spec.Patches, b.specPatches, count)
	if b.spec.Decryption != nil {
		request.Overlay.Patches = append(request.Overlay.Patches, preview.KeepEncrypted)
	}
	request.Overlay.BuildMetadata = append(slices.Clip(request.Overlay.BuildMetadata), types.OriginAnnotations)
	request.Schemas = func(_ context.Context, version schema.GroupVersion) ([]byte, error) { return crdcheck.OpenAPI(version) }
	open := func(context.Context) (*artifact.Artifact, error) { return b.Edited(b.edits(count)), nil }
	return b.run.renderer.Render(ctx, "", render.Source{Open: open}, request)
}
