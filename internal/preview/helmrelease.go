package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
)

// ErrNoReturn means that the controller would refuse a rollback, whoever asks.
var ErrNoReturn = errors.New("is no longer in Helm's history, which spec.maxHistory bounds")

// HelmRelease is an Applier, for one render and its comparison.
type HelmRelease struct {
	Session
	// Wanted is what is rendered. Its status is the cluster's.
	Wanted *helmv2.HelmRelease
	// Deployed is the cluster's object. It differs from Wanted if that came from a file, and may then be nil.
	Deployed *helmv2.HelmRelease
	Options  helmrelease.Options
	// ChartFile is a packaged chart to render in place of the source's artifact.
	ChartFile string
	// Whole asks for a render to print: a fresh one, with the chart's CRDs and hooks. It cannot be compared.
	Whole bool

	clients map[release.Place]*release.Client
	stored  stored
	action
	// objects are the render's, with the hooks and CRDs that go with them.
	objects release.Objects
}

// Close implements Applier.
func (s *HelmRelease) Close() {
	for _, c := range s.clients {
		c.Close()
	}
	s.Session.Close()
}

func (s *HelmRelease) client(ctx context.Context, place release.Place) (c *release.Client, err error) {
	if c = s.clients[place]; c != nil {
		return c, nil
	}
	hr := s.Wanted
	config := release.Config{
		Watcher: live.Blind(), Renderer: s.renderer, Owner: client.ObjectKeyFromObject(hr), Place: place, Judge: &health.Judge{},
		OverrideManagers: s.OverrideManagers, Concurrency: concurrency, Protected: func(inventory.ID) string { return "" },
	}
	if config.Ignore, err = plan.ParseIgnore(cmp.Or(hr.Spec.DriftDetection, &helmv2.DriftDetection{}).Ignore); err != nil {
		return nil, fmt.Errorf("spec.driftDetection: %w", err)
	}
	if config.Cluster, err = s.cluster(ctx, hr.Namespace, hr.Spec.KubeConfig); err != nil {
		return nil, err
	}
	if c, err = release.New(config); err != nil {
		return nil, err
	}
	if s.clients == nil {
		s.clients = map[release.Place]*release.Client{}
	}
	s.clients[place] = c
	return c, nil
}

// load reads the release at a place.
func (s *HelmRelease) load(ctx context.Context, place release.Place) (stored, error) {
	c, err := s.client(ctx, place)
	if err != nil {
		return stored{}, err
	}
	return readStored(ctx, c)
}

// Render implements Applier.
func (s *HelmRelease) Render(ctx context.Context) (*Render, error) {
	desired, err := s.resolve(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.choose(ctx, desired); err != nil {
		return nil, err
	}
	secrets := desired.Secrets
	objects, err := s.objectsFor(ctx, desired)
	if err != nil {
		secrets.Merge(s.stored.secrets)
		return nil, mask(secrets, err)
	}
	secrets.Merge(objects.Secrets)
	if cmp.Or(s.Wanted.Spec.Upgrade, &helmv2.Upgrade{}).PreserveValues {
		secrets.Merge(s.stored.secrets)
	}
	objects.Secrets = secrets
	objects.AddDisguises()
	if s.objects = objects; s.Whole {
		objects.Manifests = slices.Concat(objects.CRDManifests, objects.Manifests, objects.Hooks)
	}
	r, err := newRender(desired.Digest, objects.Manifests, secrets)
	if err != nil {
		return nil, err
	}
	// Nobody approves a local edit, so its digest is not the controller's to match.
	if r.Revision = desired.Artifact.Revision; s.Wanted != s.Deployed || s.ChartFile != "" {
		r.Digest = ""
	}
	return r, nil
}

// resolve learns from the controller's digest whether that tracks charts' digests.
func (s *HelmRelease) resolve(ctx context.Context) (*helmrelease.Desired, error) {
	chart, err := s.chart(ctx)
	if err != nil {
		return nil, err
	}
	if s.ChartFile != "" {
		// A file has no digest to track.
		untracked := s.Wanted.DeepCopy()
		untracked.Spec.ChartRef = nil
		return helmrelease.Resolve(ctx, untracked, chart, s.refs, s.Options)
	}
	desired, err := helmrelease.Resolve(ctx, s.Wanted, chart, s.refs, s.Options)
	if status := s.Wanted.Status.Sync; err == nil && status != nil && status.Digest != desired.Digest && desired.OCIDigest != "" {
		options := s.Options
		options.NoDigestTracking = !options.NoDigestTracking
		if other, err := helmrelease.Resolve(ctx, s.Wanted, chart, s.refs, options); err == nil && other.Digest == status.Digest {
			return other, nil
		}
	}
	return desired, err
}

// objectsFor takes a render only if the controller would, since a chart may come out differently each time.
func (s *HelmRelease) objectsFor(ctx context.Context, desired *helmrelease.Desired) (release.Objects, error) {
	if s.verb == "" && !s.stored.untraced {
		return s.stored.objects, nil
	}
	c, err := s.client(ctx, s.place)
	if err != nil {
		return release.Objects{}, err
	}
	verb := cmp.Or(s.verb, release.Upgrade)
	if s.afresh {
		// Preview then shows the install that follows.
		verb = release.Uninstall
	}
	objects, err := c.Preview(ctx, desired.Request, s.optionsFor(verb))
	if err != nil || s.verb != "" {
		return objects, err
	}
	// Only a render tells which Secrets the chart looks up.
	s.stored.objects.Secrets.Merge(objects.Secrets)
	return s.stored.objects, nil
}

func (s *HelmRelease) optionsFor(verb release.Verb) release.Options {
	return release.OptionsFor(s.Wanted, verb, s.Options.Helm3Defaults)
}

// RenderRollback implements Applier. Helm rolls back to what it stored, so nothing is rendered, and there is no digest.
func (s *HelmRelease) RenderRollback(ctx context.Context, to meta.SyncRecord) (*Render, error) {
	s.action = action{verb: release.Rollback, place: release.CurrentPlace(s.Wanted)}
	c, err := s.client(ctx, s.place)
	if err == nil {
		s.stored, err = readStored(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	revision, err := c.Get(ctx, to.Release)
	if err != nil {
		return nil, err
	}
	// Numbers start again after an uninstall, so a later revision may have this one's.
	if revision == nil || (to.FinishedAt != nil && revision.LastDeployed.After(to.FinishedAt.Add(time.Second))) {
		return nil, fmt.Errorf("revision %d %w", to.Release, ErrNoReturn)
	}
	if s.objects, _, err = readRevision(ctx, c, to.Release); err != nil {
		return nil, err
	}
	r, err := newRender("", s.objects.Manifests, s.objects.Secrets)
	if err == nil {
		r.Revision = to.Artifact.Revision
	}
	return r, err
}

// Compare implements Applier. Helm always prunes.
func (s *HelmRelease) Compare(ctx context.Context, r *Render, _ bool) (*Comparison, error) {
	provenance, err := s.stored.provenance(r)
	if err != nil {
		return nil, err
	}
	differences, err := s.differences(ctx)
	if err != nil {
		return nil, errors.New(diff.NewMasker(provenance).Text(err.Error()))
	}
	comparison, err := s.present(ctx, r, differences, func() diff.Provenance { return provenance })
	if err == nil {
		comparison.Hooks, comparison.Revises = namesOf(r.Masker(), s.objects.Hooks), s.verb != ""
		comparison.Steps = stepsOf(r.Masker(), slices.Concat(r.Manifests, s.dueHooks()))
		// Nothing else is held for being empty.
		comparison.Empty = comparison.Empty && s.verb == release.Upgrade
	}
	return comparison, err
}

func (s *HelmRelease) differences(ctx context.Context) (uninstalled []apply.Difference, err error) {
	c, err := s.client(ctx, s.place)
	if err != nil {
		return nil, err
	}
	if s.verb == "" {
		return c.Applier.Preview(ctx, apply.PreviewRequest{Manifests: s.objects.Manifests, Healing: true, Detail: true})
	}
	if s.uninstalls {
		if uninstalled, err = s.clients[release.CurrentPlace(s.Wanted)].PreviewUninstall(ctx, s.optionsFor(release.Uninstall)); err != nil {
			return nil, err
		}
	}
	for i := range uninstalled {
		uninstalled[i].Message = strings.TrimSuffix("the release is uninstalled first; "+uninstalled[i].Message, "; ")
	}
	differences, err := c.PreviewRevision(ctx, s.objects, s.optionsFor(s.verb), uninstalled, s.afresh)
	return append(uninstalled, differences...), err
}
