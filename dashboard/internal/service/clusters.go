package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/catalog"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/refwatch"
)

const (
	reachable   = "Reachable"
	unreachable = "Unreachable"
	unknown     = "Unknown"

	probeTimeout     = 3 * time.Second
	concurrentProbes = 32
)

// ListClusters implements the API.
func (s *Service) ListClusters(ctx context.Context, _ *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	snapshot := s.catalog.Snapshot()
	entries, warnings, err := s.visible(ctx, snapshot, applications)
	if err != nil {
		return nil, err
	}
	users := map[catalog.Destination][]*pb.Application{catalog.Local: nil}
	for _, e := range entries {
		at := s.catalog.Resolve(e.Destination)
		users[at] = append(users[at], e.Application)
	}
	rights, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	listsAll, err := rights.May(ctx, "list", corev1.Resource("secrets"), s.options.Catalog.ControlNamespace, "")
	if err != nil {
		return nil, err
	}
	for _, at := range snapshot.Registered {
		if _, used := users[at]; listsAll && !used && at.Server != catalog.Local.Server {
			users[at] = nil
		}
	}

	response := &pb.ListClustersResponse{Warnings: warnings}
	var probing errgroup.Group
	probing.SetLimit(concurrentProbes)
	for _, at := range slices.SortedFunc(maps.Keys(users), func(a, b catalog.Destination) int { return cmp.Compare(a.Name, b.Name) }) {
		listed := &pb.Cluster{Name: at.Name, Server: inspect.HideInURL(at.Server), Applications: int32(len(users[at]))}
		response.Clusters = append(response.Clusters, listed)
		probing.Go(func() error {
			v := s.judgeCluster(ctx, at, users[at])
			listed.Reachability, listed.Message = v.state, v.message
			return nil
		})
	}
	return response, probing.Wait()
}

type verdict struct{ state, message string }

// judgeCluster takes a controller's word before its own, since their networks and credentials may differ.
func (s *Service) judgeCluster(ctx context.Context, at catalog.Destination, users []*pb.Application) verdict {
	for _, app := range users {
		if app.Reason == argov1.ClusterUnreachableReason && !app.Suspended {
			return verdict{unreachable, app.Message}
		}
	}
	found := s.probes.of(at, s.options.Recheck, func() verdict { return s.probe(context.WithoutCancel(ctx), at) })
	if found.state != reachable && at != catalog.Local && slices.ContainsFunc(users, func(app *pb.Application) bool {
		return app.Sync == string(meta.Synced) && app.Ready == string(metav1.ConditionTrue) && !app.Suspended
	}) {
		return verdict{reachable, "Its controller reaches it, and the dashboard does not."}
	}
	return found
}

// probe quotes no error, since a kubeconfig's address is part of a Secret.
func (s *Service) probe(ctx context.Context, at catalog.Destination) verdict {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	config, err := s.configOf(ctx, at)
	var api *discovery.DiscoveryClient
	if err == nil {
		api, err = discovery.NewDiscoveryClientForConfig(config)
	}
	if err != nil {
		return verdict{unknown, "The dashboard has no credentials for it that it can use."}
	}
	err = api.RESTClient().Get().AbsPath("/api").MaxRetries(0).Do(ctx).Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return verdict{state: reachable}
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return verdict{unreachable, "It refuses the credentials."}
	case untrusted:
		return verdict{unreachable, "Its certificate is not trusted."}
	}
	return verdict{unreachable, "It does not answer."}
}

var errNoCredentials = errors.New("no credentials")

func (s *Service) configOf(ctx context.Context, at catalog.Destination) (*rest.Config, error) {
	switch {
	case at == catalog.Local:
		return s.options.Config, nil
	case at.KubeConfig.Name != "":
		api, err := client.New(s.options.Config, client.Options{})
		if err != nil {
			return nil, err
		}
		refs := refwatch.Unwatched(ctx, api)
		kubeconfig, err := cluster.ReadKubeconfig(ctx, refs, at.Namespace, &meta.KubeConfigReference{SecretRef: &at.KubeConfig})
		if err != nil {
			return nil, err
		}
		return cluster.KubeconfigOptions{}.Config(kubeconfig)
	case at.Secret == "":
		return nil, errNoCredentials
	}
	secret, err := s.kube.CoreV1().Secrets(s.options.Catalog.ControlNamespace).Get(ctx, at.Secret, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	clusters, _ := destination.List([]corev1.Secret{*secret}) // One that is of no use is not among them.
	for _, c := range clusters {
		if c.Secret == at.Secret && !c.UsesCloudIdentity() {
			return c.RESTConfig(destination.Trust{})
		}
	}
	return nil, errNoCredentials
}

// probes keeps each cluster from being asked by every open page.
type probes struct {
	mu     sync.Mutex
	recent map[catalog.Destination]func() verdict
	since  time.Time
}

func (p *probes) of(at catalog.Destination, memory time.Duration, probe func() verdict) verdict {
	p.mu.Lock()
	if time.Since(p.since) > memory {
		p.recent, p.since = map[catalog.Destination]func() verdict{}, time.Now()
	}
	if p.recent[at] == nil {
		p.recent[at] = sync.OnceValue(probe)
	}
	answer := p.recent[at]
	p.mu.Unlock()
	return answer()
}
