package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/preview"
)

// renderFlags repeat the settings of a kind's controller that change a render.
type renderFlags struct {
	kind      *kind
	lenient   bool
	ageSecret string
	gates     map[string]string
	// destination is a context of the user's kubeconfig.
	destination string
}

func (f *renderFlags) bind(cmd *cobra.Command, k *kind) {
	if f.kind = k; k == helmReleaseKind {
		cmd.Flags().StringToStringVar(&f.gates, "feature-gates", nil, "The controller's UseHelm3Defaults, AllowDNSLookups and DisableChartDigestTracking, as NAME=true,...")
		return
	}
	if k == applicationKind {
		cmd.Flags().StringVar(&f.destination, "destination-context", "", "Reach the destination through this context of your kubeconfig, and not through its Secret")
		return
	}
	cmd.Flags().BoolVar(&f.lenient, "lenient-substitution", false, "Make undefined variables empty, as a controller does with StrictPostBuildSubstitutions=false")
	cmd.Flags().StringVar(&f.ageSecret, "sops-age-secret", "", "The NAMESPACE/NAME of the Secret that the controller's --sops-age-secret names")
}

func (f *renderFlags) kustomizationOptions() (kustomization.Options, error) {
	namespace, name, _ := strings.Cut(f.ageSecret, "/")
	if f.ageSecret != "" && (namespace == "" || name == "") {
		return kustomization.Options{}, usagef("--sops-age-secret %q is not NAMESPACE/NAME", f.ageSecret)
	}
	return kustomization.Options{LenientSubstitution: f.lenient, AgeSecret: types.NamespacedName{Namespace: namespace, Name: name}}, nil
}

func (f *renderFlags) helmOptions() (options helmrelease.Options, err error) {
	known := map[string]*bool{
		"UseHelm3Defaults": &options.Helm3Defaults, "AllowDNSLookups": &options.AllowDNS, "DisableChartDigestTracking": &options.NoDigestTracking,
	}
	for name, value := range f.gates {
		if known[name] == nil {
			return options, usagef("--feature-gates: only UseHelm3Defaults, AllowDNSLookups and DisableChartDigestTracking change a render, not %q", name)
		}
		if *known[name], err = strconv.ParseBool(value); err != nil {
			return options, usagef("--feature-gates: %s must be true or false, not %q", name, value)
		}
	}
	return options, nil
}

// local is what the user's machine supplies in place of the cluster. Each part is optional.
type local struct {
	kustomization *kustomizev1.Kustomization
	release       *helmv2.HelmRelease
	// files is a working copy, or a HelmRelease's packaged chart. position says for which source of an Application.
	files    string
	position int
	// offline stands in for the whole cluster.
	offline *preview.File
	// toPrint is true if the render is not going to be compared.
	toPrint bool
}

// subject is an applier that is ready to render. The caller closes it.
type subject struct {
	preview.Applier
	ref ref
	// sync is what the controller found, or nil.
	sync *meta.SyncStatus
}

// open takes the cluster's object, which may be nil if from has one.
func (a *app) open(ctx context.Context, flags renderFlags, deployed *object, from local) (*subject, error) {
	s := &subject{}
	if deployed != nil {
		s.sync = deployed.delivery.Sync
	}
	var session *preview.Session
	switch flags.kind {
	case applicationKind:
		application, err := a.previewOfApplication(flags, deployed, from)
		if err != nil {
			return nil, err
		}
		s.Applier, s.ref, session = application, deployed.ref, &application.Session
	case helmReleaseKind:
		hr, err := previewOfRelease(flags, deployed, from)
		if err != nil {
			return nil, err
		}
		s.Applier, s.ref, session = hr, ref{flags.kind, hr.Wanted.Namespace, hr.Wanted.Name}, &hr.Session
	default:
		k, err := previewOfKustomization(flags, deployed, from)
		if err != nil {
			return nil, err
		}
		s.Applier, s.ref, session = k, ref{flags.kind, k.Wanted.Namespace, k.Wanted.Name}, &k.Session
		if from.offline != nil {
			k.Disconnect(ctx, from.offline)
		}
	}
	session.Warn = func(format string, args ...any) { a.progress("warning: "+format, args...) }
	if from.offline != nil {
		return s, nil
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return s, session.Connect(ctx, config)
}

func (a *app) previewOfApplication(flags renderFlags, deployed *object, from local) (*preview.Application, error) {
	p := &preview.Application{App: deployed.application, ControlNamespace: inspect.ControlNamespace(deployed.raw), Folder: from.files, Position: from.position}
	if deployed.suspended && from.files == "" {
		a.progress("warning: %s is suspended, so this may not be the newest revision", deployed.ref)
	}
	if flags.destination == "" {
		return p, nil
	}
	contexts, err := a.kube.ToRawKubeConfigLoader().RawConfig()
	if err == nil {
		p.Destination, err = clientcmd.NewNonInteractiveClientConfig(contexts, flags.destination, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("--destination-context: %w", err)
	}
	p.Destination.QPS = -1
	return p, nil
}

func previewOfKustomization(flags renderFlags, deployed *object, from local) (*preview.Kustomization, error) {
	options, err := flags.kustomizationOptions()
	k := &preview.Kustomization{Wanted: from.kustomization, Folder: from.files, Options: options}
	if err == nil && deployed != nil {
		k.Deployed = &kustomizev1.Kustomization{}
		err = deployed.decode(k.Deployed)
		k.Wanted = cmp.Or(k.Wanted, k.Deployed)
		k.Wanted.Status = k.Deployed.Status
	}
	return k, err
}

func previewOfRelease(flags renderFlags, deployed *object, from local) (*preview.HelmRelease, error) {
	options, err := flags.helmOptions()
	hr := &preview.HelmRelease{Wanted: from.release, ChartFile: from.files, Whole: from.toPrint, Options: options}
	if deployed != nil {
		hr.Deployed = deployed.release
		hr.Wanted = cmp.Or(hr.Wanted, hr.Deployed)
		hr.Wanted.Status = hr.Deployed.Status
	}
	return hr, err
}
