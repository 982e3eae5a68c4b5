package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
)

const (
	releaseNamespace = "releases"
	releaseTemplate  = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s, namespace: ` + releaseNamespace + `}
spec:
  interval: 1h
  chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: charts}}}
  values: {replicaCount: 0, image: {repository: example.com/app, tag: "1.%d"}}`
)

// releases installs and upgrades a HelmRelease for every two apps.
func (b *bench) releases(ctx context.Context) ([]row, error) {
	used := watchUsage(b.PIDs("source-controller", "helm-controller"))
	defer used.stop()
	if err := b.serveCharts(ctx); err != nil {
		return nil, err
	}
	names := b.releaseNames()
	var rows []row
	for i, title := range []string{"Install %d HelmReleases, until all are Ready", "Upgrade those %d"} {
		got, err := b.release(ctx, names, i+1)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{title: fmt.Sprintf(title, len(names)), time: got.times[0], maxFloors: 3.5, requests: got.requests})
	}
	return append(rows, memoryRow("Peak RSS of source and helm controllers", used, 280)), nil
}

func (b *bench) releaseNames() []string { return b.apps[:max(len(b.apps)/2, 1)] }

// serveCharts makes the releases' HelmRepository. Its server stays, for a restart to ask again.
func (b *bench) serveCharts(ctx context.Context) error {
	dir := filepath.Join(b.Dir, releaseNamespace)
	if err := errors.Join(createChart(ctx, dir), b.createNamespace(ctx, releaseNamespace)); err != nil {
		return err
	}
	b.charts = httptest.NewServer(http.FileServer(http.Dir(dir)))
	repository := &sourcev1.HelmRepository{
		ObjectMeta: metav1.ObjectMeta{Namespace: releaseNamespace, Name: "charts"},
		Spec:       sourcev1.HelmRepositorySpec{URL: b.charts.URL, Interval: metav1.Duration{Duration: time.Hour}},
	}
	if err := b.Client.Create(ctx, repository); err != nil {
		return err
	}
	if err := b.Await(ctx, func() error {
		if err := b.Client.Get(ctx, client.ObjectKeyFromObject(repository), repository); err != nil {
			return err
		}
		return stack.Ready(repository)
	}); err != nil {
		return fmt.Errorf("the HelmRepository: %w", err)
	}
	return nil
}

// release times giving each HelmRelease the values of a revision, until all are Ready at it.
func (b *bench) release(ctx context.Context, names []string, revision int) (sample, error) {
	got, err := b.time(ctx, func() error {
		return inParallel(names, func(name string) error {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal(fmt.Appendf(nil, releaseTemplate, name, revision), object); err != nil {
				return err
			}
			return b.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("bench"))
		})
	}, func() error {
		all, err := b.HelmReleases(ctx)
		if err = errors.Join(err, b.Released(ctx)); err != nil {
			return err
		}
		released := 0
		for _, hr := range all {
			if history := hr.Status.History; len(history) > 0 && history[0].Version == revision && stack.Ready(hr) == nil {
				released++
			}
		}
		if released < len(names) {
			return fmt.Errorf("%d of %d HelmReleases are at revision %d", released, len(names), revision)
		}
		return nil
	})
	for _, name := range names {
		// The chart leaves its own name out of that of a release which contains it.
		var deployment appsv1.Deployment
		if err == nil {
			err = b.Seen.Get(ctx, client.ObjectKey{Namespace: releaseNamespace, Name: name}, &deployment)
		}
		if err == nil && deployment.Spec.Template.Spec.Containers[0].Image != appImage(revision) {
			err = fmt.Errorf("%s is Ready, but does not run %s", name, appImage(revision))
		}
	}
	return got, err
}

// createChart makes dir a Helm repository of the chart that `helm create` writes.
func createChart(ctx context.Context, dir string) error {
	helm, err := controlplane.FindTool("helm")
	if err = errors.Join(err, os.MkdirAll(dir, 0o750)); err != nil {
		return err
	}
	for _, line := range []string{"create app", "package app", "repo index ."} {
		cmd := exec.CommandContext(ctx, helm, strings.Fields(line)...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("helm %s: %w: %s", line, err, out)
		}
	}
	return nil
}
