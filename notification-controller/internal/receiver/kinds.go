package receiver

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	"github.com/winchcd/winch/internal/cluster"
)

// knownVersions needs no discovery, and wins over other projects' kinds of the same name.
var knownVersions = map[string]string{
	"Bucket":                "source.toolkit.fluxcd.io/v1",
	"ExternalArtifact":      "source.toolkit.fluxcd.io/v1",
	"GitRepository":         "source.toolkit.fluxcd.io/v1",
	"HelmChart":             "source.toolkit.fluxcd.io/v1",
	"HelmRepository":        "source.toolkit.fluxcd.io/v1",
	"OCIRepository":         "source.toolkit.fluxcd.io/v1",
	"ArtifactGenerator":     "source.extensions.fluxcd.io/v1beta1",
	"Kustomization":         "kustomize.toolkit.fluxcd.io/v1",
	"HelmRelease":           "helm.toolkit.fluxcd.io/v2",
	"ImagePolicy":           "image.toolkit.fluxcd.io/v1",
	"ImageRepository":       "image.toolkit.fluxcd.io/v1",
	"ImageUpdateAutomation": "image.toolkit.fluxcd.io/v1",
	"Application":           "argoproj.io/v1alpha1",
	"ApplicationSet":        "argoproj.io/v1alpha1",
}

func resolveKind(ctx context.Context, local *cluster.Cluster, selector notificationv1.ObjectSelector) (cluster.Resource, error) {
	if selector.APIVersion != "" {
		return local.Resolve(ctx, schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind))
	}
	if version, known := knownVersions[selector.Kind]; known {
		return local.ResolveAny(ctx, schema.FromAPIVersionAndKind(version, selector.Kind))
	}
	served, err := local.Capabilities(ctx)
	if err != nil {
		return cluster.Resource{}, err
	}
	byGroup := map[string]schema.GroupVersionKind{}
	for _, api := range served.APIs {
		if version, matches := strings.CutSuffix(api, "/"+selector.Kind); matches {
			kind := schema.FromAPIVersionAndKind(version, selector.Kind)
			byGroup[kind.Group] = kind
		}
	}
	kinds := slices.Collect(maps.Values(byGroup))
	switch len(kinds) {
	case 0:
		return cluster.Resource{}, fmt.Errorf("%w: %s", cluster.ErrUnknownKind, selector.Kind)
	case 1:
		return local.Resolve(ctx, kinds[0])
	}
	versions := make([]string, len(kinds))
	for i, kind := range kinds {
		versions[i] = path.Join(kind.Group, kind.Version)
	}
	slices.Sort(versions)
	return cluster.Resource{}, fmt.Errorf("apiVersion is required, because the kind %s is in %s", selector.Kind, strings.Join(versions, " and "))
}
