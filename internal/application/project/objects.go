package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/inventory"
)

// PermitObject checks an object that is to be written or deleted. It is cluster-scoped if id has no namespace.
// The limits in the cluster's Secret count too.
func (p Project) PermitObject(id inventory.ID, cluster destination.Cluster) error {
	if err := p.permitKind(id); err != nil {
		return p.errorf("%w", err)
	}
	limited := len(cluster.Namespaces) > 0
	if id.Namespace == "" {
		if limited && !cluster.ClusterResources {
			return fmt.Errorf("cluster Secret '%s' has namespaces without clusterResources, which forbids %s", cluster.Secret, id)
		}
		return nil
	}
	if err := p.permitDestination(cluster, id.Namespace); err != nil {
		return p.errorf("%w, where %s is", err, id)
	}
	if limited && !slices.Contains(cluster.Namespaces, id.Namespace) {
		return fmt.Errorf("cluster Secret '%s': namespaces does not allow %s", cluster.Secret, id)
	}
	return nil
}

func (p Project) permitKind(id inventory.ID) error {
	isKind := func(pattern argov1.KindPattern) bool {
		return plain.match(pattern.Group, id.Group) && plain.match(pattern.Kind, id.Kind)
	}
	isObject := func(pattern argov1.ClusterKind) bool {
		return isKind(pattern.KindPattern) && (pattern.Name == "" || plain.match(pattern.Name, id.Name))
	}
	switch spec, namespaced := &p.Spec, id.Namespace != ""; {
	case namespaced && slices.ContainsFunc(spec.NamespaceResourceBlacklist, isKind):
		return fmt.Errorf("spec.namespaceResourceBlacklist forbids %s", id)
	case namespaced && spec.NamespaceResourceWhitelist != nil && !slices.ContainsFunc(spec.NamespaceResourceWhitelist, isKind):
		return fmt.Errorf("spec.namespaceResourceWhitelist does not allow %s", id)
	case !namespaced && slices.ContainsFunc(spec.ClusterResourceBlacklist, isObject):
		return fmt.Errorf("spec.clusterResourceBlacklist forbids %s", id)
	case !namespaced && !slices.ContainsFunc(spec.ClusterResourceWhitelist, isObject):
		return fmt.Errorf("spec.clusterResourceWhitelist does not allow %s", id)
	}
	return nil
}

func (p Project) permitDestination(cluster destination.Cluster, namespace string) error {
	// A cluster whose Secret names the project needs no entry.
	allowed := cluster.Project == p.Name
	if !allowed && p.Spec.PermitOnlyProjectScopedClusters {
		return fmt.Errorf("spec.permitOnlyProjectScopedClusters forbids cluster '%s'", cluster.Name)
	}
	onlyVetoes := len(p.Spec.Destinations) > 0
	for i, rule := range p.Spec.Destinations {
		if !isVeto(rule.Server) && !isVeto(rule.Name) && !isVeto(rule.Namespace) {
			onlyVetoes = false
			allowed = allowed || isCluster(rule, cluster) && plain.match(rule.Namespace, namespace)
		} else if vetoes(rule, cluster, namespace) {
			return fmt.Errorf("spec.destinations[%d] forbids namespace '%s' of cluster '%s'", i, namespace, cluster.Name)
		}
	}
	switch {
	case allowed:
		return nil
	case onlyVetoes:
		return fmt.Errorf("spec.destinations has only entries with '!', so it does not allow namespace '%s' of cluster '%s'", namespace, cluster.Name)
	}
	return fmt.Errorf("spec.destinations does not allow namespace '%s' of cluster '%s'", namespace, cluster.Name)
}

func isVeto(pattern string) bool { return strings.HasPrefix(pattern, "!") }

func isServer(pattern string, cluster destination.Cluster) bool {
	return plain.match(strings.TrimRight(pattern, "/"), cluster.Server)
}

func isCluster(rule argov1.Destination, cluster destination.Cluster) bool {
	return isServer(rule.Server, cluster) || plain.match(rule.Name, cluster.Name)
}

// vetoes lets each part with a "!" refuse by itself. A part without one narrows the others, except a name.
func vetoes(rule argov1.Destination, cluster destination.Cluster, namespace string) bool {
	inNamespace := isVeto(rule.Namespace) || plain.match(cmp.Or(rule.Namespace, "*"), namespace)
	onCluster := isVeto(rule.Server) || isVeto(rule.Name) || rule.Server+rule.Name == "" || isCluster(rule, cluster)
	return isVeto(rule.Name) && plain.match(rule.Name[1:], cluster.Name) ||
		isVeto(rule.Server) && isServer(rule.Server[1:], cluster) && inNamespace ||
		isVeto(rule.Namespace) && plain.match(rule.Namespace[1:], namespace) && onCluster
}
