// Package access asks Kubernetes what a user may do, and gives clients that act as that user.
package access

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/dashboard/internal/catalog"
	"github.com/winchcd/winch/dashboard/internal/identity"
	"github.com/winchcd/winch/internal/application/project"
)

// Right is something that can be done with an application.
type Right struct {
	// verbs must all be allowed on the application. inspect and logs mean something only to the dashboard.
	verbs []string
	// permission is what an AppProject's role needs instead, beside "applications, get".
	permission project.Permission
	// veto is an action that no such role may deny.
	veto string
	// group is joined to write for someone who has only such a role. No sign-in can hand it out, since it starts with "system:".
	group string
}

const (
	applications = "applications"
	operators    = "system:winch:project-operators"
	admins       = "system:winch:project-admins"
)

// The rights.
var (
	View     = Right{verbs: []string{"get"}, permission: project.Permission{Resource: applications, Action: "get"}}
	Inspect  = Right{verbs: []string{"inspect"}, permission: View.permission}
	Logs     = Right{verbs: []string{"logs"}, permission: project.Permission{Resource: "logs", Action: "get"}}
	Operate  = Right{verbs: []string{"patch"}, permission: project.Permission{Resource: applications, Action: "sync"}, group: operators}
	RollBack = Right{verbs: Operate.verbs, permission: Operate.permission, veto: "rollback", group: operators}
	Suspend  = Right{verbs: []string{"patch", "update"}, permission: project.Permission{Resource: applications, Action: "update"}, group: admins}
)

// Authority is safe for concurrent use.
type Authority struct {
	// Own is the process's own configuration.
	Own *rest.Config
	// Delegated is true if it serves others, and false if Own is the user's.
	Delegated bool
	Catalog   *catalog.Catalog
	// Memory is how long it is remembered what a user's lists may show.
	Memory time.Duration

	mu     sync.Mutex
	recent map[string]*Rights
}

// Rights are one user's.
type Rights struct {
	*identity.User
	// Config acts as the user.
	Config *rest.Config

	authority *Authority
	reviews   authorization.AuthorizationV1Interface
	made      time.Time
	verdicts  memo[question, bool]
	rules     memo[string, *authorizationv1.SubjectRulesReviewStatus]
}

// For makes no request.
func (a *Authority) For(user *identity.User) (*Rights, error) {
	key, err := json.Marshal([]any{user.Name, user.Groups, user.UID, user.Extra})
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := a.recent[string(key)]; r != nil && time.Since(r.made) < a.Memory {
		return r, nil
	}
	recent := map[string]*Rights{}
	for other, r := range a.recent {
		if time.Since(r.made) < a.Memory {
			recent[other] = r
		}
	}
	r := &Rights{User: user, Config: a.as(user), authority: a, made: time.Now()}
	if r.reviews, err = authorization.NewForConfig(r.Config); err != nil {
		return nil, err
	}
	recent[string(key)], a.recent = r, recent
	return r, nil
}

func (a *Authority) as(user *identity.User, groups ...string) *rest.Config {
	config := rest.CopyConfig(a.Own)
	if a.Delegated {
		config.Impersonate = rest.ImpersonationConfig{UserName: user.Name, UID: user.UID, Groups: slices.Concat(user.Groups, groups), Extra: user.Extra}
	}
	return config
}

// question is about a whole namespace if name is empty, and about all namespaces if that is too.
type question struct {
	verb            string
	resource        schema.GroupResource
	namespace, name string
}

// May asks the API server now. The resource may be one such as pods/log.
func (r *Rights) May(ctx context.Context, verb string, resource schema.GroupResource, namespace, name string) (bool, error) {
	plural, subresource, _ := strings.Cut(resource.Resource, "/")
	review, err := r.reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: resource.Group, Resource: plural, Subresource: subresource, Namespace: namespace, Name: name,
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("asking the cluster what %s may do: %w", r.Name, err)
	}
	return review.Status.Allowed, nil
}

// Grant returns a configuration with which the user exercises a right, or nil if they lack it. It asks the API server now.
func (r *Rights) Grant(ctx context.Context, right Right, e *catalog.Entry) (*rest.Config, error) {
	for _, verb := range right.verbs {
		allowed, err := r.May(ctx, verb, e.Kind.Resource.GroupResource(), e.Namespace, e.Name)
		switch {
		case err != nil:
			return nil, err
		case allowed:
		case !r.byProject(right, e):
			return nil, nil
		case right.group == "":
			return r.Config, nil
		default:
			return r.authority.as(r.User, right.group), nil
		}
	}
	return r.Config, nil
}

// Has is Grant for a right that writes nothing.
func (r *Rights) Has(ctx context.Context, right Right, e *catalog.Entry) (bool, error) {
	config, err := r.Grant(ctx, right, e)
	return config != nil, err
}

func (r *Rights) byProject(right Right, e *catalog.Entry) bool {
	if !r.authority.Delegated || e.Application.GetProject() == "" {
		return false
	}
	p, found := r.authority.Catalog.Project(e.Application.Project)
	if !found || len(p.Spec.Roles) == 0 {
		return false
	}
	subjects := append([]string{"system:authenticated"}, r.Groups...)
	// A person may be able to choose a name that is some group's. Nobody can choose one of these.
	if strings.HasPrefix(r.Name, "system:serviceaccount:") {
		subjects = append(subjects, r.Name)
	}
	for _, permission := range []project.Permission{View.permission, right.permission} {
		if allowed, denied := p.Judge(subjects, permission, e.NamespacedName); !allowed || denied {
			return false
		}
	}
	_, vetoed := p.Judge(subjects, project.Permission{Resource: applications, Action: right.veto}, e.NamespacedName)
	return right.veto == "" || !vetoed
}
