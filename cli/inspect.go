package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inspect"
)

// inquiry is what tree, trace and why share.
type inquiry struct {
	*app
	output string
	mapper apimeta.RESTMapper
}

func (q *inquiry) bindOutput(cmd *cobra.Command) {
	choiceFlag(cmd, cmd.Flags(), &q.output, "output", "o", "Print data for a program", "json", "yaml")
}

func (q *inquiry) inspector() (*inspect.Inspector, error) {
	config, err := q.restConfig()
	if err != nil {
		return nil, err
	}
	return inspect.New(config)
}

// speltObject is an object as a command line names it.
type speltObject struct{ kind, name string }

// speltObjects reads KIND NAME..., or KIND/NAME... One of Winch's kinds may be two words.
func speltObjects(args []string) ([]speltObject, error) {
	if len(args) == 0 {
		return nil, usagef("name an object, as KIND/NAME or KIND NAME")
	}
	var objects []speltObject
	kind, rest := args[0], args[1:]
	if k, names := cutKind(args); k != nil && !strings.Contains(kind, "/") {
		kind, rest = k.name, names
	}
	if !strings.Contains(kind, "/") {
		if len(rest) == 0 {
			return nil, usagef("%q needs a name after it, as KIND/NAME or KIND NAME", strings.Join(args, " "))
		}
		for _, name := range rest {
			if name == "" || strings.Contains(name, "/") && !kindSpelt(kind).isArgo() {
				return nil, usagef("%q is not a name: give KIND NAME... or KIND/NAME..., and the namespace with -n", name)
			}
			objects = append(objects, speltObject{kind, name})
		}
		return objects, nil
	}
	for _, arg := range args {
		kind, name, _ := strings.Cut(arg, "/")
		if kind == "" || name == "" || strings.Contains(name, "/") && !kindSpelt(kind).isArgo() {
			return nil, usagef("%q is not KIND/NAME: give KIND NAME... or KIND/NAME..., and the namespace with -n", arg)
		}
		objects = append(objects, speltObject{kind, name})
	}
	return objects, nil
}

// resolve takes Winch's own kinds first, and then any that kubectl would know. apiVersion may be empty.
func (q *inquiry) resolve(object speltObject, apiVersion string) (inspect.Ref, error) {
	if k := kindSpelt(object.kind); k != nil && apiVersion == "" {
		return q.ref(k, object.name).inspected(), q.checkArgoNames(k, object.name)
	}
	word := strings.ToLower(object.kind)
	versioned, grouped := schema.ParseResourceArg(word)
	candidates := []schema.GroupVersionResource{grouped.WithVersion("")}
	if apiVersion != "" {
		version, err := schema.ParseGroupVersion(apiVersion)
		if err != nil {
			return inspect.Ref{}, usagef("--api-version %q is not [GROUP/]VERSION", apiVersion)
		}
		candidates[0] = version.WithResource(word)
	} else if versioned != nil {
		candidates = append(candidates, *versioned)
	}
	if err := q.discover(); err != nil {
		return inspect.Ref{}, err
	}
	for _, candidate := range candidates {
		found, err := q.mapper.KindFor(candidate)
		if err == nil {
			return inspect.Ref{Group: found.Group, Kind: found.Kind, Namespace: q.namespace, Name: object.name}, nil
		} else if !apimeta.IsNoMatchError(err) {
			return inspect.Ref{}, fmt.Errorf("looking up the kind %q: %w", object.kind, err)
		}
	}
	return inspect.Ref{}, fmt.Errorf("the cluster has no kind %q: `kubectl api-resources` lists those that it has", joinPresent(" ", apiVersion, object.kind))
}

// discover keeps nothing on disk, where a kind that was just added would be missed.
func (q *inquiry) discover() error {
	if q.mapper != nil {
		return nil
	}
	config, err := q.restConfig()
	if err != nil {
		return err
	}
	config.Timeout = q.timeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	cached := memory.NewMemCacheClient(client)
	groups, err := restmapper.GetAPIGroupResources(cached)
	if err != nil {
		return fmt.Errorf("listing the cluster's kinds: %w", err)
	}
	q.mapper = restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), cached, func(warning string) { q.progress("warning: %s", warning) })
	return nil
}

// unanswered words the failure to read the object that was asked about.
func (q *inquiry) unanswered(ctx context.Context, subject inspect.Ref, err error) error {
	k := kindOfInspected(subject)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case k != nil && errors.Is(err, cluster.ErrUnknownKind):
		return k.errNotServed()
	case inspect.GapOf(err) != inspect.Missing:
		return err
	case k != nil:
		return fmt.Errorf("%s %w: `winch get %s -A` lists those that do", ref{k, subject.Namespace, subject.Name}, errAbsent, k.spelling())
	}
	return fmt.Errorf("%w; -n chooses the namespace, and `kubectl get %s -A` lists them all", err, kubectlKind(subject))
}

func (r ref) inspected() inspect.Ref {
	return inspect.Ref{Group: r.kind.resource.Group, Kind: r.kind.name, Namespace: r.namespace, Name: r.name}
}

// kindOfInspected returns nil for a kind that is not Winch's.
func kindOfInspected(object inspect.Ref) *kind {
	if !object.IsWinch() {
		return nil
	}
	return kindNamed(object.Kind)
}

func kubectlKind(object inspect.Ref) string { return strings.ToLower(object.GroupKind().String()) }

// printLine prints text from the cluster after a lead of our own, whose spaces are kept.
func (q *inquiry) printLine(lead, text string) { fmt.Fprintln(q.stdout, lead+plain.Line(text)) }

// completeSpelt completes KIND/NAME, and the name after one of Winch's kinds.
func (q *inquiry) completeSpelt(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if k, given := cutKind(args); k != nil && !strings.Contains(args[0], "/") {
		return q.completeNames(k)(cmd, given, prefix)
	}
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return q.completeKindAndName(cmd, args, prefix)
}
