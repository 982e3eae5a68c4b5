package apprender

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
)

// output is what one source yields. It is never changed once it is in a part.
type output struct {
	sourceType argov1.SourceType
	manifests  []plan.Manifest
	secrets    *redact.Values
	charts     []argov1.ChartDependency
	// sum is the source's share of the digest.
	sum hash
}

// finish turns rendered objects into the engine's manifests.
func (s *source) finish(sourceType argov1.SourceType, objects []render.Object, secrets *redact.Values) (*output, error) {
	out := &output{sourceType: sourceType, secrets: secrets, manifests: make([]plan.Manifest, 0, len(objects))}
	sum := sha256.New()
	for _, object := range objects {
		encoded, err := translateHelm(object.JSON)
		if err != nil {
			return nil, secrets.Error(err)
		} else if encoded == nil {
			continue
		}
		manifest, err := plan.NewManifest(object.APIVersion, object.Kind, s.namespaceOf(object), object.Name, encoded)
		if err != nil {
			return nil, secrets.Error(err)
		}
		if object.Name == "" && manifest.Hook == nil {
			return nil, fmt.Errorf("a %s has no metadata.name; only a hook, with the annotation %s or %s, may have generateName instead",
				object.Kind, meta.HookAnnotation, helmHook)
		}
		fmt.Fprintf(sum, "%q %s\n", manifest.ID.Namespace, encoded)
		out.manifests = append(out.manifests, manifest)
	}
	sum.Sum(out.sum[:0])
	return out, nil
}

// namespaceOf knows only which built-in kinds have none. The others lose theirs when they are applied.
func (s *source) namespaceOf(object render.Object) string {
	if openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: object.APIVersion, Kind: object.Kind}) {
		return ""
	}
	return cmp.Or(object.Namespace, s.App.Spec.Destination.Namespace)
}

// combine joins the sources' objects. Of those with one identity, the last is kept.
func combine(parts []*part, salt string) *Result {
	result := &Result{Secrets: secretsOf(parts)}
	digest := hmac.New(sha256.New, []byte(salt))
	position := map[inventory.ID]int{}
	repeated := map[inventory.ID]bool{}
	for _, part := range parts {
		result.Types = append(result.Types, part.sourceType)
		result.Charts = appendNew(result.Charts, part.charts...)
		if len(part.manifests) > 0 {
			digest.Write(part.sum[:])
		}
		for _, manifest := range part.manifests {
			i, seen := position[manifest.ID]
			if !seen || manifest.ID.Name == "" {
				position[manifest.ID] = len(result.Manifests)
				result.Manifests = append(result.Manifests, manifest)
				continue
			}
			result.Manifests[i] = manifest
			if !repeated[manifest.ID] {
				repeated[manifest.ID] = true
				result.Repeated = append(result.Repeated, manifest.ID)
			}
		}
	}
	result.Digest = fmt.Sprintf("sha256:%x", digest.Sum(nil))
	result.Summary = summarize(result.Manifests)
	return result
}

// secretsOf passes over the parts that are nil.
func secretsOf(parts []*part) *redact.Values {
	secrets := redact.New()
	for _, part := range parts {
		if part != nil {
			secrets.Merge(part.secrets)
		}
	}
	return secrets
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
