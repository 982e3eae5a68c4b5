package project

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/window"
)

// Windows returns the sync windows that apply to an Application.
func (p Project) Windows(app *argov1.Application, cluster destination.Cluster) (window.Schedule, error) {
	var schedule window.Schedule
	for i, w := range p.Spec.SyncWindows {
		if !applies(w, app, cluster) {
			continue
		}
		spec := meta.SyncWindow{Schedule: w.Schedule, TimeZone: w.TimeZone, ManualSync: w.ManualSync}
		switch w.Kind {
		case "allow":
			spec.Kind = meta.WindowAllow
		case "deny":
			spec.Kind = meta.WindowDeny
		default:
			return window.Schedule{}, p.errorf("spec.syncWindows[%d].kind: %q is neither allow nor deny", i, w.Kind)
		}
		duration, err := time.ParseDuration(w.Duration)
		if err != nil {
			return window.Schedule{}, p.errorf("spec.syncWindows[%d].duration: %q is not a duration such as 1h30m", i, w.Duration)
		}
		spec.Duration = metav1.Duration{Duration: duration}
		if err := schedule.Add(spec); err != nil {
			return window.Schedule{}, p.errorf("spec.syncWindows[%d].%w", i, err)
		}
	}
	return schedule, nil
}

func applies(w argov1.SyncWindow, app *argov1.Application, cluster destination.Cluster) bool {
	given, matched := 0, 0
	count := func(patterns []string, match func(pattern string) bool) {
		if len(patterns) > 0 {
			given++
		}
		if slices.ContainsFunc(patterns, match) {
			matched++
		}
	}
	count(w.Applications, func(pattern string) bool { return plain.match(pattern, app.Name) })
	count(w.Namespaces, func(pattern string) bool { return plain.match(pattern, app.Spec.Destination.Namespace) })
	count(w.Clusters, func(pattern string) bool {
		return isCluster(argov1.Destination{Server: pattern, Name: pattern}, cluster)
	})
	return matched > 0 && (!w.AndOperator || matched == given)
}
