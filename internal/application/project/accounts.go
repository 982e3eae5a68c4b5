package project

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/cluster"
)

// User returns whom to impersonate for an Application, or "" if the project names no accounts.
func (p Project) User(app *argov1.Application, target destination.Cluster) (string, error) {
	if len(p.Spec.DestinationServiceAccounts) == 0 {
		return "", nil
	}
	for i, account := range p.Spec.DestinationServiceAccounts {
		if !isServer(account.Server, target) || !plain.match(account.Namespace, app.Spec.Destination.Namespace) {
			continue
		}
		namespace, name, qualified := strings.Cut(strings.TrimSpace(account.DefaultServiceAccount), ":")
		if !qualified {
			namespace, name = cmp.Or(app.Spec.Destination.Namespace, app.Namespace), namespace
		}
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			return "", p.errorf("spec.destinationServiceAccounts[%d].defaultServiceAccount: '%s:%s' is not a ServiceAccount's NAMESPACE:NAME", i, namespace, name)
		}
		return cluster.ServiceAccountUser(namespace, name), nil
	}
	return "", p.errorf("spec.destinationServiceAccounts has no entry for namespace '%s' of cluster '%s'", app.Spec.Destination.Namespace, target.Name)
}
