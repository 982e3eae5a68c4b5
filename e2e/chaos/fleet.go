package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	kustomization = "Kustomization"
	helmRelease   = "HelmRelease"
	application   = "Application"

	configMap   = "ConfigMap"
	secret      = "Secret"
	deployment  = "Deployment"
	podTemplate = "PodTemplate"

	// fluxRoot applies the Kustomizations and HelmReleases, and argoRoot the Applications.
	fluxRoot, argoRoot = "flux-root", "argo-root"
)

var applierKinds = []string{kustomization, helmRelease, application}

// route is how a planted secret reaches an object.
type route int

const (
	noSecret route = iota
	bySOPS
	bySubstitution
	byHelmValues
)

type applier struct {
	kind, name string
	// poison has it fail with an error that would quote a secret of that route.
	poison route
}

type object struct {
	kind, name string
	owner      *applier
	value      int
	wave       int
	route      route
	// password is the object's own, with bySOPS.
	password string
}

// fleet is what Git says. It is never told what the cluster holds, and uses
// none of Winch's code. No name is used twice, so no delete of a listed object is ever right.
type fleet struct {
	random   *rand.Rand
	serial   int
	appliers []*applier
	objects  []*object
	// token is substituted, and helmPassword is a Helm value.
	token, helmPassword string
	chart               int
	planted             *planted
}

func newFleet(seed uint64) *fleet {
	f := &fleet{random: rand.New(rand.NewPCG(seed, 0)), planted: newPlanted()}
	f.token, f.helmPassword = f.plant(), f.plant()
	for _, kind := range applierKinds {
		for range 3 {
			f.addApplier(kind, configMap, secret, deployment)
		}
	}
	return f
}

func (f *fleet) next() int {
	f.serial++
	return f.serial
}

func (f *fleet) newName(kind string) string {
	return fmt.Sprintf("%s-%d", strings.ToLower(kind), f.next())
}

func (f *fleet) plant() string {
	letters := make([]byte, 2*fragmentLength)
	for i := range letters {
		letters[i] = byte('a' + f.random.IntN(26))
	}
	f.planted.add(string(letters))
	return string(letters)
}

func (f *fleet) addApplier(kind string, objectKinds ...string) *applier {
	a := &applier{kind: kind, name: f.newName(kind)}
	f.appliers = append(f.appliers, a)
	for _, objectKind := range objectKinds {
		f.addObject(a, objectKind)
	}
	return a
}

func (f *fleet) addObject(owner *applier, kind string) *object {
	o := &object{kind: kind, name: f.newName(kind), owner: owner, value: f.next(), wave: f.random.IntN(3)}
	switch {
	case owner.kind == application, kind != secret && kind != configMap:
	case kind == configMap && f.random.IntN(2) == 0:
	case owner.kind == helmRelease:
		o.route = byHelmValues
	case kind == secret && f.random.IntN(3) > 0:
		o.route, o.password = bySOPS, f.plant()
	default:
		o.route = bySubstitution
	}
	f.objects = append(f.objects, o)
	return o
}

func (f *fleet) removeApplier(a *applier) {
	f.appliers = slices.DeleteFunc(f.appliers, func(other *applier) bool { return other == a })
	f.objects = slices.DeleteFunc(f.objects, func(o *object) bool { return o.owner == a })
}

func (f *fleet) ofKind(kind string) []*applier {
	return slices.DeleteFunc(slices.Clone(f.appliers), func(a *applier) bool { return a.kind != kind })
}

func (f *fleet) ownedBy(a *applier) []*object {
	return slices.DeleteFunc(slices.Clone(f.objects), func(o *object) bool { return o.owner != a })
}

func (f *fleet) chartVersion() string { return fmt.Sprintf("1.0.%d", f.chart) }

// wanted is an object as the cluster should hold it.
type wanted struct {
	owner   string
	content map[string]string
}

func key(kind, name string) string { return kind + "/" + name }

// expect returns every object and applier that the cluster should hold, by key.
func (f *fleet) expect() map[string]wanted {
	want := map[string]wanted{key(kustomization, fluxRoot): {}, key(application, argoRoot): {}}
	for _, a := range f.appliers {
		root := key(kustomization, fluxRoot)
		if a.kind == application {
			root = key(application, argoRoot)
		}
		want[key(a.kind, a.name)] = wanted{owner: root}
	}
	for _, o := range f.objects {
		content := map[string]string{"value": fmt.Sprint("v", o.value)}
		if o.route != noSecret {
			content["password"] = map[route]string{bySOPS: o.password, bySubstitution: f.token, byHelmValues: f.helmPassword}[o.route]
		}
		if o.owner.kind == helmRelease {
			content["chart"] = f.chartVersion()
		}
		want[key(o.kind, o.name)] = wanted{owner: key(o.owner.kind, o.owner.name), content: content}
	}
	return want
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }
