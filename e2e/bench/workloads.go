package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
)

const appNamespace = "apps"

type workload struct {
	name string
	// These have the apps or the HelmReleases created first, if that row was not chosen.
	needsApps, needsReleases bool
	measure                  func(*bench, context.Context) ([]row, error)
}

// workloads run in this order, on one cluster.
var workloads = []workload{
	{name: "create", measure: (*bench).create},
	{name: "one-app", needsApps: true, measure: (*bench).changeOne},
	{name: "all-apps", needsApps: true, measure: (*bench).changeAll},
	{name: "hand-edit", needsApps: true, measure: (*bench).handEdit},
	{name: "idle", needsApps: true, measure: (*bench).idle},
	{name: "memory", needsApps: true, measure: (*bench).memory},
	{name: "webhook", needsApps: true, measure: (*bench).webhook},
	{name: "chain", measure: (*bench).chain},
	{name: "helm", measure: (*bench).releases},
	{name: "oci", measure: (*bench).oci},
	{name: "helm-index", measure: (*bench).helmIndex},
	{name: "image-tags", measure: (*bench).imageTags},
	{name: "image-update", measure: (*bench).imageUpdate},
	{name: "events", measure: (*bench).events},
	{name: "dashboard", measure: (*bench).dashboard},
}

// rowsOfEveryKind are measured with Applications too.
var rowsOfEveryKind = []string{"create", "one-app", "all-apps", "hand-edit", "idle", "memory"}

func namesOf(all []workload) []string {
	var names []string
	for _, w := range all {
		names = append(names, w.name)
	}
	return names
}

// among returns the named workloads, in the order of all.
func among(all []workload, names ...string) []workload {
	return slices.DeleteFunc(slices.Clone(all), func(w workload) bool { return !slices.Contains(names, w.name) })
}

func (b *bench) create(ctx context.Context) ([]row, error) {
	var err error
	if b.repo, b.commit, err = b.kind.serve(b, ctx, appNamespace, appFiles(appNamespace, 0, b.apps...)); err != nil {
		return nil, err
	}
	got, err := b.time(ctx, func() error {
		return inParallel(b.apps, func(name string) error {
			return b.Client.Create(ctx, b.kind.object(name, b.repo))
		})
	}, b.allApplied(ctx))
	if err != nil {
		return nil, err
	}
	return []row{{
		title: fmt.Sprintf("Create %d %ss, until all are Ready", len(b.apps), b.kind.name),
		time:  got.times[0], maxFloors: 3.5,
		requests: got.requests, maxRequests: new(13*len(b.apps) + 200),
	}}, b.Await(ctx, b.live(ctx, b.apps...))
}

func (b *bench) changeOne(ctx context.Context) ([]row, error) {
	got, err := b.medianOfApps(func(name string) (sample, error) { return b.change(ctx, name) })
	if err != nil {
		return nil, err
	}
	return []row{{
		title: "One app changes, until it is live",
		time:  got.times[0], maxFloors: 0.1, maxFloorsAtScale: maxFloorsToLiveAtScale,
	}, {
		title: fmt.Sprintf("One app changes, until all %d report the revision", len(b.apps)),
		time:  got.times[1], maxFloors: 0.6,
		requests: got.requests, maxRequests: new(len(b.apps) + 40),
	}}, nil
}

// medianOfApps measures five apps, evenly spread. It returns the median of each time, and the most requests.
func (b *bench) medianOfApps(measure func(name string) (sample, error)) (sample, error) {
	const runs = 5
	var result sample
	times := map[int][]time.Duration{}
	for i := range runs {
		got, err := measure(b.apps[(2*i+1)*len(b.apps)/(2*runs)])
		if err != nil {
			return sample{}, err
		}
		for check, took := range got.times {
			times[check] = append(times[check], took)
		}
		if len(got.requests) > len(result.requests) {
			result.requests = got.requests
		}
	}
	for check := range len(times) {
		result.times = append(result.times, median(times[check]))
	}
	return result, nil
}

func (b *bench) changeAll(ctx context.Context) ([]row, error) {
	got, err := b.change(ctx, b.apps...)
	if err != nil {
		return nil, err
	}
	return []row{{title: "Every app changes", time: got.times[1], maxFloors: 2.5, requests: got.requests}}, nil
}

// change times a commit to the named apps until they are live, and until all apps report it.
func (b *bench) change(ctx context.Context, names ...string) (sample, error) {
	b.version++
	var err error
	if b.commit, err = b.repo.Publish("Change apps", appFiles(appNamespace, b.version, names...)); err != nil {
		return sample{}, err
	}
	return b.time(ctx, func() error { return b.kind.announce(b.Stack, ctx, b.repo) }, b.live(ctx, names...), b.allApplied(ctx))
}

func (b *bench) handEdit(ctx context.Context) ([]row, error) {
	got, err := b.medianOfApps(func(name string) (sample, error) {
		return b.editByHand(ctx, client.ObjectKey{Namespace: appNamespace, Name: name})
	})
	if err != nil {
		return nil, err
	}
	return []row{{title: "A hand edit, until it is put back", time: got.times[0], maxFloors: 0.03, requests: got.requests}}, nil
}

// editByHand times a change to a Deployment's image until it is undone.
func (b *bench) editByHand(ctx context.Context, key client.ObjectKey) (sample, error) {
	var edited appsv1.Deployment
	if err := b.Client.Get(ctx, key, &edited); err != nil {
		return sample{}, err
	}
	image := edited.Spec.Template.Spec.Containers[0].Image
	patch := client.StrategicMergeFrom(edited.DeepCopy())
	edited.Spec.Template.Spec.Containers[0].Image = "example.com/app:by-hand"
	return b.time(ctx, func() error { return b.Client.Patch(ctx, &edited, patch, client.FieldOwner("kubectl-set")) }, func() error {
		var seen appsv1.Deployment
		err := b.Seen.Get(ctx, key, &seen)
		// The generation tells the healed object from the one before the edit.
		if err == nil && (seen.Generation <= edited.Generation || seen.Spec.Template.Spec.Containers[0].Image != image) {
			err = fmt.Errorf("%s is not put back", key)
		}
		return err
	})
}

func (b *bench) idle(ctx context.Context) ([]row, error) {
	title, length, err := b.kind.rest(b, ctx)
	if err != nil {
		return nil, err
	}
	before, errBefore := b.usage.cpu()
	if err := b.profiler.during(ctx, func() error { return sleep(ctx, length) }); err != nil {
		return nil, err
	}
	after, errAfter := b.usage.cpu()
	requests, err := b.requests(ctx)
	if err != nil {
		return nil, err
	}
	result := row{title: title, requests: requests, maxRequests: new(0)}
	if errors.Join(errBefore, errAfter) == nil {
		result.remark = fmt.Sprintf("%.1f CPU seconds", after-before)
	}
	return []row{result}, nil
}

// setInterval returns when the controller has finished with the new specs.
func (b *bench) setInterval(ctx context.Context, interval time.Duration) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"interval":%q}}`, interval))
	_, err := b.time(ctx, func() error {
		return inParallel(b.apps, func(name string) error {
			return b.Client.Patch(ctx, stack.Kustomization(name, b.repo, ""), patch)
		})
	}, func() error {
		all, err := b.Kustomizations(ctx)
		for _, k := range all {
			if k.Spec.Interval.Duration != interval {
				return fmt.Errorf("%s has its old interval", k.Name)
			}
		}
		return err
	}, b.allApplied(ctx))
	return err
}

func (b *bench) memory(context.Context) ([]row, error) {
	return []row{memoryRow("Peak RSS of source and "+b.kind.controller+" controllers, over the rows above", b.usage, 200)}, nil
}

func memoryRow(title string, used *usage, maxMiB float64) row {
	result := row{title: title, maxMiB: maxMiB}
	if own, children, err := used.peakMiB(); err != nil {
		result.remark = "not measured: " + err.Error()
	} else {
		result.mib = own + children
		result.remark = fmt.Sprintf("of it %.0f MiB in child processes and %.0f in program files", children, used.filesMiB())
	}
	return result
}

func (b *bench) chain(ctx context.Context) ([]row, error) {
	const length = 10
	link := func(i int) string { return "link-" + strconv.Itoa(i) }
	files := map[string]string{}
	for i := range length {
		file := link(i) + "/configmap.yaml"
		files[file] = appFiles("chain", 0, link(i))[file]
	}
	repo, commit, err := b.serve(ctx, "chain", files)
	if err != nil {
		return nil, err
	}
	got, err := b.time(ctx, func() error {
		// Last first, so that every link has to wait for its dependency.
		for i := length - 1; i >= 0; i-- {
			k := stack.Kustomization(link(i), repo, "./"+link(i))
			if i > 0 {
				k.Spec.DependsOn = []meta.DependencyReference{{Name: link(i - 1)}}
			}
			if err := b.Client.Create(ctx, k); err != nil {
				return err
			}
		}
		return nil
	}, func() error { return b.Applied(ctx, repo, commit, length) })
	if err != nil {
		return nil, err
	}
	return []row{{title: "A dependsOn chain of 10 Kustomizations", time: got.times[0], maxFloors: 0.25, requests: got.requests}}, nil
}

func (b *bench) allApplied(ctx context.Context) func() error {
	return func() error { return b.kind.applied(b, ctx) }
}

// live passes when the apps' ConfigMaps and Deployments have the latest version.
func (b *bench) live(ctx context.Context, names ...string) func() error {
	return func() error {
		for ; len(names) > 0; names = names[1:] {
			key := client.ObjectKey{Namespace: appNamespace, Name: names[0]}
			var config corev1.ConfigMap
			var deployment appsv1.Deployment
			if err := errors.Join(b.Seen.Get(ctx, key, &config), b.Seen.Get(ctx, key, &deployment)); err != nil {
				return err
			}
			if config.Data["version"] != strconv.Itoa(b.version) || deployment.Spec.Template.Spec.Containers[0].Image != appImage(b.version) {
				return fmt.Errorf("%s is not at version %d", key, b.version)
			}
		}
		return nil
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
