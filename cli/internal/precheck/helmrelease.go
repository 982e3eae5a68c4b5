package precheck

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/helm/decide"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/text"
)

func (f *forecast) previewRelease(ctx context.Context) error {
	hr := &helmv2.HelmRelease{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(f.object.Object, hr); err != nil {
		return err
	}
	f.source = hr.ChartSource()
	if err := f.checkSourceNamespace(f.source.Namespace); err != nil {
		return err
	}
	wanted := release.WantedPlace(hr)
	name := wanted.Namespace + "/" + wanted.Name
	f.claim("release "+wanted.StorageNamespace+"/"+wanted.Name, "the release "+name)

	gate := func(name string) bool { return f.controller.gate(name, false) }
	session := &preview.HelmRelease{Wanted: hr, Deployed: hr, Options: helmrelease.Options{
		Helm3Defaults: gate("UseHelm3Defaults"), NoDigestTracking: gate("DisableChartDigestTracking"), AllowDNS: gate("AllowDNSLookups"),
	}}
	defer session.Close()
	if err := f.connect(ctx, &session.Session); err != nil {
		return err
	}
	state, err := session.Observe(ctx, gate("DefaultToRetryOnFailure"))
	if err != nil {
		return err
	}
	if state.Stored == decide.Pending || state.Stored == decide.Uninstalling {
		return fmt.Errorf("the release %s is in the middle of an action, which a takeover would cut short: wait until it has ended", name)
	}
	action := decide.Next(state)
	switch action {
	case decide.GiveUp, decide.NoTarget:
		f.add(Differs, "", "the release %s has failed and is not tried again, so it stays as it is", name)
		return nil
	case decide.Rollback, decide.Uninstall:
		f.Steps = append(f.Steps, Step{Release, name, fmt.Sprintf("%s, to remedy the failure of its last revision; the objects that this touches are not listed", action)})
		return nil
	case decide.Test:
		f.Steps = append(f.Steps, Step{Hook, name, "the release's tests run, since its last revision has no results"})
	case decide.Install, decide.Upgrade, decide.Move:
		f.Steps = append(f.Steps, Step{Release, name, fmt.Sprintf("%s, which makes a Helm revision, because %s", action, reasonToRelease(state))})
	}
	return f.compareRelease(ctx, session, action != decide.Nothing && action != decide.Test)
}

func reasonToRelease(state decide.State) string {
	switch {
	case state.Moved:
		return "the release's name, namespace or chart is another"
	case state.Stored == decide.Absent:
		return "it is not installed"
	case state.Foreign:
		return "someone else made the last one"
	case state.Stored == decide.Failed || state.TestFailed && state.Current:
		return "the last one failed"
	case !state.Current:
		return "the chart, the values or the post-rendering have changed"
	}
	return "someone has asked to force one"
}

func (f *forecast) compareRelease(ctx context.Context, session *preview.HelmRelease, revises bool) error {
	r, err := session.Render(ctx)
	if err != nil {
		return err
	}
	f.keep(r)
	c, err := session.Compare(ctx, r, true)
	if err != nil {
		return err
	}
	if revises && c.Empty && len(c.Items) > 0 {
		f.add(Differs, "", "the upgrade renders no objects, so Winch refuses it unless spec.sync.allowEmpty is set")
	}
	mode := f.text("spec", "driftDetection", "mode")
	var drifted []string
	for _, item := range c.Items {
		if revises || mode == helmv2.DriftEnabled {
			f.take(item)
		} else if item.Problem == "" {
			drifted = append(drifted, nameOf(item))
		}
	}
	if len(drifted) > 0 && mode == "" {
		f.add(Differs, "", "drift would show in status.sync, and be left as it is: %s", text.List(drifted, ", "))
	}
	for _, hook := range c.Hooks {
		if revises {
			f.Steps = append(f.Steps, Step{Hook, hook, "runs if the chart has it for this action"})
		}
	}
	return nil
}
