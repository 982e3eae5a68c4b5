package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/validate"
	"github.com/winchcd/winch/internal/workcopy"
)

type validateFlags struct {
	validate.Options
	root, output string
	sources      []string
	strict       bool
}

func (a *app) validateCommand() *cobra.Command {
	var f validateFlags
	cmd := &cobra.Command{
		Use:   "validate DIR",
		Short: "Build every Kustomization that an entry path leads to, with no cluster",
		Long: `Build every Kustomization that an entry path leads to, with no cluster.

DIR is the folder that a cluster syncs. Errors are listed by file and line, and make the exit code 1.
Whatever lies in another source is listed as not checked, unless --source gives its files.`,
		Example: `  winch validate clusters/prod
  winch validate clusters/prod -o github
  winch validate clusters/prod --source GitRepository/flux-system/tenants=../tenants --strict`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one entry path, as in: winch validate clusters/prod")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              a.timed(func(ctx context.Context, args []string) error { return a.validateEntry(ctx, &f, args[0]) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.root, "root", "", "The repository's root, from which spec.path counts (default: the checkout that holds DIR, or else the current folder)")
	flags.StringArrayVar(&f.sources, "source", nil, "Take a source's files from a folder, as KIND/NAMESPACE/NAME=DIR; may be repeated")
	flags.StringVarP(&f.output, "output", "o", "text", "The format: text, json, or github for annotations")
	flags.BoolVar(&f.strict, "strict", false, "Fail on warnings too, and on whatever is not checked")
	flags.BoolVar(&f.RemoteBases, "remote-bases", false, "Fetch the URLs that kustomization files name")
	flags.BoolVar(&f.LenientSubstitution, "lenient-substitution", false, "Make undefined variables empty, as a controller does with StrictPostBuildSubstitutions=false")
	_ = cmd.MarkFlagDirname("root")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "github"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) validateEntry(ctx context.Context, f *validateFlags, dir string) error {
	printReport := validate.Printers[f.output]
	if printReport == nil {
		return usagef("--output must be text, json or github, not %q", f.output)
	}
	if err := cmp.Or(f.locate(dir), f.readSources()); err != nil {
		return err
	}
	f.Namespace = a.namespace
	report, err := validate.Run(ctx, f.Options)
	if err != nil {
		return err
	}
	if err := printReport(a.stdout, report); err != nil {
		return err
	}
	built, objects := 0, 0
	for _, k := range report.Kustomizations {
		if objects += k.Objects; k.Checked {
			built++
		}
	}
	failures := report.Count(validate.Error)
	a.progress("%s of %s: built %d of %d Kustomizations; objects: %d, errors: %d, warnings: %d, not checked: %d",
		f.Entry, f.Root, built, len(report.Kustomizations), objects, failures, report.Count(validate.Warning), report.Count(validate.NotChecked))
	if failures > 0 || f.strict && len(report.Findings) > 0 {
		return errDifferent
	}
	return nil
}

// locate sets Root, Entry and Base.
func (f *validateFlags) locate(dir string) error {
	entry, err := workcopy.Resolve(dir)
	if err != nil {
		return fmt.Errorf("the entry path: %w", err)
	}
	if f.Base, err = workcopy.Resolve("."); err != nil {
		return err
	}
	checkout := workcopy.EnclosingCheckout(entry)
	if f.Root, err = workcopy.Resolve(cmp.Or(f.root, checkout, f.Base)); err != nil {
		return fmt.Errorf("--root: %w", err)
	}
	relative, err := filepath.Rel(f.Root, entry)
	if err != nil || !filepath.IsLocal(relative) {
		return usagef("%s is not in %s: pass the repository's root as --root", dir, f.Root)
	}
	f.Entry = filepath.ToSlash(relative)
	// GitHub counts an annotation's file from the repository's root, wherever the step runs.
	if f.output == "github" {
		f.Base = cmp.Or(checkout, f.Base)
	}
	return nil
}

func (f *validateFlags) readSources() error {
	known := []string{sourcev1.GitRepositoryKind, sourcev1.OCIRepositoryKind, sourcev1.BucketKind, sourcev1.ExternalArtifactKind}
	f.Sources = map[string]string{}
	for _, given := range f.sources {
		name, dir, _ := strings.Cut(given, "=")
		parts := strings.Split(name, "/")
		kind := slices.IndexFunc(known, func(kind string) bool { return strings.EqualFold(kind, parts[0]) })
		if len(parts) != 3 || slices.Contains(parts, "") || kind < 0 || dir == "" {
			return usagef("--source %q is not KIND/NAMESPACE/NAME=DIR, with a kind of %s", given, strings.Join(known, ", "))
		}
		resolved, err := workcopy.Resolve(dir)
		if err != nil {
			return fmt.Errorf("--source %s: %w", name, err)
		}
		parts[0] = known[kind]
		f.Sources[strings.Join(parts, "/")] = resolved
	}
	return nil
}
