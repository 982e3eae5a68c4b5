package catalog

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/inspect"
)

// Destination is a cluster. It holds no credential.
type Destination struct {
	Name, Server string
	// Secret is an Argo CD cluster Secret, in the control namespace.
	Secret string
	// KubeConfig is set if a Kustomization's or a HelmRelease's Secret, in Namespace, leads there.
	Namespace  string
	KubeConfig meta.SecretKeyReference
}

// Local is the cluster that the catalog watches.
var Local = Destination{Name: argov1.LocalName, Server: argov1.LocalServer}

func destinationOf(d *inspect.Description) Destination {
	switch {
	case d.Application != nil:
		return Destination{Name: d.Application.Spec.Destination.Name, Server: strings.TrimRight(d.Application.Spec.Destination.Server, "/")}
	case d.KubeConfig != nil && d.KubeConfig.SecretRef != nil:
		return Destination{Name: d.Namespace + "/" + d.KubeConfig.SecretRef.Name, Namespace: d.Namespace, KubeConfig: *d.KubeConfig.SecretRef}
	case d.KubeConfig != nil && d.KubeConfig.ConfigMapRef != nil:
		return Destination{Name: d.Namespace + "/" + d.KubeConfig.ConfigMapRef.Name, Namespace: d.Namespace}
	}
	return Local
}

func registered(raw *unstructured.Unstructured, _ Destination) Destination {
	var secret corev1.Secret
	if runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &secret) == nil {
		clusters, _ := destination.List([]corev1.Secret{secret}) // One that is of no use is listed by its Secret's name.
		for _, cluster := range clusters {
			if cluster.Secret == secret.Name {
				return Destination{Name: cmp.Or(cluster.Name, secret.Name), Server: cluster.Server, Secret: secret.Name}
			}
		}
	}
	return Destination{Name: raw.GetName(), Secret: raw.GetName()}
}

// Resolve completes a destination from the cluster Secrets.
func (c *Catalog) Resolve(wanted Destination) Destination {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.resolve(wanted)
}

func (c *Catalog) resolve(wanted Destination) Destination {
	if wanted.Namespace != "" {
		return wanted
	}
	var found Destination
	for _, cluster := range c.clusters.rows {
		matches := (wanted.Server != "" && cluster.Server == wanted.Server) || (wanted.Server == "" && cluster.Name == wanted.Name)
		if matches && (found.Secret == "" || cluster.Secret < found.Secret) {
			found = cluster
		}
	}
	switch found = cmp.Or(found, wanted); {
	case found.Server == Local.Server || found == Destination{Name: Local.Name}:
		return Local
	case found.Name == "":
		found.Name = inspect.HideInURL(found.Server)
	}
	return found
}

// renameClusters follows a change to a cluster Secret.
func (c *Catalog) renameClusters() {
	applications, _ := KindNamed(argov1.ApplicationKind)
	rows := c.tables[applications].rows
	for key, e := range rows {
		if name := c.resolve(e.Destination).Name; name != e.Application.Cluster {
			renamed := *e
			renamed.Application = proto.CloneOf(e.Application)
			renamed.Application.Cluster, rows[key] = name, &renamed
		}
	}
}
