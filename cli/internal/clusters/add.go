package clusters

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
)

const (
	// DefaultAccount is NAMESPACE/NAME.
	DefaultAccount = "kube-system/winch-manager"
	// accountAnnotation on a cluster Secret names the account that Add made.
	accountAnnotation = "winch.dev/service-account"
)

// Addition is the flags of `winch cluster add`. What is empty or nil stays as an earlier run left it.
type Addition struct {
	Context string
	// Remote has the user's own rights in that cluster.
	Remote *rest.Config
	// Address is where the controller finds the cluster, if not where the user does.
	Address, Name, Account string
	Project                *string
	Namespaces             *[]string
	Labels                 map[string]string
}

// Add makes the account and stores its token. It returns the cluster as the controller will read it.
func (r *Registry) Add(ctx context.Context, a Addition) (destination.Cluster, error) {
	secret, err := r.draft(a)
	if err != nil {
		return destination.Cluster{}, err
	}
	remote := rest.CopyConfig(a.Remote)
	if err := rest.LoadTLSFiles(remote); err != nil {
		return destination.Cluster{}, fmt.Errorf("context %s: %w", a.Context, err)
	}
	store := func(token string, kube client.Client) (destination.Cluster, error) {
		config := destination.Config{BearerToken: token, TLS: destination.TLSConfig{Insecure: remote.Insecure, ServerName: remote.ServerName, CAData: remote.CAData}}
		// The way from the controller to the cluster is not the user's, so only a proxy that was stored counts.
		config.ProxyURL = storedConfig(secret).ProxyURL
		if secret.Data["config"], err = json.Marshal(config); err != nil {
			return destination.Cluster{}, err
		}
		written := secret.DeepCopy()
		read, err := destination.List([]corev1.Secret{*written})
		if err = cmp.Or(err, read[0].Problem()); err != nil {
			return destination.Cluster{}, err
		}
		if written.ResourceVersion == "" {
			err = kube.Create(ctx, written)
		} else {
			err = kube.Update(ctx, written)
		}
		if err != nil {
			return destination.Cluster{}, fmt.Errorf("writing Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		return read[0], nil
	}
	// No account is made whose token could not be stored.
	planned, err := store("trial", client.NewDryRunClient(r.kube))
	if err != nil {
		return planned, err
	}
	account, err := accountOf(secret, remote)
	if err != nil {
		return planned, err
	}
	if err := r.refuseSecondName(ctx, account, secret.Name); err != nil {
		return planned, fmt.Errorf("context %s: %w", a.Context, err)
	}
	token, err := account.Grant(ctx, planned.Namespaces)
	if err != nil {
		return planned, fmt.Errorf("context %s: %w", a.Context, err)
	}
	return store(token, r.kube)
}

// refuseSecondName keeps a cluster that is known by another address from having its account's rights replaced.
func (r *Registry) refuseSecondName(ctx context.Context, account Account, secret string) error {
	token, err := account.token(ctx)
	if err != nil || token == "" {
		return client.IgnoreNotFound(err)
	}
	others := r.where(func(c destination.Cluster) bool {
		return c.Secret != "" && c.Secret != secret && storedConfig(r.secretOf(c)).BearerToken == token
	})
	if len(others) > 0 {
		return fmt.Errorf("it is registered already, as %s: pass --address %s to change that, or another --service-account", others[0].Name, others[0].Server)
	}
	return nil
}

// draft returns the cluster's Secret, with all but its config brought up to date.
func (r *Registry) draft(a Addition) (*corev1.Secret, error) {
	server := strings.TrimRight(cmp.Or(a.Address, a.Remote.Host), "/")
	name := a.Name
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: fmt.Sprintf("cluster-%.8x", sha256.Sum256([]byte(server)))},
		Data:       map[string][]byte{},
	}
	switch known := r.where(func(c destination.Cluster) bool { return c.Server == server }); {
	case server == argov1.LocalServer:
		return nil, fmt.Errorf("%s is the controller's own cluster, which needs no adding", server)
	case len(known) > 1:
		return nil, fmt.Errorf("the Secrets %s and %s both describe %s: remove one first", known[0].Secret, known[1].Secret, server)
	case len(known) == 1:
		secret, name = r.secretOf(known[0]), cmp.Or(name, known[0].Name)
		// It would keep the earlier credentials.
		delete(secret.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	name = cmp.Or(name, a.Context)
	if others := r.where(func(c destination.Cluster) bool { return c.Name == name && c.Server != server }); len(others) > 0 {
		return nil, fmt.Errorf("the name %s means %s already: pass another --name", name, others[0].Server)
	}
	secret.Data["name"], secret.Data["server"] = []byte(name), []byte(server)
	if a.Project != nil {
		secret.Data["project"] = []byte(*a.Project)
	}
	if a.Namespaces != nil {
		secret.Data["namespaces"] = []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(*a.Namespaces))), ","))
	}
	// Roles cannot give what this promises.
	delete(secret.Data, "clusterResources")
	metav1.SetMetaDataLabel(&secret.ObjectMeta, argov1.SecretTypeLabel, clusterType)
	maps.Copy(secret.Labels, a.Labels)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, accountAnnotation, cmp.Or(a.Account, secret.Annotations[accountAnnotation], DefaultAccount))
	return secret, nil
}

// storedConfig is empty for a Secret whose config is malformed.
func storedConfig(secret *corev1.Secret) (config destination.Config) {
	_ = json.Unmarshal(secret.Data["config"], &config)
	return config
}

func accountOf(secret *corev1.Secret, remote *rest.Config) (Account, error) {
	namespace, name, found := strings.Cut(secret.Annotations[accountAnnotation], "/")
	if !found {
		return Account{}, fmt.Errorf("`winch cluster add` did not make the account in Secret %s", secret.Name)
	}
	kube, err := newClient(remote)
	return Account{Kube: kube, ObjectKey: client.ObjectKey{Namespace: namespace, Name: name}}, err
}
