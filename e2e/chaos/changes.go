package main

import (
	"fmt"
	"slices"
	"strings"
)

// These bound the fleet however long the run. Two of a kind leave an object somewhere to move.
const minOfKind, maxOfKind, maxOwned = 2, 4, 6

// changes each alter the fleet and say how, or return "" if they do not fit. Repeats are weights.
var changes = []func(*fleet) string{
	(*fleet).edit, (*fleet).edit, (*fleet).add, (*fleet).add, (*fleet).remove,
	(*fleet).move, (*fleet).move, (*fleet).move, (*fleet).changeWave,
	(*fleet).rename, (*fleet).addOrRetire, (*fleet).rotate, (*fleet).upgradeChart,
}

// change makes one commit's worth of changes, mends any poison, and returns the commit's subject.
func (f *fleet) change() string {
	for _, a := range f.appliers {
		a.poison = noSecret
	}
	var done []string
	for count := 2 + f.random.IntN(4); len(done) < count; {
		if what := pick(f.random, changes)(f); what != "" {
			done = append(done, what)
		}
	}
	return strings.Join(done, "; ")
}

func (f *fleet) edit() string {
	o := pick(f.random, f.objects)
	o.value = f.next()
	if o.route == bySOPS {
		o.password = f.plant()
	}
	return "edit " + o.name
}

func (f *fleet) add() string {
	owner := pick(f.random, f.appliers)
	if len(f.ownedBy(owner)) >= maxOwned {
		return ""
	}
	return fmt.Sprintf("add %s to %s", f.addObject(owner, pick(f.random, []string{configMap, secret, deployment})).name, owner.name)
}

// remove leaves each applier an object, since an empty render is held on purpose.
func (f *fleet) remove() string {
	o := pick(f.random, f.objects)
	if len(f.ownedBy(o.owner)) == 1 {
		return ""
	}
	f.objects = slices.DeleteFunc(f.objects, func(other *object) bool { return other == o })
	return "remove " + o.name
}

// move keeps to what one commit can hand over: among Kustomizations, and among Applications.
func (f *fleet) move() string {
	o := pick(f.random, f.objects)
	from, to := o.owner, pick(f.random, f.ofKind(o.owner.kind))
	if from.kind == helmRelease || from == to || len(f.ownedBy(from)) == 1 || len(f.ownedBy(to)) >= maxOwned {
		return ""
	}
	o.owner = to
	return fmt.Sprintf("move %s from %s to %s", o.name, from.name, to.name)
}

func (f *fleet) changeWave() string {
	o := pick(f.random, f.objects)
	o.wave = (o.wave + 1) % 3
	return fmt.Sprintf("put %s in wave %d", o.name, o.wave)
}

func (f *fleet) rename() string {
	a := pick(f.random, f.appliers)
	if a.kind == helmRelease {
		return ""
	}
	old := a.name
	a.name = f.newName(a.kind)
	return fmt.Sprintf("rename %s to %s", old, a.name)
}

func (f *fleet) addOrRetire() string {
	a := pick(f.random, f.appliers)
	if count := len(f.ofKind(a.kind)); count <= minOfKind || (count < maxOfKind && f.random.IntN(2) == 0) {
		return "add " + f.addApplier(a.kind, configMap, secret).name
	}
	f.removeApplier(a)
	return "retire " + a.name
}

func (f *fleet) rotate() string {
	if f.random.IntN(2) == 0 {
		f.token = f.plant()
		return "rotate the substituted secret"
	}
	f.helmPassword = f.plant()
	return "rotate the secret in Helm's values"
}

func (f *fleet) upgradeChart() string {
	f.chart++
	return "upgrade the chart to " + f.chartVersion()
}

// poison breaks one applier for each route of a secret, until the next change.
func (f *fleet) poison() []*applier {
	kustomizations, release := f.ofKind(kustomization), f.ofKind(helmRelease)[0]
	kustomizations[0].poison, kustomizations[1].poison, release.poison = bySOPS, bySubstitution, byHelmValues
	return []*applier{kustomizations[0], kustomizations[1], release}
}
