package validate

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
	renderbuild "github.com/winchcd/winch/internal/render/build"
	"github.com/winchcd/winch/internal/render/substitute"
	"github.com/winchcd/winch/internal/text"
)

// unknown is the value of a variable that only the cluster knows: it stands for itself.
func unknown(name string) string { return "${" + name + "}" }

func isUnknown(value string) bool { return strings.Contains(value, "${") }

func isEncrypted(value string) bool { return strings.Contains(value, "ENC[AES256_GCM,") }

// requestFor also returns the positions in substituteFrom of what no render has.
func (v *validator) requestFor(ctx context.Context, w *world, applier *object) (request render.Request, absent []int, err error) {
	k := applier.kustomization()
	k.Spec.Decryption = nil
	for i, from := range cmp.Or(k.Spec.PostBuild, &kustomizev1.PostBuild{}).SubstituteFrom {
		if w.find(keyOf(applier.cluster, from.Kind, k.Namespace, from.Name)) == nil {
			absent = append(absent, i)
		}
		k.Spec.PostBuild.SubstituteFrom[i].Optional = true
	}
	refs := refwatch.Unwatched(ctx, standIn{world: w, cluster: applier.cluster})
	request, err = kustomization.RenderRequest(ctx, k, refs, kustomization.Options{LenientSubstitution: v.LenientSubstitution})
	return request, absent, err
}

// standIn reads the ConfigMaps and Secrets of the renders in place of the cluster's.
type standIn struct {
	// Reader is nil: only Get is ever called.
	client.Reader
	world   *world
	cluster string
}

func (s standIn) Get(_ context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := "ConfigMap"
	secret, isSecret := into.(*corev1.Secret)
	if isSecret {
		kind = "Secret"
	}
	o := s.world.find(keyOf(s.cluster, kind, name.Namespace, name.Name))
	if o == nil {
		return apierrors.NewNotFound(corev1.Resource(kind), name.Name)
	}
	values := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := o.fields[field].(map[string]any)
		for name, entry := range entries {
			value, isText := entry.(string)
			if plain, err := base64.StdEncoding.DecodeString(value); err == nil && isSecret && field == "data" {
				value = string(plain)
			}
			if isEncrypted(value) || !isText && entry != nil {
				value = unknown(name)
			}
			values[name] = value
		}
	}
	if configMap, isConfigMap := into.(*corev1.ConfigMap); isConfigMap {
		configMap.Data = values
		return nil
	}
	secret.Data = map[string][]byte{}
	for name, value := range values {
		secret.Data[name] = []byte(value)
	}
	return nil
}

// standInForUndefined reports the variables that have no value in objects not yet substituted,
// and gives each a stand-in, so that the render goes on.
func (b *builder) standInForUndefined(objects []*object, substitution *render.Substitution, absent []int) {
	substitution.Always = substitution.Always || len(absent) > 0
	if len(substitution.Variables) == 0 && !substitution.Always {
		return
	}
	defined := maps.Clone(substitution.Variables)
	var shown []string
	for _, o := range objects {
		if asJSON, _ := json.Marshal(o.fields); !isUnknown(string(asJSON)) || !renderbuild.MaySubstitute(asJSON) {
			continue
		}
		eachText("", o.fields, func(path, value string) {
			asJSON, _ := json.Marshal(value)
			for _, name := range substitute.Undefined(asJSON, defined) {
				// In a password that happens to hold ${x}, the name is a piece of the password.
				label := name
				if o.Kind == "Secret" && !strings.HasPrefix(path, "[metadata]") && value != unknown(name) {
					label = "(in a Secret's value)"
				}
				if shown = append(shown, label); len(absent) > 0 || substitution.Strict {
					substitution.Variables[name] = unknown(name)
				}
				if len(absent) == 0 && substitution.Strict {
					line := 1 + strings.Count(value[:max(strings.Index(value, "${"+name), 0)], "\n")
					b.add(Error, placesInScalar(o.locate(path))(line), "variable %s is not set by %s; set it, give it a default, or write $$ for $", label, b.applier.title())
				}
			}
		})
	}
	b.vague = slices.ContainsFunc(slices.Collect(maps.Values(substitution.Variables)), isUnknown)
	slices.Sort(shown)
	b.warnOfAbsent(absent, slices.Compact(shown))
}

func (b *builder) warnOfAbsent(absent []int, undefined []string) {
	for _, i := range absent {
		field := fmt.Sprintf("spec.postBuild.substituteFrom[%d]", i)
		message := fmt.Sprintf("%s: no render defines %s", b.applier.title(), b.applier.refer("", field))
		if len(undefined) > 0 {
			message += ", so these variables are not checked: " + text.List(undefined, ", ")
		}
		if len(undefined) > 0 || !b.spec.PostBuild.SubstituteFrom[i].Optional {
			b.add(Warning, b.applier.at(field), "%s", message)
		}
	}
}

// eachText visits the keys and the strings below a value.
func eachText(path string, value any, visit func(path, text string)) {
	switch value := value.(type) {
	case string:
		visit(path, value)
	case []any:
		for i, item := range value {
			eachText(fmt.Sprintf("%s[%d]", path, i), item, visit)
		}
	case map[string]any:
		for name, child := range value {
			visit(path+"["+name+"]", name)
			eachText(path+"["+name+"]", child, visit)
		}
	}
}
