package decide

import (
	"cmp"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/helmrelease"
)

// AttemptsOf returns the part of the state that the spec and the failure counts give.
// retryByDefault is the feature gate DefaultToRetryOnFailure.
func AttemptsOf(hr *helmv2.HelmRelease, retryByDefault bool) State {
	spec, status := &hr.Spec, &hr.Status
	install, upgrade, test := cmp.Or(spec.Install, &helmv2.Install{}), cmp.Or(spec.Upgrade, &helmv2.Upgrade{}), cmp.Or(spec.Test, &helmv2.Test{})
	of := func(failures int64, strategy *helmv2.Strategy, remediation *helmv2.Remediation, remediateLast bool) Attempts {
		retryOnly := retryByDefault
		if strategy != nil {
			retryOnly = strategy.Name == helmv2.RetryOnFailure
		}
		return Attempts{
			Failures: failures, Retries: remediation.Retries, RetryOnly: retryOnly,
			RemediateLast: ptr.Deref(remediation.RemediateLastFailure, remediateLast), IgnoreTests: ptr.Deref(remediation.IgnoreTestFailures, test.IgnoreFailures),
		}
	}
	remediation := cmp.Or(upgrade.Remediation, &helmv2.UpgradeRemediation{})
	// A release with no attempt on record has lost its status. It may have run for years, so no failed test uninstalls it.
	forgotten := status.LastAttemptedReleaseAction == "" && len(status.History) > 0
	s := State{
		Install:  of(status.InstallFailures, install.Strategy, cmp.Or(install.Remediation, &helmv2.Remediation{}), false),
		Upgrade:  of(status.UpgradeFailures, upgrade.Strategy, &remediation.Remediation, remediation.Retries > 0),
		Upgraded: status.LastAttemptedReleaseAction == helmv2.ActionUpgrade || forgotten, TestsEnabled: test.Enable,
	}
	s.Install.ByUninstall, s.Upgrade.ByUninstall = true, remediation.Strategy == helmv2.RemediateByUninstall && !forgotten
	return s
}

// Attempted reports whether the failure counts are those of the present spec, chart and values.
func Attempted(hr *helmv2.HelmRelease, desired *helmrelease.Desired) bool {
	status := &hr.Status
	return status.LastAttemptedGeneration == hr.Generation && status.LastAttemptedRevision == desired.ChartVersion &&
		status.LastAttemptedConfigDigest == desired.ConfigDigest && status.LastAttemptedRevisionDigest == desired.OCIDigest
}

// StateOf takes nil for no revision.
func StateOf(revision *release.Revision) Stored {
	switch {
	case revision == nil || revision.Status == release.Uninstalled:
		return Absent
	case strings.HasPrefix(revision.Status, "pending-"):
		return Pending
	case revision.Status == release.Uninstalling:
		return Uninstalling
	case revision.Status == release.Deployed:
		return Deployed
	}
	return Failed
}

// Observe adds what the newest revision says. If hr made it, it must head hr's history. stored and desired may be nil.
func (s *State) Observe(hr *helmv2.HelmRelease, stored *release.Revision, desired *helmrelease.Desired) {
	s.Stored, s.Foreign = StateOf(stored), stored != nil && !stored.MadeBy(hr)
	s.Moved = release.CurrentPlace(hr) != release.WantedPlace(hr)
	if s.Moved && s.Foreign && !stored.RemovableBy(hr) {
		s.Stored = Absent
	}
	if s.Stored == Absent || s.Foreign {
		return
	}
	newest := hr.Status.History[0]
	s.RolledBack = newest.Action == helmv2.ActionRollback
	s.RemedyFailed = apimeta.IsStatusConditionFalse(hr.Status.Conditions, helmv2.RemediatedCondition)
	s.Tested, s.TestFailed, s.HasTarget = newest.TestHooks != nil, TestFailed(newest), s.RollbackTarget(hr.Status.History) > 0
	if desired != nil {
		s.Current = desired.Made(stored.Snapshot, stored.Inputs, &hr.Status, hr.Generation)
		s.Moved = s.Moved || stored.YieldsToChart(hr, desired.ChartName)
	}
}

// RollbackTarget returns the index of the newest good revision before the newest, or 0 for none.
func (s State) RollbackTarget(history []helmv2.Snapshot) int {
	for i, snapshot := range history {
		if i > 0 && (snapshot.Status == release.Deployed || snapshot.Status == release.Superseded) && (s.Last().IgnoreTests || !TestFailed(snapshot)) {
			return i
		}
	}
	return 0
}

// TestFailed reports whether any of a revision's tests failed.
func TestFailed(snapshot helmv2.Snapshot) bool {
	if snapshot.TestHooks != nil {
		for _, result := range *snapshot.TestHooks {
			if result.Phase == release.TestFailed {
				return true
			}
		}
	}
	return false
}
