package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func TestObjectsMoveBetweenEveryTwoKindsOfApplierInTwoCommits(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), startStack(t, controlplane.Options{})
	w := &world{T: t, env: s.Env}
	w.must(s.StartAllControllers(ctx))
	repo, err := s.Git.NewRepo(rootName)
	w.must(err)
	w.must(s.Client.Create(ctx, stack.GitRepository(repo, time.Hour)))
	w.must(s.Client.Create(ctx, stack.Kustomization("plain", repo, "plain")))
	w.must(s.Client.Create(ctx, stack.Application("argo", repo, "argo", "default")))
	s.MustApply(t, meta.DefaultNamespace, strings.Replace(helmRelease("helm", ""), "chart: chart,", "chart: chart, reconcileStrategy: Revision,", 1))

	// Each is named after where it moves from, and where to.
	moving := []string{"argo-helm", "argo-plain", "helm-argo", "helm-plain", "plain-argo", "plain-helm"}
	deliver := func(holds ...func(name, applier string) bool) {
		t.Helper()
		tree := withChart(map[string]string{})
		for applier, file := range map[string]string{"argo": "argo/all.yaml", "helm": "chart/templates/all.yaml", "plain": "plain/all.yaml"} {
			tree[file] = "{apiVersion: v1, kind: Secret, metadata: {name: " + applier + ", namespace: default}}\n"
			for _, name := range moving {
				if slices.ContainsFunc(holds, func(has func(string, string) bool) bool { return has(name, applier) }) {
					tree[file] += configMaps(name)
				}
			}
		}
		commit, err := repo.Publish("Move", tree)
		w.must(errors.Join(err, s.Announce(ctx, repo), s.AnnounceToApplications(ctx, repo)))
		testenv.Eventually(t, func() error {
			return errors.Join(s.Applied(ctx, repo, commit, 1), s.Synced(ctx, commit, 1), releasedAt(ctx, s, commit))
		})
	}
	present := func() map[string]types.UID {
		var list corev1.ConfigMapList
		w.must(s.Client.List(ctx, &list, client.InNamespace("default")))
		uids := map[string]types.UID{}
		for _, item := range list.Items {
			if slices.Contains(moving, item.Name) {
				uids[item.Name] = item.UID
			}
		}
		return uids
	}

	deliver(strings.HasPrefix)
	before := present()
	deliver(strings.HasPrefix, strings.HasSuffix)
	deliver(strings.HasSuffix)
	if after := present(); len(before) != len(moving) || !maps.Equal(before, after) {
		t.Fatalf("the UIDs were %v, and are %v", before, after)
	}

	deliver()
	testenv.Eventually(t, func() error {
		left := present()
		// A release leaves whatever a Kustomization has once applied.
		return testenv.Want(len(left) == 1 && left["plain-helm"] != "", "the new appliers to prune, and have %v", left)
	})
}

// releasedAt checks that the only HelmRelease is Ready with the chart of a commit.
func releasedAt(ctx context.Context, s *stack.Stack, commit string) error {
	releases, err := s.HelmReleases(ctx)
	if err != nil || len(releases) != 1 {
		return errors.Join(err, errors.New("want one HelmRelease"))
	}
	history := releases[0].Status.History
	return errors.Join(s.Released(ctx), testenv.Want(len(history) > 0 && strings.HasSuffix(history[0].ChartVersion, commit[:12]), "a release of %s, have %v", commit, history))
}
