package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/clusters"
)

// openRegistry reads the cluster Secrets of --control-namespace.
type openRegistry func(context.Context) (*clusters.Registry, error)

func (a *app) clusterCommand() *cobra.Command {
	parent := group("cluster", "Add, list and remove the clusters that Applications can go to", "  winch cluster add prod-eu\n  winch cluster list", "clusters")
	namespace := parent.PersistentFlags().String("control-namespace", argov1.DefaultControlNamespace, "Namespace of the cluster Secrets")
	open := func(ctx context.Context) (*clusters.Registry, error) {
		if len(validation.IsDNS1123Label(*namespace)) > 0 {
			return nil, usagef("--control-namespace %q is not a namespace's name", *namespace)
		}
		config, err := a.restConfig()
		if err != nil {
			return nil, err
		}
		return clusters.Open(ctx, config, *namespace)
	}
	list, remove := a.clusterListCommand(open), a.clusterRemoveCommand(open)
	for _, cmd := range []*cobra.Command{list, remove} {
		cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("namespace") {
				return usagef("--namespace does not say where the cluster Secrets are: use --control-namespace")
			}
			return nil
		}
	}
	parent.AddCommand(a.clusterAddCommand(open), list, remove)
	return parent
}

// contextConfig leaves out the flags that change the connection, which are for the cluster that Winch runs in.
func (a *app) contextConfig(name string) (*rest.Config, error) {
	raw, err := a.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if raw.Contexts[name] == nil {
		return nil, usagef("the kubeconfig has no context %q, only: %s", name, strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", "))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(raw, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("context %s: %w", name, err)
	}
	config.QPS, config.Burst, config.UserAgent, config.WarningHandler = 50, 100, "winch/"+version, a
	return config, nil
}

func (a *app) clusterAddCommand(open openRegistry) *cobra.Command {
	var addition clusters.Addition
	var project string
	var namespaces []string
	cmd := &cobra.Command{
		Use:   "add CONTEXT",
		Short: "Make a ServiceAccount in another cluster, and keep its token here",
		Long: `Make a ServiceAccount in the cluster of a kubeconfig context, and keep its token in
a Secret of the cluster that Winch runs in. Your own credentials are not stored.

The account has every right in that cluster, or with --namespace, in those namespaces
only. A second run keeps whatever its flags leave out.`,
		Example: `  winch cluster add prod-eu --label env=prod
  winch cluster add kind-dev --context hub --name dev --address https://dev-control-plane:6443
  winch cluster add shared --namespace shop,cart --project shop`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeKubeconfig("context"),
	}
	flags := cmd.Flags()
	flags.StringVar(&addition.Name, "name", "", "What Applications call the cluster; without it, the context's name")
	flags.StringSliceVarP(&namespaces, "namespace", "n", nil, "Namespaces there to limit the account to; an empty value lifts the limit")
	flags.StringVar(&project, "project", "", "The only AppProject that may use the cluster")
	flags.StringToStringVar(&addition.Labels, "label", nil, "KEY=VALUE for ApplicationSets to select the cluster by")
	flags.StringVar(&addition.Address, "address", "", "URL at which the controller reaches the cluster; without it, the context's")
	flags.StringVar(&addition.Account, "service-account", "", "NAMESPACE/NAME of the account to make; without it, "+clusters.DefaultAccount)
	cmd.RunE = a.timed(func(ctx context.Context, args []string) (err error) {
		if flags.Changed("project") {
			addition.Project = &project
		}
		if flags.Changed("namespace") {
			addition.Namespaces = &namespaces
		}
		if err := checkAddition(addition, namespaces); err != nil {
			return err
		}
		addition.Context = args[0]
		if addition.Remote, err = a.contextConfig(addition.Context); err != nil {
			return err
		}
		registry, err := open(ctx)
		if err != nil {
			return err
		}
		added, err := registry.Add(ctx, addition)
		if err != nil {
			return err
		}
		rights := "the whole cluster"
		if len(added.Namespaces) > 0 {
			rights = "the namespaces " + strings.Join(added.Namespaces, ", ")
		}
		a.progress("cluster %s (%s) is in Secret %s, with every right in %s", added.Name, added.Server, added.Secret, rights)
		if addition.Remote.Insecure {
			a.progress("warning: the context does not verify the server's certificate, which the controller accepts only with --insecure-kubeconfig-tls")
		}
		return nil
	})
	return cmd
}

func checkAddition(addition clusters.Addition, namespaces []string) error {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return usagef("--namespace %q is not a namespace's name", namespace)
		}
	}
	namespace, name, _ := strings.Cut(addition.Account, "/")
	if addition.Account != "" && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return usagef("--service-account %q is not NAMESPACE/NAME", addition.Account)
	}
	if _, has := addition.Labels[argov1.SecretTypeLabel]; has {
		return usagef("--label cannot set %s", argov1.SecretTypeLabel)
	}
	if _, err := labels.ValidatedSelectorFromSet(addition.Labels); err != nil {
		return usagef("--label: %v", err)
	}
	return nil
}

func (a *app) clusterListCommand(open openRegistry) *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Args: cobra.NoArgs,
		Short:   "List the clusters, and how many Applications name each",
		Example: "  winch cluster list\n  winch cluster list --control-namespace gitops",
		RunE: a.timed(func(ctx context.Context, _ []string) error {
			registry, err := open(ctx)
			if err != nil {
				return err
			}
			apps, err := registry.Applications(ctx, false)
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "SERVER", "PROJECT", "NAMESPACES", "APPLICATIONS", "LABELS"}}
			for _, c := range registry.Clusters {
				shown := labels.Set(maps.Clone(c.Labels))
				delete(shown, argov1.SecretTypeLabel)
				rows = append(rows, []string{c.Name, c.Server, c.Project, strings.Join(c.Namespaces, ","), strconv.Itoa(len(clusters.Users(c, apps))), shown.String()})
				if err := c.Problem(); err != nil {
					a.warnOf(err)
				}
			}
			if registry.Unusable != nil {
				a.warnOf(registry.Unusable)
			}
			return printWholeTable(a.stdout, rows)
		}),
	}
}

func (a *app) clusterRemoveCommand(open openRegistry) *cobra.Command {
	removal := clusters.Removal{Progress: a.progress}
	var revoke string
	cmd := &cobra.Command{
		Use: "rm NAME|SERVER", Aliases: []string{"remove"}, Args: cobra.ExactArgs(1),
		Short:   "Delete a cluster's Secret, and leave its workloads running",
		Example: "  winch cluster rm prod-eu\n  winch cluster rm dev --revoke kind-dev",
		RunE: a.timed(func(ctx context.Context, args []string) error {
			registry, err := open(ctx)
			if err == nil && revoke != "" {
				removal.Revoke, err = a.contextConfig(revoke)
			}
			if err != nil {
				return err
			}
			removal.Cluster = args[0]
			return registry.Remove(ctx, removal)
		}),
	}
	cmd.Flags().BoolVar(&removal.Force, "force", false, "Remove it although Applications name it")
	cmd.Flags().StringVar(&revoke, "revoke", "", "Context of that cluster, through which to delete the account and its rights too")
	return cmd
}
