package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/lifecycle"
)

// play hands the cluster to the user, and reports what happens in it until ctx ends.
func (d *demo) play(ctx context.Context) error {
	clone := filepath.Join(d.Dir, "clone")
	if err := d.mirror.clone(clone); err != nil {
		return err
	}
	heading("Your turn. In another terminal:")
	note("export KUBECONFIG=%s", quote(d.Kubeconfig))
	note(`export PATH=%s:%s:"$PATH"`, quote(filepath.Join(d.project, "bin")), quote(filepath.Join(d.project, ".tools", "bin")))
	note("winch get all; kubectl get pods -A")
	note("cd %s    # a clone to play with; edit it, then:", quote(clone))
	note("git add -A && git commit -m Change && git pull && git push")
	heading("To see a change before you push it, to list the syncs, and to go back one:")
	featured := d.featured.Name
	if d.featured.Namespace != meta.DefaultNamespace {
		featured += " -n " + d.featured.Namespace
	}
	note("winch diff kustomization %s --path .", featured)
	note("winch history kustomization %s", featured)
	note("winch rollback kustomization %s", featured)
	if from := d.mirror.origin; from.remote {
		heading("Pushes to the default branch of %s arrive too, within %s.", from.name, from.pollInterval())
	} else {
		heading("Files that you save in %s arrive too, committed or not.", from.name)
	}
	fmt.Printf("Logs are in %s. Ctrl-C stops everything and deletes that folder.\n\n", d.Dir)
	if d.dashboard != "" {
		fmt.Printf("The dashboard is at %s\n\n", d.dashboard)
	}

	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() { d.followOrigin(ctx) })
	if err := d.reportOutcomes(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *demo) followOrigin(ctx context.Context) {
	from, lastProblem := d.mirror.origin, ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(from.pollInterval()):
		}
		var commit string
		err := from.refresh(ctx)
		if err == nil {
			commit, err = d.mirror.sync(ctx)
		}
		if err == nil && commit != "" {
			note("copied your change as commit %.7s", commit)
			err = d.announce(ctx)
		}
		if err == nil {
			lastProblem = ""
		} else if ctx.Err() == nil && err.Error() != lastProblem {
			lastProblem = err.Error()
			note("✗ cannot follow %s, and will try again: %v", from.name, err)
		}
	}
}

// reportOutcomes prints a line when a Kustomization, a HelmRelease or an Application reaches a revision or fails, and what Slack gets.
func (d *demo) reportOutcomes(ctx context.Context) error {
	reported, first := map[types.UID]string{}, true
	report := func(object lifecycle.Object, success string) {
		var line string
		switch err := stack.Ready(object); {
		case err == nil:
			line = fmt.Sprintf("✓ %s %s", object.GetName(), success)
		case errors.Is(err, stack.ErrFailed):
			line = fmt.Sprintf("✗ %s %v", object.GetName(), err)
		default:
			return
		}
		if reported[object.GetUID()] != line && !first {
			note("%s", line)
		}
		reported[object.GetUID()] = line
	}
	return d.Follow(ctx, func() bool {
		// These fail only as the demo stops.
		all, _ := d.Kustomizations(ctx)
		releases, _ := d.HelmReleases(ctx)
		apps, _ := d.Applications(ctx)
		for _, app := range apps {
			report(app, fmt.Sprintf("is %s at %.7s", app.Status.Sync.Status, app.Status.Sync.Revision))
		}
		for _, k := range all {
			_, commit, _ := strings.Cut(k.Status.LastAppliedRevision, ":")
			report(k, fmt.Sprintf("applied %.7s", commit))
		}
		for _, hr := range releases {
			report(hr, "has "+describeRelease(hr))
		}
		d.showMessages()
		first = false
		return false
	})
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// quote makes text one word for a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
