package sources

import (
	"maps"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/registry"
)

// source is an object of one of the kinds that are made here.
type source interface {
	lifecycle.Object
	sourcev1.Source
}

var kinds = []string{sourcev1.GitRepositoryKind, sourcev1.OCIRepositoryKind, sourcev1.HelmChartKind, sourcev1.HelmRepositoryKind}

// newSource returns nil for a kind that cannot be one.
func newSource(kind string) source {
	object, _ := sourcev1.NewSource(kind).(source)
	return object
}

// These follow a source's name in those of its Secrets.
const (
	loginSuffix = "-login"
	proxySuffix = "-proxy"
	keysSuffix  = "-keys"
)

var suffixes = []string{loginSuffix, proxySuffix, keysSuffix}

// blueprint is a source as it should be.
type blueprint struct {
	argov1.SourceReference
	// secrets are by suffix.
	secrets map[string]entries
	// shape sets the spec, with the CRD's defaults. It leaves suspend and timeout, which people may set.
	shape func(object source, interval metav1.Duration)
}

// refTo returns a reference to one of the Secrets, or nil if it would hold nothing of use.
func (b blueprint) refTo(suffix string, needed entries) *meta.LocalObjectReference {
	if len(needed) == 0 {
		return nil
	}
	return &meta.LocalObjectReference{Name: b.Name + suffix}
}

// blueprints returns one for each of the wish's names.
func (w wish) blueprints(names []argov1.SourceReference, trusted trust) ([]blueprint, error) {
	c, err := w.connection(trusted)
	if err != nil {
		return nil, err
	}
	login := maps.Clone(c.login)
	maps.Copy(login, c.certificates)
	b := blueprint{SourceReference: names[0], secrets: map[string]entries{loginSuffix: login, proxySuffix: c.proxy}}
	if len(w.signers) > 0 {
		if b.secrets[keysSuffix], err = trusted.signingKeys(w.signers); err != nil {
			return nil, err
		}
	}
	b.shape = func(object source, interval metav1.Duration) {
		switch object := object.(type) {
		case *sourcev1.GitRepository:
			object.Spec = w.gitSpec(b, c, object.Spec, interval)
		case *sourcev1.OCIRepository:
			object.Spec = w.ociSpec(b, c, object.Spec, interval)
		case *sourcev1.HelmRepository:
			object.Spec = w.helmSpec(b, c, object.Spec, interval)
		case *sourcev1.HelmChart:
			object.Spec = sourcev1.HelmChartSpec{
				Chart: w.chart, Version: w.revision, ReconcileStrategy: sourcev1.ReconcileStrategyChartVersion,
				SourceRef: sourcev1.HelmChartSourceReference{Kind: b.Kind, Name: b.Name}, Interval: interval, Suspend: object.Spec.Suspend,
			}
		}
	}
	if w.kind == sourcev1.HelmChartKind {
		return []blueprint{b, {SourceReference: names[1], shape: b.shape}}, nil
	}
	return []blueprint{b}, nil
}

func (w wish) gitSpec(b blueprint, c connection, old sourcev1.GitRepositorySpec, interval metav1.Duration) sourcev1.GitRepositorySpec {
	spec := sourcev1.GitRepositorySpec{
		URL: w.url(), Revision: w.revision, TagPrefix: w.tagPrefix, KeepAllFiles: true, ResolveSymlinks: true, RecurseSubmodules: true,
		SecretRef: b.refTo(loginSuffix, b.secrets[loginSuffix]), ProxySecretRef: b.refTo(proxySuffix, c.proxy),
		Interval: interval, Timeout: old.Timeout, Suspend: old.Suspend,
	}
	if c.gitHubApp {
		spec.Provider = sourcev1.ProviderGitHub
	}
	if keys := b.refTo(keysSuffix, b.secrets[keysSuffix]); keys != nil {
		spec.Verification = &sourcev1.GitVerification{Mode: sourcev1.VerifyTagOrHEAD, SecretRef: *keys}
	}
	return spec
}

func (w wish) ociSpec(b blueprint, c connection, old sourcev1.OCIRepositorySpec, interval metav1.Duration) sourcev1.OCIRepositorySpec {
	return sourcev1.OCIRepositorySpec{
		URL: w.url(), Reference: ociReference(w.revision), Provider: sourcev1.ProviderGeneric, Insecure: c.plainHTTP,
		// Extracting would apply ignore rules, and drop links in silence.
		LayerSelector: &sourcev1.OCILayerSelector{Operation: sourcev1.OCILayerCopy},
		SecretRef:     b.refTo(loginSuffix, c.login), CertSecretRef: b.refTo(loginSuffix, c.certificates), ProxySecretRef: b.refTo(proxySuffix, c.proxy),
		Interval: interval, Timeout: old.Timeout, Suspend: old.Suspend,
	}
}

func ociReference(revision string) *sourcev1.OCIReference {
	_, notDigest := registry.ParseDigest(revision)
	_, notVersion := semver.NewVersion(revision)
	_, notRange := semver.NewConstraint(revision)
	switch {
	case revision == headRevision:
		return &sourcev1.OCIReference{Tag: "latest"}
	case notDigest == nil:
		return &sourcev1.OCIReference{Digest: revision}
	case notRange == nil && notVersion != nil:
		return &sourcev1.OCIReference{SemVer: revision}
	}
	return &sourcev1.OCIReference{Tag: registry.TagOfVersion(revision)}
}

func (w wish) helmSpec(b blueprint, c connection, old sourcev1.HelmRepositorySpec, interval metav1.Duration) sourcev1.HelmRepositorySpec {
	spec := sourcev1.HelmRepositorySpec{
		URL: w.url(), PassCredentials: w.passCredentials, Provider: sourcev1.ProviderGeneric,
		SecretRef: b.refTo(loginSuffix, c.login), CertSecretRef: b.refTo(loginSuffix, c.certificates), ProxySecretRef: b.refTo(proxySuffix, c.proxy),
		Interval: interval, Timeout: old.Timeout, Suspend: old.Suspend,
	}
	if w.address.IsRegistry() {
		spec.Type, spec.Insecure = sourcev1.HelmRepositoryTypeOCI, c.plainHTTP
	}
	return spec
}
