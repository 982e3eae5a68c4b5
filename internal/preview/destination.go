package preview

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
)

const ownContextAdvice = "--destination-context reaches it through your own kubeconfig instead"

// place is what an Application's project says of its destination.
type place struct {
	// user is impersonated, unless it is "".
	user   string
	permit func(inventory.ID) error
}

// connect finds the destination, and refuses one that the project does.
func (s *Application) connect(ctx context.Context) error {
	if s.place != nil {
		return nil
	} else if s.host != nil {
		s.place = &place{permit: s.host.Permit}
		return nil
	}
	found, known, err := s.findCluster(ctx)
	if err != nil {
		return err
	}
	at := &place{permit: func(inventory.ID) error { return nil }}
	switch p, err := project.Load(ctx, s.api, s.ControlNamespace, s.App.Spec.ProjectName()); {
	case apierrors.IsForbidden(err) || !known:
		s.Warn("the limits and the ServiceAccount of project %s are not taken into account: you may not read it, or the clusters' Secrets", s.App.Spec.ProjectName())
	case err != nil:
		return err
	default:
		if err := p.Admit(s.App, found); err != nil {
			return err
		}
		if at.user, err = p.User(s.App, found); err != nil {
			return err
		}
		at.permit = func(id inventory.ID) error { return p.PermitObject(id, found) }
	}

	config := s.Destination
	if config == nil && found.IsLocal() {
		config = s.config
	} else if config == nil {
		if config, err = configOf(found); err != nil {
			return fmt.Errorf("%w\nwinch takes only a token, a password or a certificate from a cluster's Secret: %s", err, ownContextAdvice)
		}
		config.UserAgent, config.QPS = s.config.UserAgent, -1
	}
	if at.user != "" && !mayImpersonate(ctx, config, at.user) {
		s.Warn("you may not impersonate %s, as whom the controller syncs, so this is compared with your own rights", at.user)
		at.user = ""
	}
	s.target, err = cluster.Local(config)
	s.place = at
	return err
}

// configOf trusts a Secret with nothing of the user's. Even the name of an AWS profile can lead to a program.
func configOf(c destination.Cluster) (*rest.Config, error) {
	if c.UsesCloudIdentity() {
		return nil, fmt.Errorf("the Secret %s would sign in with your cloud credentials", c.Secret)
	}
	return c.RESTConfig(destination.Trust{})
}

// findCluster does without the Secrets if the user may not list them and can reach the destination anyway. known is false if it is then only a guess.
func (s *Application) findCluster(ctx context.Context) (found destination.Cluster, known bool, err error) {
	var secrets corev1.SecretList
	listErr := s.api.List(ctx, &secrets, client.InNamespace(s.ControlNamespace), client.MatchingLabels{argov1.SecretTypeLabel: "cluster"})
	found, err = destination.Find(secrets.Items, s.App.Spec.Destination, s.App.Spec.ProjectName())
	switch {
	case listErr == nil, apierrors.IsForbidden(listErr) && err == nil:
		return found, true, err
	case apierrors.IsForbidden(listErr) && s.Destination != nil:
		return found, false, nil
	}
	return found, false, fmt.Errorf("looking for the destination's Secret: %w\n%s", listErr, ownContextAdvice)
}

// mayImpersonate says yes if it cannot tell, so that the comparison reports what is wrong.
func mayImpersonate(ctx context.Context, config *rest.Config, account string) bool {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return true
	}
	namespace, name, _ := strings.Cut(strings.TrimPrefix(account, "system:serviceaccount:"), ":")
	review, err := api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: "serviceaccounts", Namespace: namespace, Name: name},
		},
	}, metav1.CreateOptions{})
	return err != nil || review.Status.Allowed
}

// lacks reports whether a Namespace is known not to exist.
func (s *Session) lacks(ctx context.Context, namespace inventory.ID) bool {
	_, err := s.target.Watches.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, namespace.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}
