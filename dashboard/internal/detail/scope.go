package detail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/refwatch"
)

// probeTimeout keeps a dead cluster from holding up what is known of its application.
const probeTimeout = 3 * time.Second

// scope says with whose rights each thing about one application is read. It is not changed once it is connected.
type scope struct {
	*Reader
	lent bool
	// viewer is the user. inputs reads what the controller reads with its own rights: it is the dashboard if lent, and else the user.
	viewer, inputs *link

	raw *unstructured.Unstructured
	app *inspect.Description
	// kustomization is nil for the other kinds.
	kustomization *kustomizev1.Kustomization

	destination
}

// destination is where the application's objects are.
type destination struct {
	// target reads them. It is nil if unreachable says why nothing can.
	target      *link
	unreachable error
	remote      bool
	judge       *health.Judge
	project     projectRules
}

// open fails only if the subject's configurations are of no use.
func (r *Reader) open(ctx context.Context, subject Subject) (s *scope, err error) {
	s = &scope{Reader: r, lent: subject.Own != nil}
	if s.viewer, err = newLink(cluster.Local, subject.Viewer, ""); err != nil {
		return nil, err
	}
	if s.inputs = s.viewer; s.lent {
		if s.inputs, err = newLink(cluster.Local, subject.Own, ""); err != nil {
			return nil, err
		}
	}
	return s.at(subject.Object).connected(ctx), nil
}

// at returns the scope for a later state of the application, with the same destination.
func (s *scope) at(raw *unstructured.Unstructured) *scope {
	next := *s
	next.raw, next.kustomization = raw, nil
	var err error
	if next.app, err = inspect.Describe(raw); err == nil && raw.GetKind() == kustomizev1.KustomizationKind {
		next.kustomization = &kustomizev1.Kustomization{}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, next.kustomization)
	}
	if err != nil {
		next.app, next.kustomization = inspect.Undecodable(raw, err), nil
	}
	return &next
}

// connected returns the scope with the destination that the spec, the project and the Secrets name now.
func (s *scope) connected(ctx context.Context) *scope {
	next := *s
	next.destination = destination{judge: &health.Judge{}}
	if err := next.connect(ctx); err != nil {
		// A Secret that is not found must not pass for objects that are not.
		if next.target, next.unreachable = nil, errors.New(err.Error()); apierrors.IsForbidden(err) {
			next.unreachable = forbidden(err)
		}
	}
	return &next
}

func (s *scope) connect(ctx context.Context) error {
	api, err := s.inputReader()
	if err != nil {
		return err
	}
	var config *rest.Config
	var user string
	switch {
	case s.app.Application != nil:
		config, user, err = s.placeApplication(ctx, api)
	case s.app.Release != nil:
		config, user, err = s.place(ctx, api, s.app.Release.Spec.ServiceAccountName, s.app.Release.Spec.HealthCheckExprs)
	case s.kustomization != nil:
		config, user, err = s.place(ctx, api, s.kustomization.Spec.ServiceAccountName, s.kustomization.Spec.HealthCheckExprs)
	default:
		err = errors.New("the application cannot be decoded")
	}
	if err != nil {
		return err
	}
	connect := cluster.Local
	if s.remote {
		connect, config.UserAgent = cluster.Remote, s.inputs.config.UserAgent
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, probeTimeout)
		defer cancel()
	} else {
		config = s.inputs.config
	}
	if !s.lent {
		// The process may be able to impersonate an account that the user may not.
		user = ""
	}
	if s.target, err = newLink(connect, config, user); err != nil {
		return err
	}
	if _, err = s.target.ResolveAny(ctx, schema.GroupVersionKind{Kind: "Namespace"}); err != nil {
		return fmt.Errorf("its cluster cannot be read from here: %w", err)
	}
	return nil
}

// place returns a Kustomization's or a HelmRelease's remote cluster, if it has one, and its account, if it has one.
func (s *scope) place(ctx context.Context, api client.Reader, account string, rules []meta.HealthCheckExpr) (config *rest.Config, user string, err error) {
	// Rules that do not compile stall the application, which its status says.
	if judge, err := health.NewJudge(rules); err == nil {
		s.judge = judge
	}
	if s.remote = s.app.KubeConfig != nil; s.remote {
		kubeconfig, err := cluster.ReadKubeconfig(ctx, referencesIn(ctx, api), s.app.Namespace, s.app.KubeConfig)
		if err != nil {
			return nil, "", err
		}
		if config, err = (cluster.KubeconfigOptions{}).Config(kubeconfig); err != nil {
			return nil, "", fmt.Errorf("spec.kubeConfig: %w", err)
		}
	}
	account = cmp.Or(account, s.options.DefaultServiceAccount)
	// Any other name would be taken for a user's, and the dashboard may impersonate those.
	if s.lent && account != "" && len(validation.IsDNS1123Subdomain(account)) > 0 {
		return nil, "", fmt.Errorf("spec.serviceAccountName: %q is not the name of a ServiceAccount", account)
	}
	return config, cluster.ServiceAccountUser(s.app.Namespace, account), nil
}

// inputReader knows its three kinds, which saves a discovery.
func (s *scope) inputReader() (client.Reader, error) {
	scheme, mapper := runtime.NewScheme(), apimeta.NewDefaultRESTMapper(nil)
	if err := errors.Join(corev1.AddToScheme(scheme), argov1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	core := corev1.SchemeGroupVersion
	for _, kind := range []schema.GroupVersionKind{core.WithKind("Secret"), core.WithKind("ConfigMap"), argov1.GroupVersion.WithKind(argov1.AppProjectKind)} {
		mapper.Add(kind, apimeta.RESTScopeNamespace)
	}
	return client.New(s.inputs.config, client.Options{Scheme: scheme, Mapper: mapper})
}

func referencesIn(ctx context.Context, api client.Reader) *refwatch.Reader {
	return refwatch.Unwatched(ctx, api)
}

// reach says why an object that the application names cannot be read through target, or returns nil.
func (s *scope) reach(ref inspect.Ref) error {
	recorded := s.app.Delivery.Cluster
	switch {
	case s.unreachable != nil:
		return s.unreachable
	case recorded != "" && s.remote == (recorded == inspect.LocalCluster):
		return errors.New("its objects are in another cluster than its spec names now")
	case s.lent:
		return s.project.permit(inventory.ID(ref))
	}
	return nil
}

var sourceGroups = []string{sourcev1.GroupVersion.Group, generatorv1.GroupVersion.Group}

// isSource is false for what else an ExternalArtifact may name as its maker.
func isSource(ref inspect.Ref) bool { return ref.IsWinch() && slices.Contains(sourceGroups, ref.Group) }

// permitSource says why the controller would not read a source for this application, or returns nil.
func (s *scope) permitSource(ref inspect.Ref) error {
	switch {
	case s.app.Application != nil && (!s.project.admitted || ref.Namespace != s.project.namespace):
		return forbidden(fmt.Errorf("%s is not a source that the application's project gives it", ref))
	case s.app.Application == nil && s.options.NoCrossNamespaceRefs && ref.Namespace != s.app.Namespace:
		return forbidden(fmt.Errorf("%s is in another namespace, which --no-cross-namespace-refs forbids", ref))
	}
	return nil
}
