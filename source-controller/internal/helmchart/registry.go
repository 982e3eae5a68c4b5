package helmchart

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/helm/index"
	"github.com/winchcd/winch/internal/helm/repository"
	"github.com/winchcd/winch/internal/registry"
	"github.com/winchcd/winch/internal/support"
	"github.com/winchcd/winch/source-controller/internal/helmrepository"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// fullVersion keeps tags such as 20240101 from being the highest version.
var fullVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)

func (b *build) findInRegistry(ctx context.Context, repo *sourcev1.HelmRepository, name, wanted string) (*release, error) {
	ctx, cancel := within(ctx, repo)
	defer cancel()
	base := strings.TrimRight(strings.TrimSpace(repo.Spec.URL), "/") + "/"
	if _, err := registry.ParseURL(base + "chart"); err != nil {
		return nil, source.FetchStall(sourcev1.URLInvalidReason, fmt.Errorf("spec.url: %w", err))
	}
	if _, err := registry.ParseURL(base + name); err != nil {
		return nil, &index.NoMatchError{Message: "a registry's names have only lower-case letters and digits, joined by . _ - or /"}
	}
	route, err := helmrepository.ReadRoute(&repo.Spec, b.secrets(ctx))
	if err != nil {
		return nil, err
	}
	client, err := b.Connector.OpenRegistry(ctx, b.refs, connect.RegistryAccess{
		Namespace: repo.Namespace, URL: base + name, Provider: repo.Spec.Provider,
		SecretRef: repo.Spec.SecretRef, Route: route, Insecure: repo.Spec.Insecure,
	})
	if err != nil {
		return nil, err
	}
	version, digest, err := resolveVersion(ctx, client, name, strings.TrimSpace(wanted))
	if err != nil {
		return nil, err
	}
	type key struct {
		identity           registry.Identity
		repository, digest string
	}
	return &release{
		repo: repo, version: version, registry: client, digest: digest,
		key: key{client.Identity(), client.Repository().Name(), digest.String()},
		get: func(ctx context.Context) ([]byte, error) {
			packed, _, err := b.getLayer(ctx, client, digest.String())
			return packed, err
		},
	}, nil
}

// resolveVersion lists the tags only for a range, or a version that is spelled otherwise there.
func resolveVersion(ctx context.Context, client *registry.Client, name, wanted string) (version string, digest v1.Hash, err error) {
	if tag := registry.TagOfVersion(wanted); fullVersion.MatchString(wanted) && registry.CheckTag(tag) == nil {
		if hash, err := client.Resolve(ctx, tag); !errors.Is(err, registry.ErrNotFound) {
			return wanted, hash, err
		}
	}
	tags, err := client.Tags(ctx)
	if errors.Is(err, registry.ErrNotFound) {
		return "", digest, &index.NoMatchError{Message: fmt.Sprintf("there is no chart '%s'", name)}
	} else if err != nil {
		return "", digest, err
	}
	// Helm passes over tags that start with v, which may be those of images. So they are a last resort.
	bare := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.HasPrefix(tag, "v") && tag != wanted })
	if version, err = chooseTag(bare, name, wanted); err != nil {
		version, err = chooseTag(tags, name, wanted)
	}
	if err != nil {
		return "", digest, err
	}
	digest, err = client.Resolve(ctx, registry.TagOfVersion(version))
	return version, digest, err
}

func chooseTag(tags []string, name, wanted string) (version string, err error) {
	choice := index.NewChoice(wanted)
	for _, tag := range tags {
		if offered := registry.VersionOfTag(tag); (offered == wanted || fullVersion.MatchString(offered)) && choice.Offer(offered) >= 0 {
			version = offered
		}
	}
	return version, choice.Err(name)
}

// readVerifier reads spec.verify.
func (b *build) readVerifier(ctx context.Context) (source.Verifier, error) {
	asked := source.Verification{Spec: b.chart.Spec.Verification, Reason: sourcev1.ChartVerificationErrorReason, PullReason: sourcev1.ChartPullErrorReason}
	if asked.Spec == nil {
		return source.Verifier{}, nil
	}
	if err := support.VerifiedChartSource(b.from); err != nil {
		return source.Verifier{}, source.VerificationFault(err)
	}
	route, err := helmrepository.ReadRoute(&b.from.(*sourcev1.HelmRepository).Spec, b.secrets(ctx))
	if err != nil {
		return source.Verifier{}, b.pullFault(err)
	}
	asked.Route = route
	return b.Signatures.Verifier(b.secrets(ctx), asked)
}

// getLayer returns a chart's package, and the digest of its manifest.
func (b *build) getLayer(ctx context.Context, client *registry.Client, tagOrDigest string) (packed []byte, digest string, err error) {
	manifest, err := client.Artifact(ctx, tagOrDigest)
	if err != nil {
		return nil, "", err
	}
	layer, err := manifest.Layer("")
	if err != nil {
		return nil, "", err
	}
	packed, err = client.ReadBlob(ctx, layer, b.limits.Chart.Size)
	return packed, manifest.Digest.String(), err
}

// openListed returns a client, and the tag or digest, for an index's oci:// URL. It makes no request.
func (b *build) openListed(ctx context.Context, repo *sourcev1.HelmRepository, entry index.Entry) (*registry.Client, string, error) {
	name, reference, err := registry.ParseArtifactURL(registry.TagOfVersion(entry.URLs[0]))
	if err != nil {
		return nil, "", fmt.Errorf("its URL in the index: %w", err)
	}
	if reference == "" {
		reference = registry.TagOfVersion(entry.Version)
	}
	route, err := helmrepository.ReadRoute(&repo.Spec, b.secrets(ctx))
	if err != nil {
		return nil, "", err
	}
	reach := connect.RegistryAccess{Namespace: repo.Namespace, URL: registry.Scheme + name.Name(), Route: route}
	reach.Route.TLS = route.TLS.WithoutClientCertificate()
	if repo.Spec.PassCredentials {
		reach.SecretRef, reach.Route.TLS = repo.Spec.SecretRef, route.TLS
	}
	client, err := b.Connector.OpenRegistry(ctx, b.refs, reach)
	return client, reference, err
}

// getListed returns the package at an index's oci:// URL. The entry's digest may be the manifest's or the package's.
func (b *build) getListed(ctx context.Context, client *registry.Client, reference string, entry index.Entry) ([]byte, error) {
	packed, digest, err := b.getLayer(ctx, client, reference)
	if err != nil || strings.TrimPrefix(digest, "sha256:") == entry.SHA256() {
		return packed, err
	}
	sum := sha256.Sum256(packed)
	return packed, repository.CheckDigest(entry, sum[:])
}
