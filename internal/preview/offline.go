package preview

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
)

var variable = regexp.MustCompile(`\$\{#?([A-Za-z_][A-Za-z0-9_]*)`)

// KeepEncrypted lets an encrypted Secret through a render that has no keys.
var KeepEncrypted = meta.Patch{
	Target: &meta.Selector{Version: "v1", Kind: "Secret"},
	Patch:  fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: any, annotations: {%s: Disabled}}}", kustomizev1.DecryptKey),
}

// Disconnect makes the session read Secrets and ConfigMaps from a file, and need no cluster.
func (s *Kustomization) Disconnect(ctx context.Context, file *File) {
	s.file = file
	s.readFrom(ctx, file)
}

// renderOffline leaves as it is whatever needs a Secret or ConfigMap that the file lacks. It changes k.
func (s *Kustomization) renderOffline(ctx context.Context, k *kustomizev1.Kustomization, open opener) (*Render, error) {
	locked := k.Spec.Decryption != nil && !s.hasKeys(ctx, k)
	if locked {
		s.Warn("nothing is decrypted, since %s holds no Secret of keys", s.file.name)
		k.Spec.Decryption, k.Spec.Patches = nil, append(k.Spec.Patches, KeepEncrypted)
	}
	s.file.missing = nil
	if k.Spec.PostBuild != nil {
		for i := range k.Spec.PostBuild.SubstituteFrom {
			k.Spec.PostBuild.SubstituteFrom[i].Optional = true
		}
	}
	request, err := kustomization.RenderRequest(ctx, k, s.refs, s.Options)
	if err != nil {
		return nil, err
	}
	if len(s.file.missing) > 0 {
		s.Warn("variables that may come from %s are left as they are, since %s does not hold that", strings.Join(s.file.missing, " or "), s.file.name)
		if err := s.keepVariables(ctx, request, open); err != nil {
			return nil, err
		}
	}
	r, err := s.run(ctx, request, open)
	if err == nil && locked {
		for _, object := range r.Objects {
			dropMark(&unstructured.Unstructured{Object: object})
		}
	}
	return r, err
}

func (s *Kustomization) hasKeys(ctx context.Context, k *kustomizev1.Kustomization) bool {
	if k.Spec.Decryption.SecretRef == nil {
		return false
	}
	_, err := s.refs.Get(ctx, refwatch.Secret, k.Namespace, k.Spec.Decryption.SecretRef.Name)
	return !apierrors.IsNotFound(err)
}

// keepVariables makes each variable that has no value stand for itself.
func (s *Kustomization) keepVariables(ctx context.Context, request render.Request, open opener) error {
	variables := request.Substitution.Variables
	request.Substitution = nil
	raw, err := s.run(ctx, request, open)
	if err != nil {
		return err
	}
	for _, manifest := range raw.Manifests {
		for _, match := range variable.FindAllSubmatch(manifest.JSON, -1) {
			name := string(match[1])
			if _, known := variables[name]; !known {
				variables[name] = "${" + name + "}"
			}
		}
	}
	return nil
}

// dropMark takes out what KeepEncrypted added.
func dropMark(object *unstructured.Unstructured) {
	annotations := object.GetAnnotations()
	if object.GetKind() != "Secret" || annotations[kustomizev1.DecryptKey] != "Disabled" {
		return
	}
	if delete(annotations, kustomizev1.DecryptKey); len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}
