package applier

import (
	"context"
	"errors"
	"fmt"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/refwatch"
)

// Remote is what spec.kubeConfig leads to. It is comparable, and the zero value is the local cluster.
type Remote struct {
	// origin names the Secret or ConfigMap.
	origin     string
	kubeconfig string
	federated  cluster.Federated
}

// FindRemote reads what ref, which may be nil, names in an applier's namespace.
func (r *Runtime) FindRemote(ctx context.Context, refs *refwatch.Reader, namespace string, ref *meta.KubeConfigReference) (Remote, error) {
	if ref == nil {
		return Remote{}, nil
	}
	if ref.ConfigMapRef == nil {
		kubeconfig, err := cluster.ReadKubeconfig(ctx, refs, namespace, ref)
		if err != nil {
			return Remote{}, err
		}
		return Remote{origin: fmt.Sprintf("Secret '%s/%s'", namespace, ref.SecretRef.Name), kubeconfig: string(kubeconfig)}, nil
	}
	federated, err := r.Settings.configMaps.Resolve(ctx, r.Clouds, refs, namespace, ref.ConfigMapRef.Name)
	if err != nil {
		return Remote{}, StallOnGate(fmt.Errorf("spec.kubeConfig: %w", err))
	}
	return Remote{origin: fmt.Sprintf("ConfigMap '%s/%s'", namespace, ref.ConfigMapRef.Name), federated: federated}, nil
}

// Acquire returns the cluster, and the function to call when it is no longer used.
func (r *Runtime) Acquire(remote Remote) (reached *cluster.Cluster, release func(), err error) {
	switch {
	case remote == Remote{}:
		return r.local, func() {}, nil
	case remote.kubeconfig != "":
		reached, release, err = r.remotes.Acquire([]byte(remote.kubeconfig))
	default:
		reached, release, err = r.remotes.AcquireFederated(remote.federated)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("spec.kubeConfig: %s: %w", remote.origin, err)
	}
	return reached, release, nil
}

// Remotes returns the pool of connections, and the flags that say how far a Secret that describes one is trusted.
func (r *Runtime) Remotes() (*cluster.Pool, cluster.KubeconfigOptions, cluster.ConfigMapOptions) {
	return r.remotes, r.Settings.kubeconfig, r.Settings.configMaps
}

// StallOnGate makes a stall of an error that only the workload identity feature gate can mend.
func StallOnGate(err error) error {
	if errors.Is(err, cloud.ErrGateOff) {
		return lifecycle.Stall(meta.FeatureGateDisabledReason, err)
	}
	return err
}
