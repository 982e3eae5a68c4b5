package project

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Permission is a resource and an action of Argo CD's policies.
type Permission struct{ Resource, Action string }

// Judge says whether the roles that name any of the subjects allow, and whether they deny, something on one of the project's Applications.
func (p Project) Judge(subjects []string, wanted Permission, app types.NamespacedName) (allowed, denied bool) {
	if p.AdmitNamespace(app.Namespace) != nil {
		return false, false
	}
	full := p.Name + "/" + app.Namespace + "/" + app.Name
	object := full
	// As * crosses slashes, a pattern for names such as argo* would match the control namespace. So the full form can only deny there.
	if app.Namespace == p.Namespace {
		object = p.Name + "/" + app.Name
	}
	for _, role := range p.Spec.Roles {
		if !slices.ContainsFunc(role.Groups, func(group string) bool { return slices.Contains(subjects, group) }) {
			continue
		}
		for _, policy := range role.Policies {
			parts := strings.Split(policy, ",")
			for i := range parts {
				parts[i] = strings.TrimSpace(parts[i])
			}
			if !p.isPolicy(parts, role.Name) {
				// It may have been meant to deny.
				return false, true
			}
			if plain.match(parts[2], wanted.Resource) && plain.match(parts[3], wanted.Action) {
				named := plain.match(parts[4], object)
				allowed = allowed || (parts[5] == "allow" && named)
				denied = denied || (parts[5] == "deny" && (named || (strings.Count(parts[4], "/") > 1 && plain.match(parts[4], full))))
			}
		}
	}
	return allowed, denied
}

// isPolicy checks for "p, proj:PROJECT:ROLE, RESOURCE, ACTION, OBJECT, allow|deny".
func (p Project) isPolicy(parts []string, role string) bool {
	return len(parts) == 6 && parts[0] == "p" && parts[1] == "proj:"+p.Name+":"+role && (parts[5] == "allow" || parts[5] == "deny") &&
		!slices.ContainsFunc(parts[2:5], func(pattern string) bool { _, err := plain.compile(pattern); return err != nil })
}
