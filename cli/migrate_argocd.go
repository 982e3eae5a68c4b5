package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/winchcd/winch/cli/internal/precheck"
	"github.com/winchcd/winch/cli/internal/takeover"
)

// argoMigrator is `winch migrate argocd`.
type argoMigrator struct {
	*app
	takeoverFlags
	options takeover.ArgoCDOptions
}

func (a *app) migrateArgoCDCommand() *cobra.Command {
	m := &argoMigrator{app: a}
	cmd := &cobra.Command{
		Use:   "argocd",
		Short: "Replace Argo CD with Winch, or check what would be unsupported",
		Long: `Stop Argo CD's controllers, swap its CRDs in place, and start Winch's
application-controller on the same objects. That compares every Application
first, and syncs by itself only once this has shown no change.
After a failure, run it again: it carries on where it stopped.`,
		Example: `  winch migrate argocd --check
  winch migrate argocd --check --path .
  winch migrate argocd --registry registry.example.com/winch --dry-run
  winch migrate argocd --registry registry.example.com/winch`,
		Args: cobra.NoArgs,
	}
	check := &checker{app: a, repository: precheck.ArgoCDRepository, cluster: func(ctx context.Context) (*precheck.Report, error) {
		return m.checkCluster(ctx, "")
	}}
	m.offer(cmd, check, m.bind, m.run)
	return cmd
}

func (m *argoMigrator) bind(flags *pflag.FlagSet) {
	bindImageFlags(flags, &m.options.Install)
	// An installed Winch's tag comes before this command's.
	m.options.Install.Tag, flags.Lookup("tag").DefValue = "", ""
	flags.Lookup("tag").Usage = "Tag of the images (default: the installed one, or else this command's version)"
	flags.StringVar(&m.options.Install.Profile, "profile", "", "default or multi-tenant (default: the installed one, or else default)")
	flags.StringVar(&m.options.Backup, "backup", "", "New folder for Argo CD's CRDs and objects (default: argocd-backup-TIME)")
	flags.BoolVar(&m.options.AcceptChanges, "accept-changes", false, "End the hold although Winch would change something, or could not compare it")
}

func (m *argoMigrator) checkCluster(ctx context.Context, namespace string) (*precheck.Report, error) {
	config, err := m.restConfig()
	if err != nil {
		return nil, err
	}
	return precheck.ArgoCDCluster(ctx, config, namespace)
}

// run gives --timeout to the plan and again to the swap, and none to the question between them.
func (m *argoMigrator) run(ctx context.Context) error {
	plan, err := m.plan(ctx)
	if errors.Is(err, takeover.ErrArgoCDDone) {
		m.progress("%v", err)
		return nil
	}
	if err != nil || m.dryRun {
		return err
	}
	if err := m.swap(ctx, m.app, "Replace Argo CD?", plan.Run); err != nil {
		return err
	}
	m.progress("Winch has taken over; `winch app list -A` shows how it fares")
	if left := plan.Leftovers(); left != "" {
		m.progress("once you need no way back, delete Argo CD's workloads (%s, and its Redis and Dex), but none of its CRDs, ConfigMaps or Secrets", left)
	}
	return nil
}

func (m *argoMigrator) plan(ctx context.Context) (*takeover.ArgoCDPlan, error) {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	config, err := m.restConfig()
	if err != nil {
		return nil, err
	}
	argo, err := takeover.SurveyArgoCD(ctx, config)
	if err != nil {
		return nil, err
	}
	report, err := m.checkCluster(ctx, argo.Namespace)
	if err != nil {
		return nil, err
	}
	options := m.options
	options.Install.Namespace = m.namespace
	options.Install = argo.InstallOptions(options.Install, report.Flags, version)
	options.Backup = cmp.Or(options.Backup, time.Now().UTC().Format("argocd-backup-20060102-150405"))
	options.FieldManager, options.Progress = fieldManager, m.progress
	if err := options.Install.Validate(); err != nil {
		return nil, usageError{err}
	}
	var objections []string
	// Once Argo CD is stopped, what the check finds has been accepted.
	if !argo.Begun {
		if err := report.Print(m.stdout); err != nil {
			return nil, err
		} else if report.Blocked() {
			objections = append(objections, blockedByCheck)
		}
	}
	plan, err := argo.Plan(ctx, options)
	if err != nil {
		return nil, err
	} else if !argo.Begun {
		objections = append(objections, plan.Objections...)
	}
	return plan, m.weigh(m.app, plan.Steps(), objections)
}
