// Package kustomization turns a Kustomization's spec into the engine's terms,
// so that the controller and the CLI render and compare alike.
package kustomization

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/render/keyring"
)

// Options are the controller's settings that affect a render. The zero value has its defaults.
type Options struct {
	// LenientSubstitution makes an undefined variable empty instead of an error.
	LenientSubstitution bool
	// AgeSecret holds age keys for a decryption that names no Secret.
	AgeSecret      types.NamespacedName
	VaultAddresses []string
	// Clouds gives a decryption its ServiceAccount's identity. Without it, the process's own serves.
	Clouds                   *cloud.Broker
	DefaultDecryptionAccount string
}

// FileRequest returns the part of a render that needs nothing from a cluster: no variables and no keys.
func FileRequest(k *kustomizev1.Kustomization) render.Request {
	spec := &k.Spec
	request := render.Request{
		Path: spec.Path, CommonMetadata: spec.CommonMetadata, Jsonnet: spec.Jsonnet,
		Overlay: render.Overlay{
			Namespace: spec.TargetNamespace, NamePrefix: spec.NamePrefix, NameSuffix: spec.NameSuffix,
			Patches: spec.Patches, Images: spec.Images, BuildMetadata: spec.BuildMetadata,
			Components: spec.Components, IgnoreMissingComponents: spec.IgnoreMissingComponents,
		},
	}
	// The same objects in another cluster are another render, which needs its own sync.
	if spec.KubeConfig != nil && spec.KubeConfig.SecretRef != nil {
		request.Salt = spec.KubeConfig.SecretRef.Name + "/" + spec.KubeConfig.SecretRef.Key
	} else if spec.KubeConfig != nil && spec.KubeConfig.ConfigMapRef != nil {
		request.Salt = "ConfigMap " + spec.KubeConfig.ConfigMapRef.Name
	}
	return request
}

// RenderRequest returns what to render. The caller sets Schemas.
func RenderRequest(ctx context.Context, k *kustomizev1.Kustomization, refs *refwatch.Reader, options Options) (render.Request, error) {
	request := FileRequest(k)
	if k.Spec.PostBuild != nil {
		if err := addVariables(ctx, k, refs, &request); err != nil {
			return request, err
		}
		request.Substitution.Strict = !options.LenientSubstitution
	}
	var err error
	if k.Spec.Decryption != nil {
		request.Decryption, err = decryption(ctx, k, refs, options)
	}
	return request, err
}

func addVariables(ctx context.Context, k *kustomizev1.Kustomization, refs *refwatch.Reader, request *render.Request) error {
	postBuild := k.Spec.PostBuild
	substitution := &render.Substitution{
		Variables: map[string]string{}, Secret: map[string]bool{}, Always: postBuild.SubstituteStrategy == kustomizev1.SubstituteAlways,
	}
	for i, ref := range postBuild.SubstituteFrom {
		kind := refwatch.Kind(ref.Kind)
		data, uid, err := refs.GetWithUID(ctx, kind, k.Namespace, ref.Name)
		if err != nil && (!ref.Optional || !apierrors.IsNotFound(err)) {
			return fmt.Errorf("spec.postBuild.substituteFrom[%d]: %w", i, err)
		}
		for name, value := range data {
			substitution.Variables[name], substitution.Secret[name] = string(value), kind == refwatch.Secret
		}
		// Only who can read the Secret knows its UID, so the digest lets nobody else guess at its values.
		if kind == refwatch.Secret {
			request.Salt += string(uid)
		}
	}
	for name, value := range postBuild.Substitute {
		substitution.Variables[name], substitution.Secret[name] = value, false
	}
	request.Substitution = substitution
	return nil
}

func decryption(ctx context.Context, k *kustomizev1.Kustomization, refs *refwatch.Reader, options Options) (*render.Decryption, error) {
	decryption := &render.Decryption{VaultAddresses: options.VaultAddresses}
	var err error
	if ref := k.Spec.Decryption.SecretRef; ref != nil {
		if decryption.Keys, err = refs.Get(ctx, refwatch.Secret, k.Namespace, ref.Name); err != nil {
			return nil, fmt.Errorf("spec.decryption.secretRef: %w", err)
		}
	} else if options.AgeSecret.Name != "" {
		if decryption.Keys, err = refs.Get(ctx, refwatch.Secret, options.AgeSecret.Namespace, options.AgeSecret.Name); err != nil {
			return nil, fmt.Errorf("--sops-age-secret: %w", err)
		}
		// Every tenant gets these, so nothing else in the Secret may come along.
		maps.DeleteFunc(decryption.Keys, func(name string, _ []byte) bool { return !strings.HasSuffix(name, ".agekey") })
	}
	named := k.Spec.Decryption.ServiceAccountName
	if account := cmp.Or(named, options.DefaultDecryptionAccount); account != "" && options.Clouds != nil {
		id, err := options.Clouds.Identity(ctx, refs, cloud.Request{Namespace: k.Namespace, ServiceAccount: account})
		switch {
		case err == nil:
			decryption.Account, decryption.AccountFingerprint = id, id.Fingerprint()
		case named != "":
			return nil, fmt.Errorf("spec.decryption.serviceAccountName: %w", err)
		default:
			// Files that need no cloud must not need the default account either.
			decryption.Account = keyring.NoAccount{Err: fmt.Errorf("--default-decryption-service-account: %w", err)}
			decryption.AccountFingerprint = "none"
		}
	}
	return decryption, nil
}

// Manifests names a render's objects for the applier. Its error holds no secret value.
func Manifests(result *render.Result) ([]plan.Manifest, error) {
	manifests := make([]plan.Manifest, len(result.Objects))
	for i, object := range result.Objects {
		var err error
		if manifests[i], err = plan.NewManifest(object.APIVersion, object.Kind, object.Namespace, object.Name, object.JSON); err != nil {
			return nil, result.Secrets.Error(err)
		}
	}
	return manifests, nil
}

// Policy returns how the Kustomization's objects are treated, apart from the controller's flags.
func Policy(k *kustomizev1.Kustomization) (plan.Policy, error) {
	ignore, err := plan.ParseIgnore(k.Spec.Ignore)
	return plan.Policy{
		FieldManager: "kustomize-controller", Owner: types.NamespacedName{Namespace: k.Namespace, Name: k.Name},
		OwnerLabels: plan.OwnerLabels{Name: kustomizev1.NameLabel, Namespace: kustomizev1.NamespaceLabel}, Ignore: ignore,
	}, err
}

// DownloadURL returns where to get an artifact that may be a past one. A commit
// can be packed more than once under one name, so the digest says which is meant.
func DownloadURL(artifact meta.ArtifactReference) string {
	if strings.Contains(artifact.URL, "?") {
		// It is a third party's, and may be signed.
		return artifact.URL
	}
	return artifact.URL + "?digest=" + url.QueryEscape(artifact.Digest)
}
