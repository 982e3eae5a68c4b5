package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/inspect"
)

type appLister struct {
	*app
	allNamespaces         bool
	labels                labelFlag
	projects              []string
	repo, cluster, output string
}

func (a *app) appListCommand() *cobra.Command {
	l := &appLister{app: a}
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List Applications, with their sync status and health",
		Example:     "  winch app list -A\n  winch app list -p shop -l tier=web -o wide\n  winch app list -c production -o name",
		Annotations: map[string]string{kindAnnotation: applicationKind.name},
		Args:        cobra.NoArgs,
		RunE:        a.timed(func(ctx context.Context, _ []string) error { return l.run(ctx) }),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&l.allNamespaces, "all-namespaces", "A", false, "List the Applications of every namespace")
	flags.VarP(&l.labels, "selector", "l", "Take only those with these labels, such as team=shop")
	flags.StringSliceVarP(&l.projects, "project", "p", nil, "Take only those of this project. May be repeated")
	flags.StringVarP(&l.repo, "repo", "r", "", "Take only those with a source at this URL")
	flags.StringVarP(&l.cluster, "cluster", "c", "", "Take only those whose destination has this name or server")
	choiceFlag(cmd, flags, &l.output, "output", "o", "Print Argo CD's columns, only the names, or the objects", "wide", "name", "json", "yaml")
	completeFlag(cmd, "project", a.completeNames(appProjectKind))
	return cmd
}

func (l *appLister) run(ctx context.Context) error {
	client, err := l.client()
	if err != nil {
		return err
	}
	objects, err := l.listLabelled(ctx, client, []*kind{applicationKind}, l.allNamespaces, l.labels.String())
	if len(objects) == 0 && err != nil {
		return err
	}
	if objects = slices.DeleteFunc(objects, func(o *object) bool { return !l.takes(&o.application.Spec) }); len(objects) == 0 {
		l.progress("nothing found in %s", l.scope(l.allNamespaces))
	}
	return errors.Join(err, l.print(objects))
}

func (l *appLister) takes(spec *argov1.ApplicationSpec) bool {
	address := func(url string) string {
		return strings.TrimSuffix(strings.TrimRight(strings.ToLower(url), "/"), ".git")
	}
	cluster := func(name string) string {
		return strings.Replace(address(name), argov1.LocalServer, argov1.LocalName, 1)
	}
	return (len(l.projects) == 0 || slices.Contains(l.projects, spec.ProjectName())) &&
		(l.repo == "" || slices.ContainsFunc(spec.AllSources(), func(s argov1.Source) bool { return address(s.RepoURL) == address(l.repo) })) &&
		(l.cluster == "" || cluster(cmp.Or(spec.Destination.Name, spec.Destination.Server)) == cluster(l.cluster))
}

func (l *appLister) print(objects []*object) error {
	table := &growingTable{out: l.stdout}
	var rows [][]string
	switch l.output {
	case "json", "yaml":
		items := make([]fields, len(objects))
		for i, o := range objects {
			items[i] = printableObject(o)
		}
		return l.printDocument(l.output, items)
	case "name":
		for _, o := range objects {
			rows = append(rows, []string{o.namespace + "/" + o.name})
		}
	case "wide":
		table.header = []string{"NAME", "CLUSTER", "NAMESPACE", "PROJECT", "STATUS", "HEALTH", "SYNCPOLICY", "CONDITIONS", "REPO", "PATH", "TARGET"}
		for _, o := range objects {
			rows = append(rows, wideAppRow(o.application))
		}
	default:
		table.header = namespacedRow(l.allNamespaces, "NAMESPACE", "NAME", "PROJECT", "SYNC STATUS", "HEALTH STATUS")
		for _, o := range objects {
			status := o.application.Status
			rows = append(rows, namespacedRow(l.allNamespaces, o.namespace, o.name, o.application.Spec.ProjectName(), status.Sync.Status, status.Health.Status))
		}
	}
	return table.print(rows...)
}

// wideAppRow shows the first of several sources, as Argo CD does.
func wideAppRow(application *argov1.Application) []string {
	spec, status := &application.Spec, &application.Status
	var source argov1.Source
	if sources := spec.AllSources(); len(sources) > 0 {
		source = sources[0]
	}
	counts := map[string]int{}
	for _, condition := range status.Conditions {
		counts[condition.Type]++
	}
	conditions := slices.Sorted(maps.Keys(counts))
	for i, name := range conditions {
		if counts[name] > 1 {
			conditions[i] = fmt.Sprintf("%s(%d)", name, counts[name])
		}
	}
	return []string{
		application.Namespace + "/" + application.Name, clusterOf(application), spec.Destination.Namespace, spec.ProjectName(),
		status.Sync.Status, status.Health.Status, syncPolicyOf(spec), cmp.Or(strings.Join(conditions, ","), "<none>"),
		inspect.HideInURL(source.RepoURL), source.Path, source.TargetRevision,
	}
}

func syncPolicyOf(spec *argov1.ApplicationSpec) string {
	switch automation := spec.Automation(); {
	case automation == nil:
		return "Manual"
	case automation.Prune:
		return "Auto-Prune"
	}
	return "Auto"
}
