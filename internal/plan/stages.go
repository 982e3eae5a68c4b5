package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/internal/inventory"
)

// Stage is a set of objects that is validated whole before any of it is written.
type Stage struct {
	Manifests []Manifest
	// Wait is true if later stages need these objects to be ready.
	Wait bool
}

// Stages sorts manifests into the order in which they are applied.
func (p *Policy) Stages(manifests []Manifest) []Stage {
	const definitions, classes, custom, rest = 0, 1, 2, 3
	stages := []Stage{definitions: {Wait: true}, classes: {Wait: p.Application == nil}, custom: {}, rest: {}}
	early := p.earlyKinds(manifests)
	for _, manifest := range manifests {
		id, stage := manifest.ID, rest
		_, isCustom := early[id.GroupKind()]
		switch {
		case id.IsCRD(), id.IsNamespace(), id.Group == "rbac.authorization.k8s.io" && id.Kind == "ClusterRole":
			stage = definitions
		case strings.HasSuffix(id.Kind, "Class"):
			stage = classes
		case isCustom:
			stage = custom
		}
		stages[stage].Manifests = append(stages[stage].Manifests, manifest)
	}
	for _, stage := range stages {
		slices.SortFunc(stage.Manifests, func(a, b Manifest) int {
			return cmp.Or(cmp.Compare(p.rank(a.ID), p.rank(b.ID)), inventory.Compare(a.ID, b.ID))
		})
	}
	return slices.DeleteFunc(stages, func(stage Stage) bool { return len(stage.Manifests) == 0 })
}

// argoOrder is that of an Application's kinds. Unlike Flux's, it has a pod's policies and volumes ahead of the pod.
var argoOrder = strings.Fields(`Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret ConfigMap
	StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod
	ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService`)

func (p *Policy) rank(id inventory.ID) int {
	if p.Application != nil {
		if i := slices.Index(argoOrder, id.Kind); i >= 0 {
			return i
		}
	}
	return len(argoOrder)
}

// earlyKinds returns the kinds of the custom stage. Argo CD never asks the server about an object before
// those ahead of it exist, so an Application's are the kinds that admission looks for.
func (p *Policy) earlyKinds(manifests []Manifest) map[schema.GroupKind]struct{} {
	if p.Application == nil {
		return p.CustomStage
	}
	early := map[schema.GroupKind]struct{}{}
	for _, manifest := range manifests {
		switch manifest.ID.GroupKind() {
		case schema.GroupKind{Kind: "Pod"}:
			early[schema.GroupKind{Kind: "ServiceAccount"}] = struct{}{}
		case schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}:
			early[schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}] = struct{}{}
		}
	}
	return early
}
