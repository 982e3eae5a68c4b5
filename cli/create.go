package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/draft"
	"github.com/winchcd/winch/cli/internal/plain"
)

// createForms is by the name of the kind.
var createForms = map[string]func() *draft.Form{
	sourcev1.GitRepositoryKind:  draft.GitRepository,
	sourcev1.OCIRepositoryKind:  draft.OCIRepository,
	sourcev1.BucketKind:         draft.Bucket,
	sourcev1.HelmRepositoryKind: draft.HelmRepository,
	sourcev1.HelmChartKind:      draft.HelmChart,
	kustomizationKind.name:      draft.Kustomization,
	helmReleaseKind.name:        draft.HelmRelease,
	imagev1.ImageRepositoryKind: draft.ImageRepository,
	imagev1.ImagePolicyKind:     draft.ImagePolicy,
	imageUpdateKind.name:        draft.ImageUpdateAutomation,
	providerKind.name:           draft.Provider,
	alertKind.name:              draft.Alert,
	receiverKind.name:           draft.Receiver,
}

type creator struct {
	*app
	export   bool
	interval time.Duration
	labels   []string
}

func (a *app) createCommand() *cobra.Command {
	c := &creator{app: a}
	create := group("create", "Create or update an object from flags, or print its manifest", `  winch create source git my-app --url https://git.example.com/org/my-app --branch main
  winch create kustomization my-app --source my-app --path ./deploy --prune --export`)
	flags := create.PersistentFlags()
	flags.BoolVar(&c.export, "export", false, "Print the manifest, and contact no cluster")
	flags.DurationVar(&c.interval, "interval", draft.DefaultInterval, "Time between passes")
	flags.StringSliceVar(&c.labels, "label", nil, "Labels as KEY=VALUE, with commas between them")

	addKinds(create, without(kinds, func(k *kind) bool { return createForms[k.name] == nil }), func(k *kind) *cobra.Command {
		return c.command("NAME", k.spelling(), "Create or update one "+k.name, createForms[k.name]())
	})
	create.AddCommand(c.secretCommand(), c.grantCommand(),
		c.command("tenant NAME", "tenant", "Create or update a tenant: its namespaces, with a ServiceAccount and a RoleBinding in each", draft.Tenant()))
	return create
}

func (c *creator) grantCommand() *cobra.Command {
	cmd := c.command("grant NAME", "grant", "Give people one of the dashboard's roles, in a namespace or on some applications", draft.Grant())
	// As in other commands, Applications are in the control namespace unless -n says otherwise.
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		named, _ := cmd.Flags().GetStringSlice("application") // The form declares it.
		isOther := func(text string) bool { return !strings.HasPrefix(strings.ToLower(text), "application/") }
		if len(named) > 0 && !slices.ContainsFunc(named, isOther) {
			c.namespace = c.namespaceOf(applicationKind)
		}
	}
	return cmd
}

func (c *creator) secretCommand() *cobra.Command {
	secret := group("secret", "Create or update a Secret for the controllers", "  winch create secret git my-app-auth --url ssh://git@git.example.com/org/my-app")
	add := func(name, purpose string, form *draft.Form) {
		secret.AddCommand(c.command(name+" NAME", "secret "+name, "Create or update a Secret "+purpose, form))
	}
	add("git", "for a Git repository", draft.GitSecret())
	add("githubapp", "for a GitHub App", draft.GitHubAppSecret())
	add("helm", "for a Helm repository", draft.HelmSecret())
	add("oci", "for a registry", draft.OCISecret())
	add("proxy", "for a proxy", draft.ProxySecret())
	add("receiver", "with the token for the Receiver of the same name", draft.ReceiverSecret())
	add("tls", "with TLS certificates", draft.TLSSecret())
	secret.AddCommand(&cobra.Command{
		Use: "notation", Short: "Not supported", Example: "  winch create source oci --help", Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return usagef("signatures by Notation are not supported by Winch: sign with cosign, and pass --verify-provider cosign")
		},
	})
	return secret
}

func (c *creator) command(use, spelling, short string, form *draft.Form) *cobra.Command {
	prefix := "  winch create " + spelling + " "
	cmd := &cobra.Command{
		Use: use, Short: short, Example: prefix + strings.Join(form.Examples, "\n"+prefix),
		Args: names(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := draft.Request{Namespace: c.namespace, Name: args[0], Labels: c.labels, Say: c.progress}
			if cmd.Flags().Changed("interval") {
				request.Interval = &c.interval
			}
			return c.run(cmd, form, request)
		},
	}
	cmd.Flags().AddFlagSet(form.Flags)
	for flag, words := range form.Words {
		completeFlag(cmd, flag, completeWords(words...))
	}
	return cmd
}

// run has --timeout for each side of the question about a deploy key, and none for the question.
func (c *creator) run(cmd *cobra.Command, form *draft.Form, request draft.Request) (err error) {
	if !c.export {
		if request.Cluster, err = c.client(); err != nil {
			return err
		}
		request.Pruners = func(ctx context.Context) ([]string, error) {
			return c.prunersOf(ctx, request.Cluster, ref{kindNamed(form.Kind()), request.Namespace, request.Name})
		}
	}
	writer := draft.Writer{Cluster: request.Cluster, FieldManager: fieldManager}
	var plan *draft.Plan
	err = c.timed(func(ctx context.Context, _ []string) (err error) {
		if plan, err = form.Fill(ctx, request); err != nil || c.export {
			return err
		}
		return writer.Rehearse(ctx, plan)
	})(cmd, nil)
	switch {
	case holdsError[draft.UsageError](err):
		return usageError{err}
	case err != nil:
		return err
	case c.export:
		return c.print(plan)
	case plan.DeployKey != nil:
		c.progress("the repository must have this deploy key:")
		if _, err := c.stdout.Write(plan.DeployKey); err != nil {
			return err
		}
	}
	// Only a source has --silent, since only it goes on to use the key.
	if silent, err := form.Flags.GetBool("silent"); err == nil && !silent && plan.NewKey {
		if err := c.confirm(cmd.Context(), "Have you added it?"); err != nil {
			return err
		}
	}
	return c.timed(func(ctx context.Context, _ []string) error { return c.save(ctx, writer, plan) })(cmd, nil)
}

func (c *creator) print(plan *draft.Plan) error {
	if plan.DeployKey != nil {
		c.progress("deploy key: %s", plan.DeployKey)
	}
	var manifests []fields
	for _, d := range plan.Drafts {
		manifests = append(manifests, d.Manifest())
	}
	return printManifests(c.stdout, manifests)
}

func (c *creator) save(ctx context.Context, writer draft.Writer, plan *draft.Plan) error {
	var last draft.Outcome
	err := writer.Save(ctx, plan, func(outcome draft.Outcome) {
		last = outcome
		c.report(ctx, writer.Cluster, outcome)
	})
	if err != nil {
		return err
	}
	if plan.WebhookURL != "" {
		c.progress("`winch export secret %s -n %s --show-secrets` has the token. A Receiver of the same name answers at:", last.Name, last.Namespace)
		_, err = fmt.Fprintln(c.stdout, plan.WebhookURL)
	} else if k := kindNamed(last.Kind.Kind); k != nil {
		err = c.awaitCreated(ctx, writer.Cluster, k, last)
	}
	return err
}

func (c *creator) report(ctx context.Context, client dynamic.Interface, outcome draft.Outcome) {
	switch {
	case outcome.Before == nil:
		c.progress("%s: created", outcome.Draft)
	case len(outcome.Changed) == 0:
		c.progress("%s: unchanged", outcome.Draft)
	default:
		c.progress("%s: updated %s", outcome.Draft, strings.Join(outcome.Changed, ", "))
		if parent := appliedBy(ctx, client, outcome.Before); parent != nil && parent.undoesEdits {
			c.progress("warning: %s applies it, and will put back the fields that it sets%s: make the change in its source", parent.ref, parent.when)
		}
	}
	if len(outcome.Kept) > 0 {
		c.progress("%s: kept what the flags do not mention: %s", outcome.Draft, strings.Join(outcome.Kept, ", "))
	}
}

func (c *creator) awaitCreated(ctx context.Context, client dynamic.Interface, k *kind, outcome draft.Outcome) error {
	saved, err := parseObject(k, outcome.After)
	if err != nil || saved.passive {
		return err
	}
	if saved.suspended {
		c.progress("%v", errSuspended(saved.ref))
		return nil
	}
	ready, err := c.await(ctx, client, request{target: saved.ref})
	if err != nil {
		return fmt.Errorf("%w\nit stays in the cluster: `winch why %s` looks for the cause", err, saved.arguments())
	}
	if k == receiverKind {
		_, err = io.WriteString(c.stdout, plain.Line(ready.text("status", "webhookPath"))+"\n")
	}
	return err
}
