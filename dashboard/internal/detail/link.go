package detail

import (
	"context"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inspect"
)

// link is one cluster, as one identity. All of its clients act as that, discovery and watches included.
type link struct {
	*cluster.Cluster
	config   *rest.Config
	metadata metadata.Interface
}

// newLink impersonates user, unless that is "". It makes no request.
func newLink(connect func(*rest.Config) (*cluster.Cluster, error), config *rest.Config, user string) (l *link, err error) {
	l = &link{config: rest.CopyConfig(config)}
	// A warning can quote a value that came from a Secret.
	l.config.QPS, l.config.WarningHandler, l.config.WarningHandlerWithContext = -1, rest.NoWarnings{}, rest.NoWarnings{}
	if user != "" {
		l.config.Impersonate = rest.ImpersonationConfig{UserName: user}
	}
	if l.Cluster, err = connect(l.config); err != nil {
		return nil, err
	}
	l.metadata, err = l.MetadataWatches()
	return l, err
}

// resourceOf refuses a reference of the wrong scope, which would be judged by one namespace and read in another.
func (l *link) resourceOf(ctx context.Context, ref inspect.Ref, version string) (cluster.Resource, error) {
	resource, err := l.ResolveAny(ctx, ref.GroupKind().WithVersion(version))
	if err == nil && resource.Namespaced && ref.Namespace == "" {
		err = fmt.Errorf("a %s needs a namespace", ref.Kind)
	} else if err == nil && !resource.Namespaced && ref.Namespace != "" {
		err = fmt.Errorf("a %s has no namespace", ref.Kind)
	}
	return resource, err
}

// scoped drops the namespace that a cluster-scoped object was rendered with.
func (l *link) scoped(ctx context.Context, ref inspect.Ref, version string) inspect.Ref {
	if resource, err := l.ResolveAny(ctx, ref.GroupKind().WithVersion(version)); err == nil && !resource.Namespaced {
		ref.Namespace = ""
	}
	return ref
}

func (l *link) get(ctx context.Context, ref inspect.Ref, version string) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	resource, err := l.resourceOf(ctx, ref, version)
	if err != nil {
		return nil, err
	}
	return resource.In(l.Watches, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
}

// core follows no redirect, because the transport would add credentials to it.
func (l *link) core() (*corev1client.CoreV1Client, error) {
	transport, err := rest.TransportFor(l.config)
	if err != nil {
		return nil, err
	}
	return corev1client.NewForConfigAndClient(l.config, &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
}
