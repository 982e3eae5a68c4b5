package takeover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/recognise"
)

// ArgoCDOptions say what replaces Argo CD.
type ArgoCDOptions struct {
	// Install comes from InstallOptions.
	Install install.Options
	// Backup is the folder for Argo CD's CRDs and objects.
	Backup string
	// AcceptChanges lets Winch sync although it would change something, or could not compare it.
	AcceptChanges bool
	FieldManager  string
	Progress      func(format string, args ...any)
}

// ArgoCDPlan is a takeover that the API server has accepted in a dry run.
type ArgoCDPlan struct {
	// Objections are what the takeover would lose or widen.
	Objections []string

	*ArgoCD
	ArgoCDOptions
	// swapped are the three CRDs, and added the rest of what Winch lacks, with application-controller on hold.
	swapped, added []*unstructured.Unstructured
	// released is application-controller's Deployment without the hold.
	released *unstructured.Unstructured
	starts   []string
}

// argoSuccessors are what a cluster without Winch gets. The last takes the place of Argo CD's webhook and notifications.
var argoSuccessors = []string{sourceController, install.ApplicationController, "notification-controller"}

// InstallOptions completes the options from the Winch that is installed, if any. flags stand for Argo CD's settings.
func (a *ArgoCD) InstallOptions(opts install.Options, flags []string, defaultTag string) install.Options {
	installed := install.Recall(a.deployments, opts.Namespace)
	opts.Registry, opts.Tag = cmp.Or(opts.Registry, installed.Registry), cmp.Or(opts.Tag, installed.Tag, defaultTag)
	opts.ImagePullSecret = cmp.Or(opts.ImagePullSecret, installed.ImagePullSecret)
	opts.Components, opts.ControlNamespace = installed.Components, a.Namespace
	if len(installed.Components) == 0 {
		opts.Add(argoSuccessors...)
	}
	opts.Add(sourceController, install.ApplicationController)
	// With Argo CD's workloads gone, only what an earlier run carried over is left of their flags.
	if opts.ApplicationFlags = append([]string{}, flags...); len(a.programs[install.ArgoApplications]) == 0 {
		opts.ApplicationFlags = slices.DeleteFunc(installed.ApplicationFlags, func(flag string) bool { return flag == install.HoldFlag })
	}
	return opts
}

// Plan writes nothing.
func (a *ArgoCD) Plan(ctx context.Context, opts ArgoCDOptions) (_ *ArgoCDPlan, err error) {
	p := &ArgoCDPlan{ArgoCD: a, ArgoCDOptions: opts}
	if a.successor != nil && ownerOf(a.successor).Name != "" {
		return nil, fmt.Errorf("the Kustomization %s applies %s, and would undo its hold: take that component out of Git first, but not its CRDs, and add it again afterwards",
			ownerOf(a.successor), install.ApplicationController)
	}
	if !a.Begun {
		if err := cmp.Or(a.stored.checkSurvival(), checkBackup(opts.Backup)); err != nil {
			return nil, err
		}
	}
	if p.Install, err = p.installer().Preflight(ctx, opts.Install); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{p.render, p.dryRun, p.compareRights, p.compareIdentities, p.checkDashboard} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *ArgoCDPlan) installer() install.Installer {
	return install.Installer{Config: p.config, FieldManager: p.FieldManager, Progress: p.Progress, ReplacesArgoCD: true}
}

// render leaves out the other controllers of a Winch that is installed, since users patch those.
func (p *ArgoCDPlan) render(ctx context.Context) error {
	objects, err := install.Render(p.Install)
	if err != nil {
		return err
	}
	p.released = find(objects, "Deployment", install.ApplicationController)
	held := p.Install
	held.ApplicationFlags = append(slices.Clip(held.ApplicationFlags), install.HoldFlag)
	if objects, err = install.Render(held); err != nil {
		return err
	}
	installed := install.Recall(p.deployments, p.Install.Namespace)
	// An earlier run may have installed source-controller, with the wrong images.
	ours := p.Begun && !slices.ContainsFunc(installed.Components, func(c string) bool { return !slices.Contains(argoSuccessors, c) })
	if installed.Tag != "" && installed.Tag != p.Install.Tag && !ours {
		p.objectTo("Winch runs at tag %s, and its source-controller may not suit an %s at %s: upgrade it first", installed.Tag, install.ApplicationController, p.Install.Tag)
	}
	for _, object := range objects {
		if slices.Contains(argov1.CRDNames(), object.GetName()) {
			p.swapped = append(p.swapped, object)
			continue
		}
		if len(installed.Components) > 0 && !ours && install.ComponentOf(object) != install.ApplicationController {
			if err := p.kube.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy()); err == nil {
				continue
			} else if !apierrors.IsNotFound(err) && !apimeta.IsNoMatchError(err) {
				return fmt.Errorf("reading %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
		if p.added = append(p.added, object); object.GetKind() == "Deployment" {
			p.starts = append(p.starts, object.GetName())
		}
	}
	return nil
}

// dryRun cannot have the objects of a namespace judged that is yet to be made.
func (p *ArgoCDPlan) dryRun(ctx context.Context) error {
	for _, object := range slices.Concat(p.swapped, p.added) {
		err := p.kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner(p.FieldManager), client.ForceOwnership, client.DryRunAll)
		if err != nil && (!apierrors.IsNotFound(err) || object.GetNamespace() == "") {
			return fmt.Errorf("%s %s would be refused: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (p *ArgoCDPlan) objectTo(format string, args ...any) {
	p.Objections = append(p.Objections, fmt.Sprintf(format, args...))
}

func accountOf(w workload) string { return cmp.Or(w.template.Spec.ServiceAccountName, "default") }

func (p *ArgoCDPlan) compareRights(ctx context.Context) error {
	if p.Install.Profile != install.DefaultProfile {
		return nil
	}
	for _, w := range p.programs[install.ArgoApplications] {
		admin, err := isClusterAdmin(ctx, p.kube, p.Namespace, accountOf(w))
		if err != nil {
			return err
		}
		if !admin {
			p.objectTo("%s would be cluster-admin, which %s is not: use the multi-tenant profile, and the projects' destinationServiceAccounts", install.ApplicationController, w.GetName())
		}
	}
	return nil
}

// compareIdentities objects to a role in a cloud that the controller which takes over the work does not have.
func (p *ArgoCDPlan) compareIdentities(ctx context.Context) error {
	for _, pair := range [][2]string{{install.ArgoApplications, install.ApplicationController}, {install.ArgoRepositories, sourceController}} {
		for _, w := range p.programs[pair[0]] {
			var old, now corev1.ServiceAccount
			if err := cmp.Or(
				client.IgnoreNotFound(p.kube.Get(ctx, client.ObjectKey{Namespace: w.GetNamespace(), Name: accountOf(w)}, &old)),
				client.IgnoreNotFound(p.kube.Get(ctx, client.ObjectKey{Namespace: p.Install.Namespace, Name: pair[1]}, &now)),
			); err != nil {
				return fmt.Errorf("comparing the ServiceAccounts of %s and %s: %w", w.GetName(), pair[1], err)
			}
			for _, key := range install.CloudRoleAnnotations {
				if old.Annotations[key] != "" && now.Annotations[key] == "" {
					p.objectTo("%s would lack the cloud role that %s has: create the ServiceAccount %s/%s with the annotation %s, and let the role trust it",
						pair[1], w.GetName(), p.Install.Namespace, pair[1], key)
				}
			}
		}
	}
	return nil
}

// checkDashboard objects to one that would give people the roles of another namespace's projects. render leaves it as it is.
func (p *ArgoCDPlan) checkDashboard(context.Context) error {
	for i := range p.deployments {
		d := &p.deployments[i]
		if has := install.ControlNamespaceOf(d); d.Name == install.Dashboard && recognise.Winch(d) && has != p.Namespace {
			p.objectTo("the dashboard would read the projects of namespace %s: install or bootstrap again with --control-namespace %s first", has, p.Namespace)
		}
	}
	return nil
}

// Steps says what Run will do.
func (p *ArgoCDPlan) Steps() (steps []string) {
	if !p.Begun {
		var names []string
		for _, w := range p.workloads() {
			names = append(names, w.GetName())
		}
		steps = append(steps,
			fmt.Sprintf("back up %d CRDs and %d objects to %s", len(p.crds), len(p.stored.objects), p.Backup),
			fmt.Sprintf("stop Argo CD in namespace %s: %s", p.Namespace, strings.Join(names, ", ")))
	}
	return append(steps,
		"swap the CRDs in place: "+strings.Join(argov1.CRDNames(), ", "),
		fmt.Sprintf("start Winch's %s in namespace %s, from %s at tag %s, with %s", strings.Join(p.starts, ", "), p.Install.Namespace, p.Install.Registry, p.Install.Tag,
			strings.Join(append([]string{"--control-namespace=" + p.Namespace}, p.Install.ApplicationFlags...), " ")),
		fmt.Sprintf("compare %d Applications, and hold automatic syncs until that shows no change", len(p.stored.applications)))
}
