package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/gitrepo"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/cli/internal/precheck"
	"github.com/winchcd/winch/cli/internal/takeover"
	"github.com/winchcd/winch/internal/preview"
)

// migrator is `winch migrate flux`.
type migrator struct {
	*app
	takeoverFlags
	git     gitFlags
	options takeover.Options

	url                            string
	export, clusterSecret, rewrite bool
}

func (a *app) migrateFluxCommand() *cobra.Command {
	m := &migrator{app: a, git: gitFlags{progress: a.progress}}
	flux := &cobra.Command{
		Use:   "flux",
		Short: "Replace Flux with Winch, or check what that would change",
		Long: `Replace Flux's controllers with Winch's, and the gotk-components.yaml in Git
that would bring Flux back. Workloads, Helm releases and webhook URLs stay as
they are. It runs the check first, and goes on only if that finds no change.

After a failure, run it again: it carries on where it stopped.`,
		Example: `  winch migrate flux --check
  winch migrate flux --check --path .
  winch migrate flux --registry registry.example.com/winch --dry-run
  winch migrate flux --registry registry.example.com/winch`,
		Args: cobra.NoArgs,
	}
	check := &checker{app: a, rewrite: &m.rewrite, cluster: m.inspectCluster, repository: func(ctx context.Context, path string) (*precheck.Report, error) {
		return precheck.FluxRepository(ctx, path, m.rewrite)
	}}
	m.offer(flux, check, m.bind, m.run)
	return flux
}

func (m *migrator) inspectCluster(ctx context.Context) (*precheck.Report, error) {
	config, err := m.restConfig()
	if err != nil {
		return nil, err
	}
	return precheck.FluxCluster(ctx, config, m.progress)
}

func (m *migrator) bind(flags *pflag.FlagSet) {
	bindImageFlags(flags, &m.options.Install)
	flags.StringVar(&m.options.ComponentsFile, "components-file", "", "Flux's manifests in the repository; without it, the gotk-components.yaml under the Kustomization's path")
	flags.StringVar(&m.url, "url", "", "Where this machine reaches the repository, if not at the GitRepository's URL")
	flags.BoolVar(&m.clusterSecret, "use-cluster-credentials", false, "Push with the GitRepository's own Secret, which must then have write access")
	flags.BoolVar(&m.export, "export", false, "Print the file that replaces Flux's, and change nothing")
	m.git.bind(flags)
}

// run gives --timeout to the plan and again to the swap, and none to the question between them.
func (m *migrator) run(ctx context.Context) error {
	// An SSH agent serves the push too, so its context must outlast the plan.
	m.options.Repository = func(_ context.Context, source *sourcev1.GitRepository, branch string) (gitrepo.Repository, error) {
		return m.repository(ctx, source, branch)
	}
	m.options.FieldManager, m.options.Progress = fieldManager, m.progress
	plan, err := m.plan(ctx)
	if errors.Is(err, takeover.ErrDone) {
		m.progress("%v", err)
		return nil
	}
	if err != nil || plan == nil {
		return err
	}
	if err := m.swap(ctx, m.app, "Replace Flux?", plan.Run); err != nil {
		return err
	}
	m.progress("Winch has taken over; `winch get all -A` shows how it fares")
	return nil
}

// plan returns nil if there is only something to print.
func (m *migrator) plan(ctx context.Context) (*takeover.Plan, error) {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	config, err := m.restConfig()
	if err != nil {
		return nil, err
	}
	flux, err := takeover.Survey(ctx, config)
	if err != nil {
		return nil, err
	}
	options := flux.InstallOptions(m.options.Install)
	if err := options.Validate(); err != nil {
		return nil, usageError{err}
	}
	if m.export {
		return nil, install.Export(options, m.stdout)
	}
	objections, err := m.checkCluster(ctx, flux)
	if err != nil {
		return nil, err
	}
	plan, err := flux.Plan(ctx, m.options)
	if err != nil {
		return nil, err
	}
	if err := m.weigh(m.app, plan.Steps(), append(objections, plan.Objections...)); err != nil || m.dryRun {
		return nil, err
	}
	return plan, nil
}

// checkCluster runs the check, unless an earlier run has stopped the source-controller that it needs.
func (m *migrator) checkCluster(ctx context.Context, flux *takeover.Flux) (objections []string, _ error) {
	if flux.Begun {
		m.progress("an earlier run stopped Flux, so this one carries on without the check")
		return nil, nil
	}
	report, err := m.inspectCluster(ctx)
	if err != nil {
		return nil, err
	}
	if report.Blocked() {
		objections = append(objections, blockedByCheck)
	}
	if report.Changes() {
		objections = append(objections, "the first reconcile would change the cluster")
	}
	return objections, report.Print(m.stdout)
}

func (m *migrator) repository(ctx context.Context, source *sourcev1.GitRepository, branch string) (gitrepo.Repository, error) {
	source = source.DeepCopy()
	source.Spec.URL = cmp.Or(m.url, source.Spec.URL)
	repository, err := m.git.committer(source.Spec.URL, branch)
	if err != nil {
		return repository, err
	}
	if !m.clusterSecret {
		return m.git.repository(ctx, source.Spec.URL, branch)
	}
	config, err := m.restConfig()
	if err != nil {
		return repository, err
	}
	if _, repository.Options, err = preview.GitAccess(ctx, config, source); err != nil {
		return repository, fmt.Errorf("GitRepository %s: %w", client.ObjectKeyFromObject(source), err)
	}
	return repository, nil
}
