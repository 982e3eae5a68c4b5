package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/winchcd/winch/cli/internal/install"
)

func (a *app) installCommand() *cobra.Command {
	var opts install.Options
	var export bool
	var extra []string
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade Winch's controllers",
		Long: `Install or upgrade Winch's controllers, and wait until they run.

No images are published. Push your own from a checkout, with
"make images-push REGISTRY=...", and name the same place in --registry.`,
		Example: `  winch install --registry registry.example.com/winch
  winch install --registry registry.example.com/winch --profile multi-tenant --image-pull-secret regcred
  winch install --registry registry.example.com/winch --components-extra application-controller,dashboard
  winch install --registry registry.example.com/winch --export > winch.yaml`,
		Args: cobra.NoArgs,
		RunE: a.timed(func(ctx context.Context, _ []string) error {
			opts.Namespace = a.namespace
			opts.Add(extra...)
			if export {
				return install.Export(opts, a.stdout)
			}
			if err := opts.Validate(); err != nil {
				return err
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			installer := install.Installer{Config: config, FieldManager: fieldManager, Progress: a.progress}
			if !cmd.Flags().Changed("components") {
				if opts, err = installer.KeepOptional(ctx, opts); err != nil {
					return err
				}
			}
			return installer.Install(ctx, opts)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&export, "export", false, "Print the manifests, and leave the cluster alone")
	bindImageFlags(flags, &opts)
	flags.StringVar(&opts.Profile, "profile", "", "One of "+strings.Join(install.Profiles(), ", ")+`; without it, the installed profile or else "default"`)
	flags.StringSliceVar(&opts.Components, "components", install.DefaultComponents(), "Controllers to install")
	flags.StringSliceVar(&extra, "components-extra", nil, "Components to install besides those: "+install.ApplicationController+" or "+install.Dashboard)
	flags.StringVar(&opts.ControlNamespace, "control-namespace", "", `Namespace of the Applications; without it, the installed one or else "argocd"`)
	return cmd
}

// bindImageFlags adds the flags that say which images run, and how many.
func bindImageFlags(flags *pflag.FlagSet, opts *install.Options) {
	flags.StringVar(&opts.Registry, "registry", "", "Where the images are, such as registry.example.com/winch (required)")
	flags.StringVar(&opts.Tag, "tag", version, "Tag of the images")
	flags.IntVar(&opts.SourceReplicas, "source-replicas", 1, "Replicas of source-controller; with 2, artifacts stay served when one is lost")
	flags.StringVar(&opts.ImagePullSecret, "image-pull-secret", "", "Secret in the namespace that holds the registry's credentials")
}
