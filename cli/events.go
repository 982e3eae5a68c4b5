package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	fieldselect "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/cli/internal/feed"
	"github.com/winchcd/winch/internal/inspect"
)

var eventTypes = []string{corev1.EventTypeNormal, corev1.EventTypeWarning}

type eventLister struct {
	*app
	about                string
	types                []string
	allNamespaces, watch bool
	// skipsArgo leaves out the events that Argo CD itself makes.
	skipsArgo bool
}

func (a *app) eventsCommand() *cobra.Command {
	e := &eventLister{app: a}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List the Kubernetes events of Winch's objects, oldest first",
		Example: `  winch events -A --types Warning
  winch events --for Kustomization/my-app
  winch events --for HelmRelease -n apps --watch`,
		Args: cobra.NoArgs,
		RunE: a.timedUnless(&e.watch, func(ctx context.Context, _ []string) error { return e.run(ctx) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&e.about, "for", "", "Take only the events of a KIND, or of KIND/NAME and its sources")
	flags.StringSliceVar(&e.types, "types", nil, "Take only these types: "+strings.Join(eventTypes, ", "))
	flags.BoolVarP(&e.allNamespaces, "all-namespaces", "A", false, "List the events of every namespace")
	flags.BoolVarP(&e.watch, "watch", "w", false, "Go on, and print each new event. Only a --timeout that you give ends it")
	completeFlag(cmd, "for", a.completeKindAndName)
	completeFlag(cmd, "types", completeWords(eventTypes...))
	return cmd
}

// scopeOf reads the flags. The result's kind and name may be empty, and with -A, so is its namespace.
func (e *eventLister) scopeOf() (ref, error) {
	for i, word := range e.types {
		if err := (choiceValue{&e.types[i], eventTypes}).Set(word); err != nil {
			return ref{}, usagef("--types %q: %w", word, err)
		}
	}
	_, name, named := strings.Cut(e.about, "/")
	about := e.ref(kindSpelt(e.about), name)
	if e.namespace = e.namespaceOf(about.kind); e.allNamespaces {
		about.namespace = metav1.NamespaceAll
	}
	switch {
	case e.about != "" && (about.kind == nil || named && name == ""):
		return ref{}, usagef("--for %q is not KIND or KIND/NAME, with a KIND of %s", e.about, kindList())
	case named && e.allNamespaces:
		return ref{}, usagef("a name and --all-namespaces do not go together: give the namespace with -n")
	case named:
		return about, e.checkArgoNames(about.kind, name)
	}
	return about, nil
}

func (e *eventLister) run(ctx context.Context) error {
	about, err := e.scopeOf()
	if err != nil {
		return err
	}
	client, err := e.client()
	if err != nil {
		return err
	}
	own, err := openEvents(ctx, client, about)
	if err != nil {
		return err
	}
	feeds, elsewhere := []*feed.Feed{own}, e.allNamespaces
	e.skipsArgo = about.kind == nil && e.lacksWinchCRDs(ctx)
	if control := e.listedNamespace(applicationKind, e.allNamespaces); about.kind == nil && !e.skipsArgo && control != about.namespace {
		if f, err := openEvents(ctx, client, ref{namespace: control}); err != nil {
			e.warnOf(fmt.Errorf("the events of namespace %s are left out: %w", control, err))
		} else {
			feeds, elsewhere = append(feeds, f), len(f.Initial) > 0
		}
	}
	if about.name != "" {
		sources, err := e.sourcesOf(ctx, client, about)
		// Events outlive their object, and a watch may see it come.
		if errors.Is(err, errAbsent) && len(own.Initial) == 0 && !e.watch {
			return err
		} else if err != nil {
			e.warnOf(err)
		}
		for _, source := range sources {
			if f, err := openEvents(ctx, client, source); err != nil {
				e.warnOf(fmt.Errorf("the events of %s are left out: %w", source, err))
			} else {
				feeds, elsewhere = append(feeds, f), elsewhere || source.namespace != about.namespace
			}
		}
	}

	table := &growingTable{out: e.stdout, header: namespacedRow(elsewhere, "NAMESPACE", "LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE")}
	var initial []*unstructured.Unstructured
	for _, f := range feeds {
		initial = append(initial, f.Initial...)
	}
	rows, err := e.rows(initial, elsewhere)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		e.progress("no events found in %s", e.scope(e.allNamespaces))
	}
	if err := table.print(rows...); err != nil || !e.watch {
		return err
	}
	return e.stream(ctx, feeds, func(change feed.Change) error {
		if change.Type == watch.Deleted {
			return nil
		}
		rows, err := e.rows([]*unstructured.Unstructured{change.Object}, elsewhere)
		return errors.Join(err, table.print(rows...))
	})
}

func openEvents(ctx context.Context, client dynamic.Interface, about ref) (*feed.Feed, error) {
	selector := fieldselect.Set{}
	if about.kind != nil {
		selector["involvedObject.kind"] = about.kind.name
	}
	if about.name != "" {
		selector["involvedObject.name"] = about.name
	}
	events := client.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(about.namespace)
	return feed.Open(ctx, "events", events, selector.AsSelector().String())
}

// sourcesOf returns all that an object reads, directly or not. It fails only if the object itself cannot be read.
func (e *eventLister) sourcesOf(ctx context.Context, client dynamic.Interface, start ref) ([]ref, error) {
	found := []ref{start}
	for i := 0; i < len(found); i++ {
		o, err := found[i].get(ctx, client)
		if err != nil && i == 0 {
			return nil, err
		} else if err != nil {
			e.warnOf(err)
			continue
		}
		sources := o.readsFrom()
		if o.release != nil && o.release.Spec.Chart != nil {
			// The HelmChart names it too, but may not have been made.
			sources = append(sources, repositoryOf(o.release))
		}
		for _, source := range sources {
			if source.kind != nil && !slices.Contains(found, source) {
				found = append(found, source)
			}
		}
	}
	return found[1:], nil
}

// rows leaves out the events of kinds that are not Winch's, even if they have the same name.
func (e *eventLister) rows(raws []*unstructured.Unstructured, withNamespace bool) ([][]string, error) {
	var events []*corev1.Event
	for _, raw := range raws {
		event := &corev1.Event{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, event); err != nil {
			return nil, fmt.Errorf("reading Event %s/%s: %w", raw.GetNamespace(), raw.GetName(), err)
		}
		k := kindNamed(event.InvolvedObject.Kind)
		isWinchs := k != nil && k.resource.Group == event.InvolvedObject.GroupVersionKind().Group && (!k.isArgo() || !e.skipsArgo)
		if isWinchs && (len(e.types) == 0 || slices.Contains(e.types, event.Type)) {
			events = append(events, event)
		}
	}
	// Times are in whole seconds. Within one, the server's counter tells the order.
	slices.SortFunc(events, func(x, y *corev1.Event) int {
		return cmp.Or(inspect.LastSeen(x).Compare(inspect.LastSeen(y)),
			cmp.Compare(len(x.ResourceVersion), len(y.ResourceVersion)), cmp.Compare(x.ResourceVersion, y.ResourceVersion))
	})
	rows := make([][]string, len(events))
	for i, event := range events {
		age, count := ageOf(inspect.LastSeen(event)), event.Count
		if event.Series != nil {
			count = event.Series.Count
		}
		if count > 1 {
			age += fmt.Sprintf("(x%d)", count)
		}
		rows[i] = namespacedRow(withNamespace, event.Namespace, age, event.Type, event.Reason,
			event.InvolvedObject.Kind+"/"+event.InvolvedObject.Name, shortenDigests(event.Message))
	}
	return rows, nil
}
