package bootstrap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/recognise"
)

// maxNamed is how many objects a message names.
const maxNamed = 5

// stock renders every component of a profile, with no patches.
func stock(options install.Options, profile string) ([]*unstructured.Unstructured, error) {
	options.Profile, options.Components = profile, install.Components()
	return install.Render(options)
}

// checkNothingPruned is for a branch that lacks Winch's files although the root has applied. The root holds
// back while its path is missing or empty, and those files would make it prune whatever else the path has lost.
func (b *Bootstrap) checkNothingPruned(p *plan) error {
	if !b.cluster.hasApplied() || (!p.addsRoot && !p.addsComponents) || (!prunes(b.cluster.root) && !prunes(p.root)) {
		return nil
	}
	// This profile has every object of the other. Winch's own go only if a flag says so.
	own, err := stock(p.options, "multi-tenant")
	if err != nil {
		return err
	}
	lost := b.cluster.inventory()
	for _, object := range slices.Concat(p.all, own) {
		// Kustomize gives a namespace to cluster-scoped kinds that it does not know.
		for _, namespace := range []string{object.GetNamespace(), ""} {
			delete(lost, inventory.ID{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Namespace: namespace, Name: object.GetName()}.Key())
		}
	}
	if len(lost) == 0 {
		return nil
	}
	if p.unbuilt != nil {
		return fmt.Errorf("%s does not build here (%w), so what the cluster would prune is unknown\n"+
			"nothing was changed: restore %s in Git, or run this where the path builds", b.Path, p.unbuilt, b.folder())
	}
	var names []string
	for _, id := range lost.IDs() {
		names = append(names, id.String())
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	return fmt.Errorf("this cluster has applied objects that branch %s no longer has in %s: %s\n"+
		"nothing was changed, because the cluster would prune them: restore the folder, or run `winch uninstall` first",
		b.Repository.Branch, b.Path, strings.Join(names, ", "))
}

func prunes(root *unstructured.Unstructured) bool {
	prune, _, _ := unstructured.NestedBool(root.Object, "spec", "prune")
	return prune
}

// checkArgumentsKept refuses to take flags from a controller that Git has not managed so far. They may be what confines tenants.
func (b *Bootstrap) checkArgumentsKept(p *plan) error {
	var losses []string
	var plain []*unstructured.Unstructured
	for _, wanted := range deploymentsAmong(p.components) {
		live := findDeployment(b.cluster.deployments, b.name(), wanted.Name)
		if live == nil || !recognise.Winch(live) || (!p.addsComponents && live.Labels[kustomizev1.NameLabel] == b.name()) {
			continue
		}
		if plain == nil {
			var err error
			if plain, err = stock(p.options, install.Recall(b.cluster.deployments, b.name()).Profile); err != nil {
				return err
			}
		}
		standard := findDeployment(deploymentsAmong(plain), b.name(), wanted.Name)
		if lost := lostFlags(arguments(live), arguments(standard), arguments(&wanted)); len(lost) > 0 {
			losses = append(losses, wanted.Name+" would lose "+strings.Join(lost, ", "))
		}
	}
	if len(losses) == 0 {
		return nil
	}
	return fmt.Errorf(`%s
nothing was changed: remove each flag from its Deployment, or commit it, with its value, in %s/kustomization.yaml:
  resources: [%s, %s]
  patches:
    - target: {kind: Deployment, name: CONTROLLER}
      patch: '- {op: add, path: /spec/template/spec/containers/0/args/-, value: "--FLAG=VALUE"}'`,
		strings.Join(losses, "\n"), b.folder(), componentsFile, syncFile)
}

func findDeployment(deployments []appsv1.Deployment, namespace, name string) *appsv1.Deployment {
	if i := slices.IndexFunc(deployments, func(d appsv1.Deployment) bool { return d.Namespace == namespace && d.Name == name }); i >= 0 {
		return &deployments[i]
	}
	return nil
}

func arguments(deployment *appsv1.Deployment) []string {
	if deployment == nil || len(deployment.Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	return install.Manager(&deployment.Spec.Template.Spec).Args
}

// lostFlags names the flags that someone added to the standard ones, and for
// which neither a patch nor a new profile has chosen a value. Values may be secret.
func lostFlags(live, standard, wanted []string) []string {
	was, stays := flagsOf(standard), flagsOf(wanted)
	var lost []string
	for _, added := range flagsOf(live) {
		chosen := func(f flag) bool { return f == added || (f.name == added.name && !slices.Contains(was, f)) }
		if !slices.Contains(was, added) && !slices.ContainsFunc(stays, chosen) && !slices.Contains(lost, added.name) {
			lost = append(lost, added.name)
		}
	}
	return lost
}

type flag struct{ name, value string }

// flagsOf takes each feature gate for a flag of its own.
func flagsOf(args []string) []flag {
	var flags []flag
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			continue
		}
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		if name != "--feature-gates" {
			flags = append(flags, flag{name, cmp.Or(value, "true")})
			continue
		}
		for gate := range strings.SplitSeq(value, ",") {
			gate, state, _ := strings.Cut(gate, "=")
			flags = append(flags, flag{name + "=" + gate, state})
		}
	}
	return flags
}
