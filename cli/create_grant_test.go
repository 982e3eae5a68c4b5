package main

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/winchcd/winch/internal/testenv"
	"github.com/winchcd/winch/manifests"
)

// grants asks the API server about "SUBJECT VERB KIND[/NAME]" in a namespace. The subject is both a user and a group.
func grants(t *testing.T, namespace string, rights map[string]bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		for right, want := range rights {
			words := strings.Fields(right)
			kindWord, name, _ := strings.Cut(words[2], "/")
			resource := kindSpelt(kindWord).resource
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: words[0], Groups: words[:1],
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: words[1], Group: resource.Group, Resource: resource.Resource, Name: name},
			}}
			if check(t, env.Client.Create(t.Context(), review)); review.Status.Allowed != want {
				return fmt.Errorf("%s in %s: allowed is %t", right, namespace, !want)
			}
		}
		return nil
	})
}

func TestAGrantGivesItsRoleAndNoMore(t *testing.T) {
	s := newStage(t)
	s.winch("create grant team --role viewer --user ana").fails("there is no ClusterRole winch-dashboard-viewer", "--components-extra dashboard")
	roles, err := manifests.FS.ReadFile("dashboard/user-roles.yaml")
	check(t, err)
	check(t, env.Apply(t.Context(), roles))

	s.winch("create grant team --role viewer --user ana --group cn=devs,dc=example").succeeds("RoleBinding " + s.namespace + "/team: created")
	grants(t, s.namespace, map[string]bool{
		"ana inspect ks/app": true, "ana list gitrepo": true, "cn=devs,dc=example logs hr/any": true, "cn=devs get ks/app": false, "ana patch ks/app": false,
	})
	grants(t, "default", map[string]bool{"ana get ks/app": false})

	// Those who are left out do not get the new role.
	s.winch("create grant team --role admin --user bo").succeeds("updated", "roleRef, subjects")
	grants(t, s.namespace, map[string]bool{"bo update ks/app": true, "bo delete ks/app": false, "ana get ks/app": false, "cn=devs,dc=example get ks/app": false})

	const narrow = "create grant team --role operator --user bo --application kustomization/app --application HelmRelease/web"
	s.winch(narrow).succeeds("Role "+s.namespace+"/team: created", "warning: there is no HelmRelease "+s.namespace+"/web")
	grants(t, s.namespace, map[string]bool{
		"bo patch ks/app": true, "bo approve ks/app": true, "bo inspect hr/web": true, "bo logs hr/web": true, "bo update ks/app": false,
		"bo get ks/web": false, "bo get hr/app": false, "bo get application/app": false, "bo list ks": false, "bo get gitrepo/app": false,
	})
	s.winch(narrow).succeeds("Role "+s.namespace+"/team: unchanged", "RoleBinding "+s.namespace+"/team: unchanged")
	s.winch("create grant team --role operator --user bo").fails("repeat --application", "nothing was changed")

	// Someone who may only hand on their own rights has the binding judged by its Role, which a dry run does not make.
	lead := s.userWith("{apiGroups: [rbac.authorization.k8s.io, kustomize.toolkit.fluxcd.io], resources: [roles, rolebindings, kustomizations], verbs: [get, create]}")
	s.winch("create grant leads --role viewer --user " + s.namespace).succeeds()
	grants(t, s.namespace, map[string]bool{s.namespace + " inspect ks/app": true})
	handOn := "create grant guest --user cy --application Kustomization/app -n " + s.namespace
	start(t, lead, handOn+" --role admin").fails("not currently held", "nothing was changed")
	start(t, lead, handOn+" --role viewer").succeeds()
	grants(t, s.namespace, map[string]bool{"cy inspect ks/app": true, "cy patch ks/app": false})

	env.MustApply(t, s.namespace, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}`)
	s.winch("create grant deployer --role viewer --user ana --application Kustomization/app").fails("is no grant", "nothing was changed")
}

func TestAGrantIsExported(t *testing.T) {
	t.Parallel()
	c := createOffline(t, "grant shop --role Viewer --user 007 --group a,b --application Application/shop,application/cart")
	const metadata = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: shop, namespace: argocd, labels: {winch.dev/grant: viewer}}"
	equalsYAML(t, "the grant", parsePrinted(t, c.succeeds(`"a,b" is taken as one name`)), `[
  {kind: Role, `+metadata+`, rules: [{apiGroups: [argoproj.io], resources: [applications], resourceNames: [cart, shop], verbs: [get, list, watch, inspect, logs]}]},
  {kind: RoleBinding, `+metadata+`, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shop},
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "007"}, {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "a,b"}]}]`)

	const viewer = "--role viewer --user ana "
	for flags, want := range map[string]string{
		"--user ana":                               "--role is required",
		"--role viewer":                            "--user or --group is required",
		"--role owner --user ana":                  "not one of viewer, operator, admin",
		viewer + "--group=":                        `--group: "" is empty`,
		viewer + "--application=":                  "--application: it is empty",
		viewer + "--application shop":              "is not Kustomization/NAME",
		viewer + "--application Kustomization/*":   "is not Kustomization/NAME",
		viewer + "--application GitRepository/app": "is not Kustomization/NAME",
	} {
		wantOutput(t, createOffline(t, "grant a "+flags).exits(exitUsage, []string{want}), "")
	}
}
