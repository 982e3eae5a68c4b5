package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/winchcd/winch/cli/internal/feed"
)

type getter struct {
	*app
	allNamespaces, watch, noHeader bool
	output                         string
	labels                         labelFlag
	statuses                       statusSelectors
}

func (a *app) getCommand() *cobra.Command {
	g := &getter{app: a}
	get := group("get", "Show the state of objects", `  winch get all -A
  winch get sources git
  winch get kustomization my-app -n apps -o yaml
  winch get all -A --status-selector ready=false
  winch get kustomizations -l team=shop --watch`)
	flags := get.PersistentFlags()
	flags.BoolVarP(&g.allNamespaces, "all-namespaces", "A", false, "List the objects of every namespace")
	flags.VarP(&g.labels, "label-selector", "l", "Take only the objects with these labels, such as team=shop")
	flags.Var(&g.statuses, "status-selector", "Take only the objects in this state, such as ready=false or sync!=Synced. May be repeated")
	flags.BoolVarP(&g.watch, "watch", "w", false, "Go on, and print each change. Only a --timeout that you give ends it")
	flags.BoolVar(&g.noHeader, "no-header", false, "Leave out the names of the columns")
	choiceFlag(get, flags, &g.output, "output", "o", "Print more columns, or the objects", "wide", "json", "yaml")
	completeFlag(get, "status-selector", completeWords("ready=true", "ready=false", "ready=unknown", "suspended=true", "sync=OutOfSync", "health=Degraded"))

	families := addKinds(get, kinds, func(k *kind) *cobra.Command {
		return &cobra.Command{
			Use:     "[NAME]",
			Short:   "Show the state of " + k.name + " objects",
			Example: fmt.Sprintf("  winch get %[1]s -A\n  winch get %[1]s my-app -o yaml", k.spelling()),
			Args:    g.checkName,
			RunE:    g.run([]*kind{k}, false),
		}
	})
	get.AddCommand(g.allCommand("get all", kinds))
	for family, cmd := range families {
		cmd.AddCommand(g.allCommand("get "+family+"s all", kindsOf(kinds, family)))
	}
	return get
}

func (g *getter) allCommand(spelling string, members []*kind) *cobra.Command {
	return &cobra.Command{
		Use:     "all",
		Short:   "Show the state of every kind",
		Example: fmt.Sprintf("  winch %[1]s\n  winch %[1]s -A", spelling),
		Args:    cobra.NoArgs,
		RunE:    g.run(members, true),
	}
}

func (g *getter) checkName(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case g.allNamespaces:
		return errors.New("a name and --all-namespaces do not go together: give the namespace with -n")
	case g.labels.selector != nil:
		return errors.New("a name and --label-selector do not go together")
	case args[0] == "":
		return errors.New("the name is empty")
	}
	return names(1)(cmd, args)
}

func (g *getter) run(members []*kind, withKind bool) func(*cobra.Command, []string) error {
	return g.timedUnless(&g.watch, func(ctx context.Context, args []string) error {
		layout := columns{namespace: g.allNamespaces, kind: withKind, wide: g.output == "wide"}
		name := ""
		if len(args) > 0 {
			name = args[0]
		}
		if g.watch {
			// Which kinds will come is not known yet.
			layout.delivery = slices.ContainsFunc(members, func(k *kind) bool { return k.applies })
			return g.follow(ctx, members, name, layout)
		}
		return g.show(ctx, members, name, layout)
	})
}

func (g *getter) printsObjects() bool { return g.output == "json" || g.output == "yaml" }

// show fails for a kind that cannot be listed, after the others are shown.
func (g *getter) show(ctx context.Context, members []*kind, name string, layout columns) error {
	objects, err := g.find(ctx, members, name)
	if len(objects) == 0 && err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o *object) bool { return !g.statuses.take(o) })
	if len(objects) == 0 {
		g.progress("nothing found in %s", g.scope(g.allNamespaces))
	}
	if g.printsObjects() {
		items := make([]fields, len(objects))
		for i, o := range objects {
			items[i] = printableObject(o)
		}
		if name != "" && len(items) == 1 {
			return g.printDocument(g.output, items[0])
		}
		return errors.Join(err, g.printDocument(g.output, fields{"apiVersion": "v1", "kind": "List", "items": items}))
	}
	layout.delivery = slices.ContainsFunc(objects, func(o *object) bool { return o.kind.applies })
	layout.namespace = layout.namespace || name == "" && slices.ContainsFunc(objects, func(o *object) bool { return o.namespace != g.namespace })
	var rows [][]string
	for _, o := range objects {
		rows = append(rows, layout.row(o))
	}
	return errors.Join(err, g.table(layout).print(rows...))
}

func (g *getter) find(ctx context.Context, members []*kind, name string) ([]*object, error) {
	client, err := g.client()
	if err != nil {
		return nil, err
	}
	if name == "" {
		return g.listLabelled(ctx, client, members, g.allNamespaces, g.labels.String())
	}
	found, err := g.ref(members[0], name).get(ctx, client)
	if err != nil {
		return nil, err
	}
	return []*object{found}, nil
}

func (g *getter) table(layout columns) *growingTable {
	if g.noHeader {
		return &growingTable{out: g.stdout}
	}
	return &growingTable{out: g.stdout, header: layout.header()}
}

func printableObject(o *object) fields {
	raw := o.raw.DeepCopy()
	raw.SetManagedFields(nil)
	return raw.Object
}

// follow goes on without the kinds that cannot be listed.
func (g *getter) follow(ctx context.Context, members []*kind, name string, layout columns) error {
	client, err := g.client()
	if err != nil {
		return err
	}
	var feeds []*feed.Feed
	if name == "" {
		feeds, err = g.openFeeds(ctx, client, members, g.allNamespaces)
	} else {
		feeds, err = g.ref(members[0], name).openFeeds(ctx, client)
	}
	if len(feeds) == 0 {
		return err
	} else if err != nil {
		g.warnOf(err)
	}
	var initial []feed.Change
	for _, f := range feeds {
		for _, raw := range f.Initial {
			initial = append(initial, feed.Change{Type: watch.Added, Object: raw})
			layout.namespace = layout.namespace || name == "" && raw.GetNamespace() != g.namespace
		}
	}
	view := &watchView{getter: g, layout: layout, table: g.table(layout), shown: map[ref][]string{}}
	if err := view.print(initial...); err != nil {
		return err
	}
	if len(view.shown) == 0 {
		g.progress("watching, with nothing found yet in %s", g.scope(g.allNamespaces))
	}
	return g.stream(ctx, feeds, func(change feed.Change) error { return view.print(change) })
}

// stream prints changes for as long as the user wants, so an interrupt or the timeout is no failure.
func (a *app) stream(ctx context.Context, feeds []*feed.Feed, show func(feed.Change) error) error {
	err := feed.Follow(ctx, feeds, a.warnOf, func(change feed.Change) (bool, error) { return false, show(change) })
	if errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

// watchView prints the changes that are news.
type watchView struct {
	*getter
	layout columns
	table  *growingTable
	// shown has the state that was printed last, of each object that the selectors take.
	shown map[ref][]string
}

func (v *watchView) print(changes ...feed.Change) error {
	var rows [][]string
	for _, change := range changes {
		o, err := parseFed(change.Object)
		if err != nil {
			return err
		}
		last, state := v.shown[o.ref], v.layout.state(o)
		deleted := change.Type == watch.Deleted
		taken := !deleted && v.labels.takes(o) && v.statuses.take(o)
		if delete(v.shown, o.ref); taken {
			v.shown[o.ref] = state
		}
		switch {
		case !taken && (!deleted || last == nil):
		case v.printsObjects():
			if v.output == "yaml" {
				fmt.Fprintln(v.stdout, "---")
			}
			if err := v.printDocument(v.output, fields{"type": change.Type, "object": printableObject(o)}); err != nil {
				return err
			}
		case deleted:
			rows = append(rows, v.layout.deletedRow(o))
		case !slices.Equal(last, state):
			rows = append(rows, v.layout.row(o))
		}
	}
	return v.table.print(rows...)
}
