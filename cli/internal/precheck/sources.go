package precheck

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudgit"
	"github.com/winchcd/winch/internal/cloud/cloudregistry"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/registry"
	"github.com/winchcd/winch/internal/support"
)

const useASecret = "give it spec.secretRef, with provider generic"

func checkGitRepository(in *inspection, o *object, repo *sourcev1.GitRepository) {
	spec := &repo.Spec
	if address, err := url.Parse(spec.URL); err == nil && spec.URL != "" && connect.UsesCloud(spec) {
		address.User = nil
		if _, err := cloudgit.Verify(spec.Provider, address.String(), in.trustOf(o, spec.SecretRef)); err != nil {
			o.add(Unsupported, "spec.provider", "%v: %s", err, useASecret)
		}
	}
	if spec.RecurseSubmodules && spec.SecretRef != nil && strings.HasPrefix(spec.URL, "http") {
		o.add(Differs, "spec.recurseSubmodules", "a submodule on another host is fetched without the credentials: use spec.include for a private one")
	}
	if len(spec.SparseCheckout) > 0 {
		o.add(Differs, "spec.sparseCheckout", "a directory that does not exist fails the fetch")
	}
}

func checkOCIRepository(in *inspection, o *object, repo *sourcev1.OCIRepository) {
	spec := &repo.Spec
	if spec.Verification != nil {
		o.refuse(Unsupported, support.Verification(&spec.Verification.OCIVerification))
	}
	if parsed, err := registry.ParseURL(spec.URL); err == nil {
		in.checkRegistry(o, registryUse{"spec.url", spec.URL, parsed.Registry, spec.Provider, spec.Insecure, spec.SecretRef, spec.CertSecretRef})
	}
}

func checkHelmRepository(in *inspection, o *object, repo *sourcev1.HelmRepository) {
	spec := &repo.Spec
	o.refuse(Unsupported, support.HelmRepository(spec))
	if spec.PassCredentials {
		o.add(Differs, "spec.passCredentials", "the credentials do not follow a redirect to another host")
	}
	// The URL may be a bare host, which a chart's name completes.
	if parsed, err := registry.ParseURL(strings.TrimRight(spec.URL, "/") + "/chart"); err == nil && repo.IsStatic() {
		in.checkRegistry(o, registryUse{"spec.url", spec.URL, parsed.Registry, spec.Provider, spec.Insecure, spec.SecretRef, spec.CertSecretRef})
	}
}

func checkImageRepository(in *inspection, o *object, repo *imagev1.ImageRepository) {
	spec := &repo.Spec
	if parsed, err := registry.ParseImage(spec.Image); err == nil {
		in.checkRegistry(o, registryUse{"spec.image", spec.Image, parsed.Registry, spec.Provider, spec.Insecure, spec.SecretRef, spec.CertSecretRef})
	}
	if spec.Suspend {
		o.add(Differs, "spec.suspend", "Flux's stored tags are not taken over: its policies keep their choices, and a new or edited one waits until it is resumed")
	}
}

// registryUse is what three kinds say about their registry.
type registryUse struct {
	field, address     string
	registry           name.Registry
	provider           string
	insecure           bool
	secret, certSecret *meta.LocalObjectReference
}

// azureRegistry ends a host of any of Azure's clouds. Only the controller's environment says which one it is in.
var azureRegistry = regexp.MustCompile(`\.azurecr\.(io|cn|us)$`)

func (in *inspection) checkRegistry(o *object, use registryUse) {
	host := use.registry.RegistryStr()
	if slices.Contains([]string{cloud.AWS, cloud.Azure, cloud.GCP}, use.provider) && use.secret == nil {
		if use.provider == cloud.Azure {
			host = azureRegistry.ReplaceAllString(host, cloud.CurrentAzureCloud().RegistrySuffix)
		}
		if _, err := cloudregistry.Verify(use.provider, host, use.insecure, in.trustOf(o, use.certSecret)); err != nil {
			o.add(Unsupported, "spec.provider", "%v: %s", err, useASecret)
		}
	}
	if use.registry.Scheme() == "http" && !use.insecure && use.certSecret == nil {
		o.add(Differs, use.field, "Flux falls back to plain HTTP for a local or private address, and Winch does not: set spec.insecure if %s has no TLS", host)
	}
	if use.secret != nil && !registry.NamesHost(use.address) && len(in.secret(o.GetNamespace(), use.secret.Name)["password"]) > 0 {
		o.add(Unsupported, use.field, "it names no host, so the bare password of spec.secretRef is not sent: name the host, or use a .dockerconfigjson")
	}
}

// trustOf returns the certificates in a Secret. One that cannot be read has none.
func (in *inspection) trustOf(o *object, secret *meta.LocalObjectReference) (trust access.TLS) {
	if secret != nil {
		trust, _ = access.ReadTLS(in.secret(o.GetNamespace(), secret.Name))
	}
	return trust
}

func checkHelmChart(in *inspection, o *object, chart *sourcev1.HelmChart) {
	if spec := &chart.Spec; spec.Verification != nil {
		o.refuse(Unsupported, support.Verification(spec.Verification))
		o.refuse(Unsupported, in.verifiableChart(spec.SourceRef.Kind, o.GetNamespace(), spec.SourceRef.Name))
	}
}

// verifiableChart finds no fault with a HelmRepository that is not at hand.
func (in *inspection) verifiableChart(kind, namespace, name string) (err error) {
	if kind != sourcev1.HelmRepositoryKind && kind != "" {
		return support.VerifiedChartSource(sourcev1.NewSource(kind))
	}
	for _, found := range in.find(kind, namespace, name) {
		if repo := (&sourcev1.HelmRepository{}); found.decode(repo) {
			if err = support.VerifiedChartSource(repo); err == nil {
				break
			}
		}
	}
	return err
}

func checkBucket(in *inspection, o *object, bucket *sourcev1.Bucket) {
	spec := &bucket.Spec
	o.refuse(Unsupported, support.Bucket(spec))
	if spec.Provider != sourcev1.ProviderAWS || spec.SecretRef != nil || spec.Endpoint == "" {
		return
	}
	if err := cloud.VerifyTLS(in.trustOf(o, spec.CertSecretRef)); err != nil {
		o.add(Unsupported, "spec.certSecretRef", "%v: %s", err, useASecret)
	}
	const variable = "AWS_ENDPOINT_URL_S3"
	if spec.Insecure || !cloud.IsAmazonS3(spec.Endpoint) {
		level := Unsupported
		if slices.ContainsFunc(in.controllers, func(c *controller) bool { return c.name == sourceController && c.variables[variable] != "" }) {
			level = Differs
		}
		o.add(level, "spec.endpoint", "a cloud identity goes only to Amazon S3 over HTTPS, or to the controller's %s: for another service, %s", variable, useASecret)
	}
}
