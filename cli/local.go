package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/internal/preview"
)

// inputs are the flags with which diff and build take local files in place of the cluster's.
type inputs struct {
	*app
	renderFlags
	cmd        *cobra.Command
	path, file string
	// pathFlag and fileFlag name the flags of those two.
	pathFlag, fileFlag string
	// position and refreshing are for an Application.
	position   int
	refreshing refreshFlags
}

func (in *inputs) bind(cmd *cobra.Command, k *kind) {
	in.cmd = cmd
	in.renderFlags.bind(cmd, k)
	if k == helmReleaseKind {
		in.pathFlag, in.fileFlag = "chart-file", "file"
		cmd.Flags().StringVar(&in.path, in.pathFlag, "", "Render this packaged chart, from 'helm pull' or 'helm package', in place of the source's")
		cmd.Flags().StringVarP(&in.file, in.fileFlag, "f", "", "Take the HelmRelease's spec from this file")
		return
	}
	if k == applicationKind {
		in.pathFlag = "local"
		cmd.Flags().StringVar(&in.path, in.pathFlag, "", "Render this folder of a working copy, which stands for the source's path, or is the repository's root")
		cmd.Flags().IntVar(&in.position, "source-position", 0, "The source, counted from 1, whose repository --local stands for, if they read several")
		in.refreshing.bind(cmd, false)
		return
	}
	in.pathFlag, in.fileFlag = "path", "kustomization-file"
	cmd.Flags().StringVar(&in.path, in.pathFlag, "", "Render this folder of a working copy, which stands for spec.path, or is the repository's root")
	cmd.Flags().StringVar(&in.file, in.fileFlag, "", "Take the Kustomization's spec from this file")
}

// render calls use with the render. Unless toCompare is set, a file and a folder are enough for a Kustomization.
func (in *inputs) render(ctx context.Context, name string, toCompare bool, use func(*subject, *preview.Render) error) error {
	// An unset variable in a script must not quietly check the cluster's revision instead.
	if flags := in.cmd.Flags(); flags.Changed(in.pathFlag) && in.path == "" || flags.Changed(in.fileFlag) && in.file == "" {
		return usagef("--%s must not be empty", joinPresent(" and --", in.pathFlag, in.fileFlag))
	} else if in.position != 0 && in.path == "" {
		return usagef("--source-position needs --local")
	}
	from, err := in.readLocal(name, toCompare)
	if err != nil {
		return err
	}
	var deployed *object
	if from.offline == nil {
		if deployed, err = in.get(ctx, in.kind, name); err != nil && (in.file == "" || !errors.Is(err, errAbsent)) {
			return err
		}
	}
	if in.kind == applicationKind {
		if err := in.checkAnswerable(ctx, deployed); err != nil {
			return err
		}
		if deployed, err = in.refreshToRender(ctx, deployed, in.refreshing); err != nil {
			return err
		}
	}
	s, err := in.open(ctx, in.renderFlags, deployed, from)
	if err != nil {
		return err
	}
	defer s.Close()
	rendered, err := s.Render(ctx)
	if err != nil {
		return err
	}
	return use(s, rendered)
}

// readLocal also moves to the namespace that the file gives.
func (in *inputs) readLocal(name string, toCompare bool) (local, error) {
	from := local{files: in.path, position: in.position, toPrint: !toCompare}
	if in.file == "" {
		return from, nil
	}
	file, err := preview.ReadFile(in.file)
	if err != nil {
		return from, err
	}
	insist := in.cmd.Flags().Changed("namespace")
	if in.kind == helmReleaseKind {
		from.release, err = file.HelmRelease(in.namespace, name, insist)
		in.namespace = from.release.Namespace
		return from, err
	}
	from.kustomization, err = file.Kustomization(in.namespace, name, insist)
	in.namespace = from.kustomization.Namespace
	if in.path != "" && !toCompare {
		from.offline = file
	}
	return from, err
}
