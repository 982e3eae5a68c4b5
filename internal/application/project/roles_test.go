package project

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestRoles(t *testing.T) {
	for _, c := range []struct {
		policy, namespace string
		want              [2]bool
	}{
		{"applications, get, shop/*, allow", "argocd", [2]bool{true, false}},
		{"*, *, shop/w*, deny", "argocd", [2]bool{false, true}},
		{"applications, sync, shop/*, allow", "argocd", [2]bool{}},
		{"applications, get, shop/argo*, allow", "argocd", [2]bool{}},
		{"applications, get, shop/argo*, deny", "argocd", [2]bool{}},
		{"applications, get, shop/argocd/web, deny", "argocd", [2]bool{false, true}},
		{"applications, get, shop/web, allow", "team", [2]bool{}},
		{"applications, get, shop/team/web, allow", "team", [2]bool{true, false}},
		{"applications, get, shop/*, allow", "unlisted", [2]bool{}},
		{"applications, get, shop/[, allow", "argocd", [2]bool{false, true}},
	} {
		p := parse(t, "sourceNamespaces: [team], roles: [{name: r, groups: [dev], policies: ['p, proj:shop:r, "+c.policy+"']}]")
		app, get := types.NamespacedName{Namespace: c.namespace, Name: "web"}, Permission{"applications", "get"}
		if allowed, denied := p.Judge([]string{"dev"}, get, app); [2]bool{allowed, denied} != c.want {
			t.Errorf("%s in %s: allowed %t, denied %t", c.policy, c.namespace, allowed, denied)
		}
		if allowed, denied := p.Judge([]string{"ops"}, get, app); allowed || denied {
			t.Errorf("%s counts for a stranger", c.policy)
		}
	}
}
