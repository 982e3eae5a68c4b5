package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
)

const clients = 8

// bench is the state that workloads share.
type bench struct {
	*stack.Stack

	kind  *kind
	apps  []string
	usage *usage
	mark  controlplane.AuditMark
	// repo is nil until the apps are created. commit and version are its latest.
	repo    *gitserver.Repo
	commit  string
	version int
	// charts is nil until the HelmReleases are installed.
	charts *httptest.Server

	profiler *profiler
}

func newBench(s *stack.Stack, k *kind, apps int) *bench {
	b := &bench{Stack: s, kind: k, usage: watchUsage(s.PIDs("source-controller", k.controller+"-controller"))}
	for i := range apps {
		b.apps = append(b.apps, appName(i))
	}
	return b
}

func (b *bench) close() {
	b.usage.stop()
	if b.charts != nil {
		b.charts.Close()
	}
}

// runAll returns the rows that it has, also after an error.
func (b *bench) runAll(ctx context.Context, todo []workload) ([]row, error) {
	var rows []row
	for _, w := range todo {
		progress("Measuring " + w.name)
		measured, err := b.run(ctx, w)
		if err != nil {
			return rows, fmt.Errorf("%s: %w", w.name, err)
		}
		rows = append(rows, measured...)
	}
	return rows, nil
}

func (b *bench) run(ctx context.Context, w workload) ([]row, error) {
	if w.needsApps && b.repo == nil {
		if _, err := b.create(ctx); err != nil {
			return nil, err
		}
	}
	if w.needsReleases && b.charts == nil {
		if err := b.serveCharts(ctx); err != nil {
			return nil, err
		}
		if _, err := b.release(ctx, b.releaseNames(), 1); err != nil {
			return nil, err
		}
	}
	var rows []row
	err := b.profiler.row(ctx, w.name, func() (err error) {
		rows, err = w.measure(b, ctx)
		return err
	})
	return rows, err
}

// floor times creating the apps' objects directly.
func (b *bench) floor(ctx context.Context) (time.Duration, error) {
	if err := b.createNamespace(ctx, "floor"); err != nil {
		return 0, err
	}
	files := appFiles("floor", 0, b.apps...)
	var objects []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(files)) {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(files[name]), object); err != nil {
			return 0, err
		}
		// Discovery happens here, and not while the clock runs.
		if _, err := b.Client.IsObjectNamespaced(object); err != nil {
			return 0, err
		}
		objects = append(objects, object)
	}
	if _, err := b.settle(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	err := inParallel(objects, func(object *unstructured.Unstructured) error {
		return b.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("floor"))
	})
	return time.Since(start), err
}

// sample is one run of a workload.
type sample struct {
	// times holds how long each check took to pass.
	times    []time.Duration
	requests []controlplane.AuditEntry
}

// time runs act on a quiet cluster and times each check from its start. Requests
// are counted until the cluster is quiet again, so late ones are not missed.
func (b *bench) time(ctx context.Context, act func() error, checks ...func() error) (sample, error) {
	if _, err := b.settle(ctx); err != nil {
		return sample{}, err
	}
	result := sample{times: make([]time.Duration, len(checks))}
	err := b.profiler.during(ctx, func() error {
		start := time.Now()
		if err := act(); err != nil {
			return err
		}
		for i, check := range checks {
			if err := b.await(ctx, check); err != nil {
				return err
			}
			result.times[i] = time.Since(start)
		}
		return nil
	})
	if err != nil {
		return sample{}, err
	}
	result.requests, err = b.settle(ctx)
	return result, err
}

// await is Await, with rests between checks: one that reads every app
// at every change would take a core, and make the time grow with the square.
func (b *bench) await(ctx context.Context, check func() error) error {
	const restPerWork, longestRest, restsPerWait = 9, 250 * time.Millisecond, 50
	began := time.Now()
	var rollouts int64
	var counted, rested time.Time
	return b.Await(ctx, func() error {
		if err := sleep(ctx, time.Until(rested)); err != nil {
			return err
		}
		start := time.Now()
		err := check()
		rested = time.Now().Add(min(restPerWork*time.Since(start), max(longestRest, time.Since(began)/restsPerWait)))
		if err == nil {
			return nil
		}
		// A check may name one app for minutes, which Await would take for a standstill.
		if time.Since(counted) > 10*time.Second {
			rollouts, counted = b.rollouts(ctx), time.Now()
		}
		return fmt.Errorf("%w, after %d rollouts", err, rollouts)
	})
}

func (b *bench) rollouts(ctx context.Context) (count int64) {
	var list appsv1.DeploymentList
	_ = b.Seen.List(ctx, &list) // Fails only for a kind that is not watched.
	for i := range list.Items {
		count += list.Items[i].Status.ObservedGeneration
	}
	return count
}

// settle waits for Kubernetes to finish with the Deployments, and then for a
// second in which Winch makes no request. It returns those since the last call.
func (b *bench) settle(ctx context.Context) ([]controlplane.AuditEntry, error) {
	if err := b.await(ctx, func() error { return b.RolledOut(ctx) }); err != nil {
		return nil, err
	}
	all, err := b.requests(ctx)
	if err != nil {
		return nil, err
	}
	seconds := 60 * max(len(b.apps)/standardApps, 1)
	for range seconds {
		if err := sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		more, err := b.requests(ctx)
		if err != nil || len(more) == 0 {
			return all, err
		}
		all = append(all, more...)
	}
	return nil, fmt.Errorf("the controllers are still busy %d s after their work is done; the last request was %s", seconds, all[len(all)-1])
}

// requests returns the controllers' requests since the last call, without watches and leases.
func (b *bench) requests(ctx context.Context) ([]controlplane.AuditEntry, error) {
	entries, mark, err := b.Audit(ctx, b.mark)
	b.mark = mark
	return slices.DeleteFunc(entries, func(e controlplane.AuditEntry) bool {
		return !stack.IsController(e.User) || e.Background()
	}), errors.Join(err, b.Err())
}

// publish creates a namespace and a repository of that name.
func (b *bench) publish(ctx context.Context, name string, files map[string]string) (*gitserver.Repo, string, error) {
	repo, err := b.Git.NewRepo(name)
	if err != nil {
		return nil, "", err
	}
	commit, err := repo.Publish("Add "+name, files)
	if err != nil {
		return nil, "", err
	}
	return repo, commit, b.createNamespace(ctx, name)
}

// serve is publish with a GitRepository, whose artifact it waits for.
func (b *bench) serve(ctx context.Context, name string, files map[string]string) (*gitserver.Repo, string, error) {
	repo, commit, err := b.publish(ctx, name, files)
	if err != nil {
		return nil, "", err
	}
	if err := b.Client.Create(ctx, stack.GitRepository(repo, time.Hour)); err != nil {
		return nil, "", err
	}
	return repo, commit, b.Await(ctx, func() error { return b.Fetched(ctx, repo, commit) })
}

func (b *bench) createNamespace(ctx context.Context, name string) error {
	return b.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
