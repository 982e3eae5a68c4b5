package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/controlplane"
)

const (
	sourceController    = "source-controller"
	kustomizeController = "kustomize-controller"
	helmController      = "helm-controller"
	// longestAudit ends the wait for controllers that never fall quiet.
	longestAudit = 20 * time.Minute
)

// restarted are the controllers that have work in these rows. The artifacts' server goes first.
var restarted = []string{sourceController, kustomizeController, helmController}

// restart measures an audit that is left alone, and then some that a commit interrupts.
func (b *bench) restart(ctx context.Context) ([]row, error) {
	plain, err := b.restartAndAudit(ctx, nil)
	if err != nil {
		return nil, err
	}
	rows := []row{{
		title: fmt.Sprintf("A restart with %d apps and %d HelmReleases, until all are verified", len(b.apps), len(b.releaseNames())),
		time:  plain.took(), requests: plain.requests, failure: plain.wrote(""),
		remark: fmt.Sprintf("%d writes to managed objects", len(plain.writes(""))),
	}}

	// An app may have an early place in the queue by luck, so the slowest of three counts.
	slowest := row{title: "One app changes during the audit, until it is live", maxFloors: maxFloorsToLiveAtScale}
	for _, name := range []string{b.apps[len(b.apps)/3], b.apps[2*len(b.apps)/3], slices.Max(b.apps)} {
		var announced, live time.Time
		interrupted, err := b.restartAndAudit(ctx, func(a *audit) (err error) {
			announced, live, err = a.interrupt(ctx, name)
			return err
		})
		if err != nil {
			return nil, err
		}
		slowest.failure = errors.Join(slowest.failure, interrupted.wrote(name))
		if took := live.Sub(announced); took > slowest.time {
			slowest.time = took
			slowest.remark = fmt.Sprintf("the audit went from %d to %d apps meanwhile", interrupted.reached(announced), interrupted.reached(live))
		}
	}
	return append(rows, slowest), nil
}

// audit is what the controllers do after a restart.
type audit struct {
	bench    *bench
	started  time.Time
	requests []controlplane.AuditEntry
}

// restartAndAudit kills the controllers, and returns when the new ones have been
// over everything. meanwhile, if there is one, is called as soon as they run.
func (b *bench) restartAndAudit(ctx context.Context, meanwhile func(*audit) error) (*audit, error) {
	if _, err := b.settle(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestAudit)
	defer cancel()
	a := &audit{bench: b, started: time.Now()}
	for _, name := range restarted {
		if err := b.Restart(ctx, name); err != nil {
			return nil, err
		}
	}
	return a, b.profiler.during(ctx, func() error {
		if meanwhile != nil {
			if err := meanwhile(a); err != nil {
				return err
			}
		}
		return b.await(ctx, func() error { return a.over(ctx) })
	})
}

func (a *audit) read(ctx context.Context) error {
	more, err := a.bench.requests(ctx)
	a.requests = append(a.requests, more...)
	return err
}

// interrupt changes an app once the audit has begun.
func (a *audit) interrupt(ctx context.Context, name string) (announced, live time.Time, err error) {
	b := a.bench
	for a.reached(time.Now()) == 0 {
		// An audit writes nothing, so no watch would end an Await.
		if err := errors.Join(sleep(ctx, 50*time.Millisecond), a.read(ctx)); err != nil {
			return announced, live, fmt.Errorf("waiting for the audit to begin: %w", err)
		}
	}
	b.version++
	if b.commit, err = b.repo.Publish("Change "+name, appFiles(appNamespace, b.version, name)); err != nil {
		return announced, live, err
	}
	announced = time.Now()
	if err = b.Announce(ctx, b.repo); err == nil {
		err = b.await(ctx, b.live(ctx, name))
	}
	return announced, time.Now(), err
}

// over passes when the controllers are quiet, and have had a pass over every object.
func (a *audit) over(ctx context.Context) error {
	b := a.bench
	if err := a.read(ctx); err != nil {
		return err
	}
	// The metrics are costly to serve, so they are not asked for sooner.
	if time.Since(a.started)-a.took() < 2*time.Second {
		return fmt.Errorf("the audit goes on, after %d requests", len(a.requests))
	}
	return errors.Join(
		b.passedOver(ctx, sourceController, sourcev1.HelmChartKind, len(b.releaseNames())),
		b.passedOver(ctx, kustomizeController, kustomizev1.KustomizationKind, len(b.apps)),
		b.passedOver(ctx, helmController, helmv2.HelmReleaseKind, len(b.releaseNames())),
		b.kind.applied(b, ctx), b.Released(ctx), a.read(ctx),
	)
}

// passedOver passes when a controller's process has found count objects of a kind Ready. Their status would not tell.
func (b *bench) passedOver(ctx context.Context, controller, kind string, count int) error {
	page, err := fetch(ctx, http.DefaultClient, "http://"+controllerNamed(b.Stack, controller).MetricsAddr+"/metrics")
	if err != nil {
		return err
	}
	ready, series := 0, `winch_object_ready{kind="`+kind+`",`
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, series) && strings.HasSuffix(line, "} 1\n") {
			ready++
		}
	}
	if ready < count {
		return fmt.Errorf("%s has found %d of %d %ss Ready", controller, ready, count, kind)
	}
	return nil
}

// took is the time until the last request.
func (a *audit) took() (took time.Duration) {
	for _, e := range a.requests {
		took = max(took, e.Time.Sub(a.started))
	}
	return took
}

// reached counts the apps whose objects had been asked about by then.
func (a *audit) reached(by time.Time) int {
	apps := map[string]bool{}
	for _, e := range a.requests {
		if e.Namespace == appNamespace && e.Name != "" && e.Time.Before(by) {
			apps[e.Name] = true
		}
	}
	return len(apps)
}

// writes returns those to managed objects and release records, other than the
// ConfigMap and Deployment of an app that changed. One that changed nothing counts too.
func (a *audit) writes(changed string) []controlplane.AuditEntry {
	return slices.DeleteFunc(slices.Clone(a.requests), func(e controlplane.AuditEntry) bool {
		reads := e.DryRun || slices.Contains([]string{"get", "head", "list"}, e.Verb)
		own := e.Resource == "events" || e.Group == "authorization.k8s.io" || strings.HasSuffix(e.Group, ".toolkit.fluxcd.io")
		due := changed != "" && e.Name == changed && e.Namespace == appNamespace && e.Verb == "patch" &&
			(e.Resource == "configmaps" || e.Resource == "deployments")
		return reads || own || due
	})
}

func (a *audit) wrote(changed string) error {
	if writes := a.writes(changed); len(writes) > 0 {
		return fmt.Errorf("managed objects were written after a restart, first by %s\n%s", writes[0], breakdown(writes))
	}
	return nil
}
