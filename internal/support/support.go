// Package support says what Winch refuses in a spec that the schema accepts. The
// controllers and `winch migrate --check` both ask it, so they cannot disagree.
// Each error starts with the field at fault.
package support

import (
	"errors"
	"slices"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Bucket refuses a provider that does not speak S3.
func Bucket(spec *sourcev1.BucketSpec) error {
	if spec.Provider == sourcev1.ProviderGCP || spec.Provider == sourcev1.ProviderAzure {
		return lifecycle.Unsupported("spec.provider %q", spec.Provider)
	}
	return nil
}

// Verification refuses every verifier but cosign. It takes nil for none.
func Verification(spec *sourcev1.OCIVerification) error {
	if spec != nil && spec.Provider != "" && spec.Provider != "cosign" {
		return lifecycle.Unsupported("spec.verify.provider %q", spec.Provider)
	}
	return nil
}

// VerifiedChartSource refuses a source whose charts have no signatures to verify.
func VerifiedChartSource(from sourcev1.Source) error {
	if repo, isRepository := from.(*sourcev1.HelmRepository); isRepository && repo.IsStatic() {
		return nil
	}
	return lifecycle.Unsupported("spec.verify without a HelmRepository of type oci")
}

// HelmRepository refuses a restriction that nothing would enforce.
func HelmRepository(spec *sourcev1.HelmRepositorySpec) error {
	if spec.AccessFrom != nil {
		return lifecycle.Unsupported("spec.accessFrom")
	}
	return nil
}

// HelmRelease refuses the parts of spec.sync that only a Kustomization has.
func HelmRelease(spec *helmv2.HelmReleaseSpec) error {
	if sync := spec.Sync; sync != nil && (sync.SelfHeal != nil || sync.RollbackOnFailure) {
		return lifecycle.Stall(meta.UnsupportedReason, errors.New(
			"spec.sync.selfHeal and rollbackOnFailure are for Kustomizations: use spec.driftDetection.mode and spec.upgrade.remediation"))
	}
	return nil
}

var missingProviders = []string{
	"azureeventhub", "datadog", "giteapullrequestcomment", "githubpullrequestcomment", "gitlabmergerequestcomment",
	"googlepubsub", "lark", "nats", "otel", "sentry", "webex", "zulip",
}

// ProviderType refuses a service that notification-controller cannot send to.
func ProviderType(name string) error {
	if slices.Contains(missingProviders, name) {
		return lifecycle.Unsupported("spec.type %q", name)
	}
	return nil
}
