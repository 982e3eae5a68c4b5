package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
)

const (
	// unrelatedPerApp makes 50,000 at the standard size.
	unrelatedPerApp = 250
	// unrelatedMiB allows for the collector's timing. It is less than one cache of their metadata would take.
	unrelatedMiB = 20

	referenced = `
apiVersion: v1
kind: ConfigMap
metadata: {name: referenced, annotations: {edition: "%[1]d"}}
data: {values: "{}"}
---
apiVersion: v1
kind: Secret
metadata: {name: referenced, annotations: {edition: "%[1]d"}}
stringData: {values: "{}", username: unused, password: not-asked-for}`
)

// unrelated fills the apps' and releases' namespaces with ConfigMaps and Secrets that nothing uses.
func (b *bench) unrelated(ctx context.Context) ([]row, error) {
	if err := b.refer(ctx); err != nil {
		return nil, err
	}
	// The first figure follows a restart too, so that it is like the last, and the set-up's peak hides nothing.
	before, err := b.footprintAfterRestart(ctx, "before")
	if err != nil {
		return nil, err
	}
	count := len(b.apps) * unrelatedPerApp
	if err := b.profiler.during(ctx, func() error { return b.createUnrelated(ctx, count) }); err != nil {
		return nil, err
	}
	if err := b.awaitWatches(ctx); err != nil {
		return nil, err
	}
	after, err := b.footprint(ctx, "once they are created")
	if err != nil {
		return nil, err
	}
	again, err := b.footprintAfterRestart(ctx, "after a restart")
	if err != nil {
		return nil, err
	}
	after.maxMiB, again.maxMiB = before.mib+unrelatedMiB, before.mib+unrelatedMiB
	rows := []row{before, after, again}
	for i := range rows {
		rows[i].title = fmt.Sprintf("%d unrelated ConfigMaps and Secrets: peak RSS %s", count, rows[i].title)
	}
	return rows, nil
}

func (b *bench) writeReferenced(ctx context.Context, edition int) error {
	manifests := fmt.Appendf(nil, referenced, edition)
	return errors.Join(b.ApplyIn(ctx, meta.DefaultNamespace, manifests), b.ApplyIn(ctx, releaseNamespace, manifests))
}

// refer gives each controller a reference. Without one it would not watch these kinds at all.
func (b *bench) refer(ctx context.Context) error {
	patch := func(object client.Object, spec string) error {
		return b.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`)))
	}
	if err := b.writeReferenced(ctx, 1); err != nil {
		return err
	}
	err := errors.Join(
		patch(stack.GitRepository(b.repo, 0), `{"secretRef": {"name": "referenced"}}`),
		patch(stack.Kustomization(b.apps[0], b.repo, ""),
			`{"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "referenced"}, {"kind": "Secret", "name": "referenced"}]}}`),
		patch(&helmv2.HelmRelease{ObjectMeta: metav1.ObjectMeta{Namespace: releaseNamespace, Name: b.apps[0]}},
			`{"valuesFrom": [{"kind": "ConfigMap", "name": "referenced", "valuesKey": "values"}, {"kind": "Secret", "name": "referenced", "valuesKey": "values"}]}`),
	)
	if err != nil {
		return err
	}
	if _, err := b.settle(ctx); err != nil {
		return err
	}
	return b.await(ctx, func() error { return errors.Join(b.kind.applied(b, ctx), b.Released(ctx)) })
}

func (b *bench) createUnrelated(ctx context.Context, count int) error {
	data := map[string]string{"data": strings.Repeat("x", 1024)}
	objects := make([]client.Object, count)
	for i := range objects {
		name := fmt.Sprintf("unrelated-%d", i)
		if i%2 == 0 {
			objects[i] = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: appNamespace, Name: name}, Data: data}
		} else {
			objects[i] = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: releaseNamespace, Name: name}, StringData: data}
		}
	}
	// The answer is decoded into what is sent, and data is shared.
	return inParallel(objects, func(object client.Object) error { return b.Client.Create(ctx, object.DeepCopyObject().(client.Object)) })
}

// awaitWatches edits what is referenced. A controller that reads it again has heard of all that came before.
func (b *bench) awaitWatches(ctx context.Context) error {
	if _, err := b.settle(ctx); err != nil {
		return err
	}
	if err := b.writeReferenced(ctx, 2); err != nil {
		return err
	}
	due := []string{
		sourceController + " secrets", kustomizeController + " secrets", kustomizeController + " configmaps",
		helmController + " secrets", helmController + " configmaps",
	}
	return b.await(ctx, func() error {
		requests, err := b.requests(ctx)
		due = slices.DeleteFunc(due, func(read string) bool {
			return slices.ContainsFunc(requests, func(e controlplane.AuditEntry) bool { return e.Name == "referenced" && e.User+" "+e.Resource == read })
		})
		if err == nil && len(due) > 0 {
			err = fmt.Errorf("these watches have not caught up: %s", strings.Join(due, ", "))
		}
		return err
	})
}

func (b *bench) footprintAfterRestart(ctx context.Context, when string) (row, error) {
	audited, err := b.restartAndAudit(ctx, nil)
	if err != nil {
		return row{}, err
	}
	result, err := b.footprint(ctx, when)
	result.remark += fmt.Sprintf(", verified in %.1f s", audited.took().Seconds())
	result.failure = audited.wrote("")
	return result, err
}

// footprint leaves out the render workers, which watch nothing. It adds the
// live heap, since that can grow for a while under an earlier peak.
func (b *bench) footprint(ctx context.Context, when string) (row, error) {
	var heap float64
	for _, name := range restarted {
		bytes, err := controllerNamed(b.Stack, name).Metric(ctx, "go_gc_heap_live_bytes")
		if err != nil {
			return row{}, err
		} else if bytes < 0 {
			return row{}, fmt.Errorf("%s does not report its live heap", name)
		}
		heap += bytes
	}
	mib, _, err := (&usage{pids: b.PIDs(restarted...)}).peakMiB()
	return row{title: when, mib: mib, remark: fmt.Sprintf("live heap %.1f MiB", heap/(1<<20))}, err
}
