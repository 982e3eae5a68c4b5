// Package control is the control namespace: where projects, credentials and sources live.
package control

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/manager"
)

// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch

// SecretType is a value of argov1.SecretTypeLabel.
type SecretType string

// The values of SecretType.
const (
	ClusterSecret    SecretType = "cluster"
	RepositorySecret SecretType = "repository"
	TemplateSecret   SecretType = "repo-creds"
)

// Options are the flags that say which namespaces count.
type Options struct {
	namespace             string
	applicationNamespaces []string
	hold                  bool
}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.namespace, "control-namespace", argov1.DefaultControlNamespace,
		"The namespace of the Applications, projects, credentials and sources.")
	flags.StringSliceVar(&o.applicationNamespaces, "application-namespaces", nil,
		"Globs for further namespaces whose Applications are handled, if their project allows it.")
	flags.BoolVar(&o.hold, "hold", false, "Only compare: sync no Application by itself, and let no ApplicationSet change one.")
}

// Namespace is the control namespace.
type Namespace struct {
	Name string
	// Held is true while nothing may change unless a person asks for it.
	Held bool

	others   []string
	secrets  cache.Cache
	informer cache.Informer
}

// New adds to mgr a cache of the Secrets that have a type. No other Secret is kept in memory.
func New(ctx context.Context, mgr *manager.Manager, options Options) (*Namespace, error) {
	for _, pattern := range options.applicationNamespaces {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("--application-namespaces: %q is not a glob", pattern)
		}
	}
	if watched := mgr.WatchedNamespace(); watched != "" && watched != options.namespace {
		return nil, fmt.Errorf("--watch-all-namespaces=false needs --control-namespace=%s, where the controller runs", watched)
	}
	typed, err := labels.Parse(argov1.SecretTypeLabel)
	if err != nil {
		return nil, err
	}
	n := &Namespace{Name: options.namespace, Held: options.hold, others: options.applicationNamespaces}
	if n.secrets, err = n.NewCache(mgr, map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: typed}}); err != nil {
		return nil, err
	}
	n.informer, err = n.secrets.GetInformer(ctx, &corev1.Secret{})
	return n, err
}

// NewCache adds to mgr a cache of this namespace alone.
func (n *Namespace) NewCache(mgr *manager.Manager, kinds map[client.Object]cache.ByObject) (cache.Cache, error) {
	objects, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{n.Name: {}}, ByObject: kinds, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	return objects, mgr.Add(startedFirst{objects})
}

// startedFirst has the manager fill a cache before any controller runs. An empty one would read as having no clusters.
type startedFirst struct{ cache.Cache }

func (s startedFirst) GetCache() cache.Cache { return s.Cache }

// Handles reports whether the Applications and ApplicationSets of a namespace are this installation's.
func (n *Namespace) Handles(namespace string) bool {
	return application.IsHandled(namespace, n.Name, n.others)
}

// Secrets returns those of one type, by name. None may be changed.
func (n *Namespace) Secrets(ctx context.Context, secretType SecretType) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := n.secrets.List(ctx, &list, client.MatchingLabels{argov1.SecretTypeLabel: string(secretType)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the %s Secrets: %w", secretType, err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, nil
}

// OnChange calls changed with the type of each Secret that comes, changes or goes. It must not block.
func (n *Namespace) OnChange(changed func(SecretType)) error {
	return Follow(n.informer, func(secret, before *corev1.Secret, updated bool) {
		if updated {
			changed(SecretType(before.Labels[argov1.SecretTypeLabel]))
		}
		changed(SecretType(secret.Labels[argov1.SecretTypeLabel]))
	})
}
