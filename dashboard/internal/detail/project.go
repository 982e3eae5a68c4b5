package detail

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	clusters "github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
)

// projectRules are what an Application's project allows. The zero value, as the other kinds have, forbids no object.
type projectRules struct {
	// namespace is the control namespace.
	namespace string
	// admitted is true if the Application's own namespace may have Applications.
	admitted bool
	// unread is true if the user may not read the project, and refusal is why it would not let the Application sync.
	unread  bool
	refusal error

	project *project.Project
	cluster clusters.Cluster
	api     client.Reader
}

func (p projectRules) permit(id inventory.ID) error {
	if p.project == nil {
		return nil
	}
	return forbidden(p.project.PermitObject(id, p.cluster))
}

// repositoryCheck reads the repositories' Secrets, which can widen a project, only if it must.
func (p projectRules) repositoryCheck(ctx context.Context) func(address string) error {
	secrets := sync.OnceValues(func() ([]corev1.Secret, error) { return p.secrets(ctx, "repository") })
	return func(address string) error {
		if p.project == nil || p.project.PermitRepository(address) == nil {
			return nil
		}
		repositories, err := secrets()
		if err != nil {
			return err
		}
		return forbidden(p.project.WithRepositories(repositories).PermitRepository(address))
	}
}

func (p projectRules) secrets(ctx context.Context, secretType string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := p.api.List(ctx, &list, client.InNamespace(p.namespace), client.MatchingLabels{argov1.SecretTypeLabel: secretType}); err != nil {
		return nil, fmt.Errorf("listing the %s Secrets: %w", secretType, err)
	}
	return list.Items, nil
}

// placeApplication is place for an Application. What is lent goes by the project, and by no word of the Application's status.
func (s *scope) placeApplication(ctx context.Context, api client.Reader) (config *rest.Config, user string, err error) {
	app, rules := s.app.Application, &s.project
	if rules.api, rules.namespace = api, s.options.ControlNamespace; !s.lent {
		rules.namespace = inspect.ControlNamespace(s.raw)
	}
	rules.admitted, s.remote = app.Namespace == rules.namespace, inspect.IsElsewhere(app)
	p, loadErr := project.Load(ctx, api, rules.namespace, app.Spec.ProjectName())
	if loadErr == nil {
		rules.admitted = p.AdmitNamespace(app.Namespace) == nil
	}
	if s.lent && loadErr != nil {
		return nil, "", loadErr
	} else if s.lent && !rules.admitted {
		return nil, "", forbidden(p.AdmitNamespace(app.Namespace))
	}
	s.judge = judgeOf(ctx, api, app, rules.namespace)

	secrets, listErr := rules.secrets(ctx, "cluster")
	rules.cluster, err = clusters.Find(secrets, app.Spec.Destination, app.Spec.ProjectName())
	// A user needs no Secret to reach the local cluster.
	if listErr != nil && (s.lent || err != nil || !apierrors.IsForbidden(listErr)) {
		return nil, "", listErr
	} else if err != nil {
		return nil, "", err
	}
	switch s.remote = !rules.cluster.IsLocal(); {
	case apierrors.IsForbidden(loadErr):
		rules.unread = true
	case loadErr != nil:
		rules.refusal = loadErr
	default:
		if rules.project, err = &p, p.Admit(app, rules.cluster); err == nil {
			user, err = p.User(app, rules.cluster)
		}
		rules.refusal = forbidden(err)
	}
	switch {
	case s.lent && rules.refusal != nil:
		return nil, "", rules.refusal
	case !s.remote && user == "":
		return nil, cluster.ServiceAccountUser(app.Namespace, s.options.DefaultServiceAccount), rules.cluster.Problem()
	case !s.remote:
		return nil, user, rules.cluster.Problem()
	case rules.cluster.UsesCloudIdentity():
		return nil, "", fmt.Errorf("cluster '%s' is not readable from here: only the controller has the cloud identity that signs in to it", rules.cluster.Name)
	}
	if config, err = rules.cluster.RESTConfig(clusters.Trust{}); err != nil {
		return nil, "", fmt.Errorf("cluster '%s' is not readable from here: %w", rules.cluster.Name, err)
	}
	return config, user, nil
}

// judgeOf does without the control namespace's own rules if they cannot be read.
func judgeOf(ctx context.Context, api client.Reader, app *argov1.Application, controlNamespace string) *health.Judge {
	if rules, err := application.NewRules(ctx, app, controlNamespace, referencesIn(ctx, api)); err == nil {
		return rules.Judge
	}
	judge, _ := health.ForApplications("", nil) // Only a rule can be wrong.
	return judge
}
