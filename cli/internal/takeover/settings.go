package takeover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/install"
)

// externalArtifactGate is set by Flux's installer along with source-watcher, whose outputs need no gate in Winch.
const externalArtifactGate = "--feature-gates=ExternalArtifact=true"

// trustFlags are those of a folded program that its successor must have too.
var trustFlags = []string{"--no-cross-namespace-refs", "--default-service-account", "--watch-all-namespaces", "--watch-label-selector"}

// stockArguments are what Flux's installer writes when it is given no options.
func (p *Plan) stockArguments(ctx context.Context) ([]string, error) {
	stock := []string{"--watch-all-namespaces", "--watch-all-namespaces=true", "--log-level=info", "--log-encoding=json", "--enable-leader-election", "--storage-path=/data"}
	for _, namespace := range []string{p.Namespace, "$(RUNTIME_NAMESPACE)"} {
		stock = append(stock, "--events-addr=http://notification-controller."+namespace+".svc.cluster.local./",
			"--storage-adv-addr=source-controller."+namespace+".svc.cluster.local.")
	}
	var external sourcev1.ExternalArtifactList
	if err := p.kube.List(ctx, &external); err != nil && !apimeta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing ExternalArtifacts: %w", err)
	}
	if !slices.ContainsFunc(external.Items, func(a sourcev1.ExternalArtifact) bool {
		return a.Spec.SourceRef == nil || a.Spec.SourceRef.Kind != generatorv1.ArtifactGeneratorKind
	}) {
		stock = append(stock, externalArtifactGate)
	}
	return stock, nil
}

func manager(deployment *appsv1.Deployment) *corev1.Container {
	return install.Manager(&deployment.Spec.Template.Spec)
}

// arguments joins each flag with a value that follows it.
func arguments(deployment *appsv1.Deployment) (joined []string) {
	for _, arg := range manager(deployment).Args {
		if last := len(joined) - 1; last >= 0 && !strings.HasPrefix(arg, "-") && !strings.Contains(joined[last], "=") {
			joined[last] += "=" + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}

// lostArguments returns the user's own arguments of old that its successor lacks.
func lostArguments(old, successor *appsv1.Deployment, stock []string) []string {
	has := arguments(successor)
	return slices.DeleteFunc(arguments(old), func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return slices.Contains(stock, arg) || slices.Contains(has, arg) || isFolded(old) && !slices.Contains(trustFlags, flag)
	})
}

// volumeAt returns nil if the controller mounts nothing at a path.
func volumeAt(deployment *appsv1.Deployment, path string) *corev1.Volume {
	for _, mount := range manager(deployment).VolumeMounts {
		for _, volume := range deployment.Spec.Template.Spec.Volumes {
			if mount.MountPath == path && volume.Name == mount.Name {
				return &volume
			}
		}
	}
	return nil
}

func isPlain(volume *corev1.Volume) bool {
	return volume.EmptyDir != nil && *volume.EmptyDir == corev1.EmptyDirVolumeSource{}
}

// compareSettings objects to each setting of the user's that the new objects lack.
// A patch that selects Flux's objects by label, for one, no longer applies.
func (p *Plan) compareSettings(ctx context.Context, after []*unstructured.Unstructured) error {
	stock, err := p.stockArguments(ctx)
	if err != nil {
		return err
	}
	for _, old := range p.remaining {
		now := asDeployment(find(after, "Deployment", successor(old)))
		var lost []string
		for _, arg := range lostArguments(old, now, stock) {
			flag, _, _ := strings.Cut(arg, "=") // An address may hold a password.
			lost = append(lost, "its "+flag)
		}
		kept := podSettings(now)
		lost = append(lost, slices.DeleteFunc(podSettings(old), func(setting string) bool { return slices.Contains(kept, setting) })...)
		identity, err := p.lostIdentity(ctx, old, find(after, "ServiceAccount", now.Spec.Template.Spec.ServiceAccountName))
		if err != nil {
			return err
		}
		if lost = append(lost, identity...); len(lost) > 0 {
			p.objectTo("%s would lack what Flux's %s has: %s; %s", now.Name, old.Name, strings.Join(lost, ", "), p.howToKeep(now.Name))
		}
	}
	return nil
}

func (p *Plan) howToKeep(name string) string {
	if p.owner == nil {
		return "set it on " + name + " first"
	}
	return "add it with a patch in kustomization.yaml that targets " + name + " by name"
}

// podSettings names what a user may have added to a controller's pod. It holds no values, which may be secret.
func podSettings(deployment *appsv1.Deployment) (settings []string) {
	pod, container := deployment.Spec.Template, manager(deployment)
	add := func(what, name string, stock ...string) {
		if name != "" && !slices.Contains(stock, name) {
			settings = append(settings, what+" "+name)
		}
	}
	for _, variable := range container.Env {
		add("the variable", variable.Name, "RUNTIME_NAMESPACE", "GOMEMLIMIT", "TUF_ROOT")
	}
	for _, from := range container.EnvFrom {
		if from.SecretRef != nil {
			add("the variables of Secret", from.SecretRef.Name)
		} else if from.ConfigMapRef != nil {
			add("the variables of ConfigMap", from.ConfigMapRef.Name)
		}
	}
	for _, mount := range container.VolumeMounts {
		volume := volumeAt(deployment, mount.MountPath)
		if volume != nil && isPlain(volume) {
			add("the mount", mount.MountPath, "/tmp", "/data")
			continue
		}
		add("the volume at", mount.MountPath)
		// Without these, a claim cannot be written, or blocks the next rollout.
		if volume != nil && volume.PersistentVolumeClaim != nil && !isFolded(deployment) {
			add("the strategy", string(deployment.Spec.Strategy.Type), string(appsv1.RollingUpdateDeploymentStrategyType))
			if security := pod.Spec.SecurityContext; security != nil && security.FSGroup != nil {
				add("the field", "securityContext.fsGroup")
			}
		}
	}
	add("the ServiceAccount", pod.Spec.ServiceAccountName, programOf(deployment))
	add("the runtime class", ptr.Deref(pod.Spec.RuntimeClassName, ""))
	if len(pod.Spec.ImagePullSecrets) > 0 {
		settings = append(settings, "an --image-pull-secret")
	}
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil {
		add("the field", "affinity.nodeAffinity")
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		add("the pod annotation", key, "prometheus.io/port", "prometheus.io/scrape", "kubectl.kubernetes.io/restartedAt")
	}
	for _, other := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		add("the container", other.Name, container.Name)
	}
	for _, toleration := range pod.Spec.Tolerations {
		add("the toleration", strconv.Quote(toleration.Key))
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		add("the node selector", key, corev1.LabelOSStable)
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		if !strings.HasPrefix(key, "app.kubernetes.io/") {
			add("the pod label", key, "app", "helm.sh/chart")
		}
	}
	return settings
}

// lostIdentity returns the annotations by which an account has a cloud identity, and its successor has not.
func (p *Plan) lostIdentity(ctx context.Context, old *appsv1.Deployment, successor *unstructured.Unstructured) (lost []string, _ error) {
	account, err := p.serviceAccount(ctx, old.Spec.Template.Spec.ServiceAccountName)
	if account == nil || successor == nil {
		return nil, err
	}
	has := map[string]string{}
	// What was set by hand on the successor's account stays.
	if live, err := p.serviceAccount(ctx, successor.GetName()); err != nil {
		return nil, err
	} else if live != nil {
		maps.Copy(has, live.Annotations)
		maps.DeleteFunc(has, func(key, _ string) bool { return p.policy != nil && p.wouldRemove(live, key) })
	}
	maps.Copy(has, successor.GetAnnotations())
	for _, key := range install.CloudRoleAnnotations {
		if value := account.Annotations[key]; value != "" && has[key] != value {
			lost = append(lost, fmt.Sprintf("the ServiceAccount's annotation %s=%s", key, value))
		}
	}
	return lost, nil
}

// wouldRemove reports whether an annotation that the render lacks belongs to a manager whose fields the owner takes.
func (p *Plan) wouldRemove(object client.Object, annotation string) bool {
	for _, entry := range object.GetManagedFields() {
		taken := slices.ContainsFunc([]string{"flux", "kubectl", p.policy.FieldManager}, func(prefix string) bool { return strings.HasPrefix(entry.Manager, prefix) })
		if taken && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+annotation+`"`) {
			return true
		}
	}
	return false
}
