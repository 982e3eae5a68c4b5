// Command demo shows Winch syncing a repository to a local control plane.
// `make demo` runs it; docs/demo.md describes it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/imageloop"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/chatserver"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/process"
)

// rootName is what `flux bootstrap` calls its GitRepository and Kustomization,
// so the Kustomizations of a bootstrapped repository find their source.
const rootName = "flux-system"

type options struct {
	repo, dir string
	once      bool
}

// demo is the state that the steps of the tour share.
type demo struct {
	*stack.Stack

	mirror *mirror
	slack  *chatserver.Slack
	// loop is nil until the tour has started it.
	loop *imageloop.Loop
	// ui is nil until `winch ui` has been started, and dashboard is then its address.
	ui        *process.Process
	dashboard string
	once      bool
	// shown counts the messages of slack that have been printed.
	shown int
	// project is the Winch checkout, and dir the synced folder of the repository.
	project, dir string
	// commit is the first one served.
	commit string
	// featured is the Kustomization that the suggested commands name.
	featured client.ObjectKey
}

func main() {
	var opts options
	flag.StringVar(&opts.repo, "repo", "", "URL or folder of the repository to sync (default: examples/)")
	flag.StringVar(&opts.dir, "dir", "", "folder of the repository to apply")
	flag.BoolVar(&opts.once, "once", false, "exit after the tour")
	flag.Parse()
	stack.Main(func(ctx context.Context) error { return run(ctx, opts) })
}

func run(ctx context.Context, opts options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	project, err := controlplane.ProjectRoot()
	if err != nil {
		return err
	}
	// Someone's own Applications could name real clusters, whose Secrets may be in the repository too.
	steps, startControllers := commonTour, (*stack.Stack).StartControllers
	if opts.repo == "" {
		opts.repo = filepath.Join(project, "examples")
		if opts.dir == "" {
			opts.dir, steps, startControllers = "clusters/demo", exampleTour, (*stack.Stack).StartAllControllers
		}
	}

	slack, err := chatserver.StartSlack()
	if err != nil {
		return err
	}
	defer slack.Close()

	heading("Starting a local cluster")
	start := time.Now()
	s, err := stack.Start(ctx, stack.SimulatedCluster())
	if err != nil {
		return err
	}
	d := &demo{Stack: s, slack: slack, once: opts.once, project: project, featured: client.ObjectKey{Namespace: meta.DefaultNamespace, Name: rootName}}
	defer func() {
		cancel()
		if d.ui != nil {
			_ = d.ui.Stop(3 * time.Second) // Killed, if it takes longer.
		}
		s.Stop()
		if d.loop != nil {
			d.loop.Stop()
		}
		fmt.Println("\nStopped. Nothing is left running.")
	}()
	if err := d.serve(ctx, opts); err != nil {
		return err
	}
	if err := errors.Join(confine(ctx, s), silence(ctx, s, d.isOwn), s.SimulatePods(ctx), startControllers(s, ctx)); err != nil {
		return err
	}
	done(start, "etcd, kube-apiserver, kube-controller-manager, a Git server and Winch's controllers are up")
	note("Pods are simulated: they report ready, but no container runs.")

	// The dashboard is of most use after a step has failed.
	if err = d.tour(ctx, steps); ctx.Err() == nil {
		err = errors.Join(err, d.serveDashboard(ctx))
	}
	if opts.once || ctx.Err() != nil {
		return err
	}
	if err != nil {
		note("✗ %v", err)
		note("The cluster stays up, so that you can look and mend it.")
	}
	return d.play(ctx)
}

// serve copies the repository to the Git server, and settles which folder to apply.
func (d *demo) serve(ctx context.Context, opts options) error {
	from, err := openOrigin(ctx, opts.repo, filepath.Join(d.Dir, "origin"))
	if err != nil {
		return err
	}
	repo, err := d.Git.NewRepo(rootName)
	if err != nil {
		return err
	}
	d.mirror = newMirror(from, repo)
	if d.commit, err = d.mirror.sync(ctx); err != nil {
		return err
	}
	if d.commit == "" {
		return fmt.Errorf("%s holds no files", from.name)
	}
	d.dir, err = chooseDir(d.mirror, opts.dir)
	return err
}

// chooseDir checks dir. Without one, it takes the folder that Flux was
// bootstrapped with, or else the top.
func chooseDir(m *mirror, dir string) (string, error) {
	if paths := m.bootstrapPaths(); dir == "" && len(paths) > 1 {
		return "", fmt.Errorf("the repository has several clusters; add DIR= with one of: %s", strings.Join(paths, ", "))
	} else if dir == "" && len(paths) == 1 {
		dir = paths[0]
	}
	clean := path.Clean(cmp.Or(dir, "."))
	if info, err := os.Stat(filepath.Join(m.repo.Dir, clean)); !filepath.IsLocal(clean) || err != nil || !info.IsDir() {
		return "", fmt.Errorf("DIR=%s is not a folder of %s; give a path from the repository's top", dir, m.origin.name)
	}
	return clean, nil
}

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

func note(format string, args ...any) { fmt.Printf("  "+format+"\n", args...) }

func done(start time.Time, format string, args ...any) {
	note("✓ %s (%.1f s)", fmt.Sprintf(format, args...), time.Since(start).Seconds())
}
