package appset

import (
	"maps"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/text"
)

// forecast says what converge would do, or "" if nothing. It writes no Application.
func (r *run) forecast(rules *rules, world *world) (string, error) {
	var created, updated []string
	unwanted := maps.Clone(r.children)
	for i := range r.yield.applications {
		generated := &r.yield.applications[i]
		delete(unwanted, generated.Name)
		if live := r.children[generated.Name]; live == nil {
			created = append(created, generated.Name)
		} else if _, changed, err := rules.revised(live, generated); err != nil {
			return "", err
		} else if changed && rules.updates {
			updated = append(updated, generated.Name)
		}
	}
	if len(created)+len(updated) == 0 {
		// The neighbours' prunes need not wait for a set that would take nothing over.
		r.set.Status.Winch.GeneratedFrom = world.revisions()
	}
	var clauses []string
	note := func(verb string, names []string) {
		if len(names) > 0 {
			clauses = append(clauses, verb+" "+text.List(names, ", "))
		}
	}
	if rules.deletes {
		note("delete", slices.Sorted(maps.Keys(unwanted)))
	}
	note("update", updated)
	note("create", created)
	if len(clauses) == 0 {
		return "", nil
	}
	return argov1.HeldMessage + strings.Join(clauses, "; and "), nil
}
