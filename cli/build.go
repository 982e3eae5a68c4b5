package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/internal/preview"
)

func (a *app) buildCommand() *cobra.Command {
	return applierVerb("build", "Print the objects that a Kustomization, HelmRelease or Application renders", func(k *kind) *cobra.Command {
		in := &inputs{app: a}
		var showSecrets bool
		cmd := &cobra.Command{RunE: a.timed(func(ctx context.Context, args []string) error {
			return in.render(ctx, args[0], false, func(_ *subject, r *preview.Render) error { return a.printRender(r, showSecrets) })
		})}
		in.bind(cmd, k)
		cmd.Example = "  winch build kustomization my-app --path ./apps/my-app --kustomization-file ./clusters/prod/my-app.yaml"
		switch k {
		case helmReleaseKind:
			cmd.Example = "  winch build helmrelease my-app -f ./apps/my-app/release.yaml --chart-file ./my-app-2.0.0.tgz"
		case applicationKind:
			cmd.Example = "  winch build application my-app --local ./k8s/overlays/production"
		}
		cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "Print secret values instead of masking them")
		return cmd
	})
}

func (a *app) printRender(r *preview.Render, showSecrets bool) error {
	masker := r.Masker()
	shown := make([]any, len(r.Objects))
	for i, object := range r.Objects {
		if shown[i] = object; !showSecrets {
			shown[i] = masker.Object(r.Manifests[i].ID, object)
		}
	}
	return printManifests(a.stdout, shown)
}
