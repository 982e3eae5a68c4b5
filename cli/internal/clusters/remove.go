package clusters

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/text"
)

// Removal is the flags of `winch cluster rm`.
type Removal struct {
	// Cluster is a name, a server or a Secret's name.
	Cluster string
	Force   bool
	// Revoke, if set, has the user's own rights in that cluster.
	Revoke   *rest.Config
	Progress func(format string, args ...any)
}

// Remove deletes a cluster's Secret, and nothing that an Application has applied.
func (r *Registry) Remove(ctx context.Context, removal Removal) error {
	wanted := strings.TrimRight(removal.Cluster, "/")
	found := r.where(func(c destination.Cluster) bool { return c.Name == wanted || c.Server == wanted || c.Secret == wanted })
	switch {
	case len(found) == 0:
		return fmt.Errorf("there is no cluster %s in namespace %s: `winch cluster list` shows them", wanted, r.namespace)
	case len(found) > 1:
		return fmt.Errorf("%s means several clusters: name the Secret, such as %s", wanted, found[0].Secret)
	case found[0].Secret == "":
		return fmt.Errorf("%s is the controller's own cluster, and has no Secret to remove", wanted)
	}
	c, secret := found[0], r.secretOf(found[0])
	if err := r.checkUsers(ctx, c, removal); err != nil {
		return err
	}
	var account Account
	if removal.Revoke != nil {
		var err error
		if account, err = accountOf(secret, removal.Revoke); err != nil {
			return fmt.Errorf("--revoke: %w", err)
		}
		// A mistyped context would cut Winch off from another cluster.
		if token, err := account.token(ctx); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("--revoke: %w", err)
		} else if token == "" || token != storedConfig(secret).BearerToken {
			return fmt.Errorf("--revoke: that context's cluster did not issue the token of %s, so nothing was changed", c.Name)
		}
		if err := account.Revoke(ctx); err != nil {
			return err
		}
		removal.Progress("ServiceAccount %s and its rights are deleted from %s", account.ObjectKey, c.Server)
	}
	if err := r.kube.Delete(ctx, secret, client.Preconditions{UID: &secret.UID}); err != nil {
		return fmt.Errorf("deleting Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	removal.Progress("cluster %s is removed, and what runs there is untouched", c.Name)
	if name := secret.Annotations[accountAnnotation]; name != "" && removal.Revoke == nil {
		removal.Progress("ServiceAccount %s still has its rights there: delete it to end its token", name)
	}
	return nil
}

func (r *Registry) checkUsers(ctx context.Context, c destination.Cluster, removal Removal) error {
	apps, err := r.Applications(ctx, !removal.Force)
	if err != nil {
		return err
	}
	var names, doomed []string
	for _, app := range Users(c, apps) {
		names = append(names, app.Namespace+"/"+app.Name)
		cascades := slices.ContainsFunc(app.Finalizers, application.IsResourcesFinalizer)
		if owner := metav1.GetControllerOf(&app); cascades && owner != nil && owner.Kind == argov1.ApplicationSetKind {
			doomed = append(doomed, app.Namespace+"/"+app.Name)
		}
	}
	stillReached := c.IsLocal() || len(r.where(func(other destination.Cluster) bool { return other.Server == c.Server })) > 1
	switch {
	case len(names) > 0 && !removal.Force:
		return fmt.Errorf("cluster %s is the destination of %s\nnothing was changed: move or delete those Applications first, or pass --force", c.Name, text.List(names, ", "))
	case len(doomed) > 0 && stillReached:
		return fmt.Errorf("an ApplicationSet may delete %s when the Secret goes, and their objects with them, since the cluster can still be reached\n"+
			"nothing was changed: set its spec.syncPolicy.preserveResourcesOnDeletion first", text.List(doomed, ", "))
	case len(doomed) > 0:
		removal.Progress("an ApplicationSet may now delete %s; their objects stay in that cluster", text.List(doomed, ", "))
	}
	return nil
}
