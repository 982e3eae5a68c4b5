package main

import (
	"fmt"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/testenv"
)

// winchLookalike is a Deployment that is taken for one of Winch's controllers. It has no pods.
const winchLookalike = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: kustomize-controller, labels: {app.kubernetes.io/part-of: winch}}
spec:
  replicas: 0
  selector: {matchLabels: {app: c}}
  template: {metadata: {labels: {app: c}}, spec: {containers: [{name: manager, image: registry.invalid/c}]}}
`

func TestATenantHasRightsInItsNamespacesOnly(t *testing.T) {
	p := newBareProject(t)
	tenant, home := p.namespace, p.namespace+"-a"
	mayWrite := func(namespace string, want bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + home + ":" + tenant,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "secrets"},
			}}
			if check(t, env.Client.Create(t.Context(), review)); review.Status.Allowed != want {
				return fmt.Errorf("in %s, allowed is %v", namespace, !want)
			}
			return nil
		})
	}
	create := fmt.Sprintf("create tenant %s --with-namespace=%s,%[1]s-b", tenant, home)
	p.winch(create + " --cluster-role=admn").fails("there is no ClusterRole admn")
	p.winch(create + " --skip-namespace").fails("not found")
	p.winch(create).succeeds("RoleBinding " + home + "/" + tenant + "-reconciler: created")
	mayWrite(home, true)
	mayWrite(p.namespace, false)
	if stored, fromFlags := p.winch("export tenant "+tenant).succeeds(), p.winch(create+" --export").succeeds(); stored != fromFlags {
		t.Errorf("export printed:\n%s\nand create --export:\n%s", stored, fromFlags)
	}

	p.winch(create + " --cluster-role=view").succeeds("updated roleRef.name")
	mayWrite(home, false)
	p.winch(create+" --with-service-account=second").succeeds("updated subjects", "do not mention: roleRef.name, subjects")
	lacks(t, p.winch("export tenant "+tenant).succeeds(), "cluster-admin")

	p.winch("create tenant other --with-namespace=" + home).fails("belongs to tenant " + tenant)
	p.winch("export tenant other").fails("nothing has the label")
}

// refusingPolicy lets rehearsals pass, but for one of a RoleBinding called probe.
const refusingPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [rolebindings], operations: [CREATE]}]
  validations:
    - {expression: "request.dryRun ? object.metadata.name != 'probe' : !(object.roleRef.name in %[2]s)", message: not today}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

// tenantThatRefuses makes a tenant with the role edit, in whose namespace the listed roles can then not be bound.
func tenantThatRefuses(t *testing.T, roles string) (p *project, create string) {
	t.Helper()
	p = newBareProject(t)
	create = "create tenant shop --with-namespace=" + p.namespace
	p.winch(create + " --cluster-role=edit").succeeds()
	env.MustApply(t, p.namespace, fmt.Sprintf(refusingPolicy, p.namespace, roles))
	testenv.Eventually(t, func() error {
		probe := &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "view"}}
		probe.Namespace, probe.Name = p.namespace, "probe"
		return testenv.Want(apierrors.IsInvalid(env.Client.Create(t.Context(), probe, client.DryRunAll)), "the policy in force")
	})
	return p, create
}

func TestARefusedRoleLeavesATenantItsOldOne(t *testing.T) {
	p, create := tenantThatRefuses(t, "['view']")
	p.winch(create+" --cluster-role=view").fails("put back as it was", "not today")
	var binding rbacv1.RoleBinding
	check(t, env.Client.Get(t.Context(), client.ObjectKey{Namespace: p.namespace, Name: "shop-reconciler"}, &binding))
	if binding.RoleRef.Name != "edit" || len(binding.Subjects) == 0 {
		t.Errorf("it binds %s to %v", binding.RoleRef.Name, binding.Subjects)
	}
}

func TestABindingThatCannotBePutBackIsDescribed(t *testing.T) {
	p, create := tenantThatRefuses(t, "['view', 'edit']")
	p.winch(create+" --cluster-role=view").fails("could not be made again; it bound edit to", `"name":"shop"`, "not today")
}

func TestNoTenantGetsTheNamespaceThatWinchRunsIn(t *testing.T) {
	p := newBareProject(t)
	env.MustApply(t, p.namespace, winchLookalike)
	first := p.namespace + "-first"
	start(t, env.Kubeconfig, "create tenant shop --with-namespace="+first+","+p.namespace).fails(p.namespace + " is Winch's own namespace")
	if err := env.Client.Get(t.Context(), client.ObjectKey{Name: first}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Errorf("the other namespace was made: %v", err)
	}
}
