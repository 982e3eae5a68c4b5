package draft

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/manifests"
)

const (
	// grantLabel marks a grant's objects, and holds its role.
	grantLabel = "winch.dev/grant"
	// grantRolePrefix makes a role the name of a ClusterRole in grantRolesFile.
	grantRolePrefix = "winch-dashboard-"
	grantRolesFile  = "dashboard/user-roles.yaml"
)

var (
	roleKind         = rbacv1.SchemeGroupVersion.WithKind("Role")
	clusterRoleKind  = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	applicationKinds = []schema.GroupVersionKind{
		kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind),
		helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind),
		argov1.GroupVersion.WithKind(argov1.ApplicationKind),
	}
)

// Grant is the form of `create grant`. Its flags are the whole grant: one that kept earlier subjects would hand them each new role.
func Grant() *Form {
	f := newForm(schema.GroupVersionKind{Kind: "grant"},
		"developers -n shop --role viewer --group sso:developers",
		"on-call -n shop --role operator --user sso:ana@example.com --application Kustomization/checkout --export")
	f.need("role")
	f.need("user", "group")
	f.Words["role"] = []string{"viewer", "operator", "admin"}
	role := f.parsed("role", "One of viewer, operator (may also sync and roll back) and admin (may also suspend, and edit the spec)", choice(f.Words["role"]...))
	subjects := []func() []any{
		f.subjects("user", rbacv1.UserKind, "A user, as Kubernetes RBAC knows them. Repeat it for more"),
		f.subjects("group", rbacv1.GroupKind, "A group. Repeat it for more"),
	}
	applications := f.applications()
	f.then(func(r *filling) error {
		r.Draft = nil
		r.labels[grantLabel] = *role
		binding := r.grantDraft(RoleBindingKind)
		binding.put(slices.Concat(subjects[0](), subjects[1]()), "subjects")
		if len(*applications) == 0 {
			return r.grantNamespace(binding, grantRolePrefix+*role)
		}
		return r.grantApplications(binding, grantRolePrefix+*role, *applications)
	})
	return f
}

// subjects declares a flag that is not split at commas, which a directory's names hold.
func (f *Form) subjects(flag, kind, usage string) func() []any {
	names := f.Flags.StringArray(flag, nil, usage)
	f.on(flag, func(r *filling) error {
		for _, name := range *names {
			if name == "" || name != strings.TrimSpace(name) {
				return fmt.Errorf("%q is empty, or begins or ends with white space", name)
			}
			if strings.Contains(name, ",") && !strings.Contains(name, "=") {
				r.warn("--%[1]s %[2]q is taken as one name: repeat --%[1]s for several", flag, name)
			}
		}
		return nil
	})
	return func() (subjects []any) {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(*names))) {
			subjects = append(subjects, fields{"apiGroup": rbacv1.GroupName, "kind": kind, "name": name})
		}
		return subjects
	}
}

// applications declares the flag that limits a grant. Its drafts only name objects.
func (f *Form) applications() *[]*Draft {
	texts := f.Flags.StringSlice("application", nil, "Limit it to these Kustomizations, HelmReleases or Applications, as KIND/NAME; without it, the whole namespace")
	var applications []*Draft
	f.on("application", func(r *filling) error {
		// An unset variable in a script must not grant the whole namespace.
		if len(*texts) == 0 {
			return errors.New("it is empty: leave it out to grant the whole namespace")
		}
		for _, text := range *texts {
			kind, name, _ := strings.Cut(text, "/")
			i := slices.IndexFunc(applicationKinds, func(known schema.GroupVersionKind) bool { return strings.EqualFold(known.Kind, kind) })
			if _, err := objectName(name); err != nil || i < 0 {
				return fmt.Errorf("%q is not Kustomization/NAME, HelmRelease/NAME or Application/NAME", text)
			}
			applications = append(applications, &Draft{Kind: applicationKinds[i], Namespace: r.request.Namespace, Name: name})
		}
		return nil
	})
	return &applications
}

func (r *filling) grantDraft(kind schema.GroupVersionKind) *Draft {
	d := r.draft(kind, r.request.Namespace, r.request.Name)
	d.reviews = append(d.reviews, func(live, _ *unstructured.Unstructured) error {
		if live.GetLabels()[grantLabel] == "" {
			return errors.New("it exists, and is no grant: choose another name")
		}
		return nil
	})
	return d
}

func (d *Draft) bind(role *Draft) {
	d.put(fields{"apiGroup": rbacv1.GroupName, "kind": role.Kind.Kind, "name": role.Name}, "roleRef")
}

func (r *filling) grantNamespace(binding *Draft, clusterRole string) error {
	role := &Draft{Kind: clusterRoleKind, Name: clusterRole}
	if r.lacks(role) {
		return fmt.Errorf("there is no %s: run `winch install --components-extra dashboard` first", role)
	}
	binding.bind(role)
	binding.reviews = append(binding.reviews, func(live, _ *unstructured.Unstructured) error {
		if textAt(live, "roleRef", "kind") == roleKind.Kind {
			return fmt.Errorf("it is limited to some applications: repeat --application, or to grant the whole namespace, first run `kubectl -n %s delete role,rolebinding %s`",
				binding.Namespace, binding.Name)
		}
		return nil
	})
	r.plan.Drafts = append(r.plan.Drafts, binding)
	return nil
}

func (r *filling) grantApplications(binding *Draft, clusterRole string, applications []*Draft) error {
	wide, err := embeddedRules(clusterRole)
	if err != nil {
		return err
	}
	names := map[schema.GroupVersionKind][]string{}
	for _, application := range applications {
		names[application.Kind] = append(names[application.Kind], application.Name)
		if r.lacks(application) {
			r.warn("there is no %s: the grant will hold for one of that name", application)
		}
	}
	var rules []any
	for _, kind := range applicationKinds {
		resource, _ := apimeta.UnsafeGuessKindToResource(kind)
		for _, rule := range wide {
			// A rule with no names would hold for every object.
			if len(names[kind]) == 0 || !slices.Contains(rule.APIGroups, resource.Group) || !slices.Contains(rule.Resources, resource.Resource) {
				continue
			}
			narrow, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&rbacv1.PolicyRule{
				APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: rule.Verbs,
				ResourceNames: slices.Compact(slices.Sorted(slices.Values(names[kind]))),
			})
			if err != nil {
				return err
			}
			rules = append(rules, narrow)
		}
	}
	role := r.grantDraft(roleKind)
	role.put(rules, "rules")
	binding.bind(role)
	binding.follows = role
	r.plan.Drafts = append(r.plan.Drafts, role, binding)
	return nil
}

// lacks is true only if the cluster says so. Whoever may not read an object may still be allowed to grant it.
func (r *filling) lacks(d *Draft) bool {
	if r.request.Cluster == nil {
		return false
	}
	_, err := d.api(r.cluster()).Get(r.ctx, d.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func embeddedRules(clusterRole string) ([]rbacv1.PolicyRule, error) {
	content, err := manifests.FS.ReadFile(grantRolesFile)
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		var role rbacv1.ClusterRole
		if err := decoder.Decode(&role); err != nil {
			return nil, fmt.Errorf("looking for %s in %s: %w", clusterRole, grantRolesFile, err)
		}
		if role.Name == clusterRole {
			return role.Rules, nil
		}
	}
}
