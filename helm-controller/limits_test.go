package main

import (
	"strings"
	"testing"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
)

func TestAChartThatNeverEndsHoldsNobodyUp(t *testing.T) {
	f := newFixture(t)
	f.ownController()
	f.release("app")
	f.ready("app", 1)
	f.release("app", "timeout: 2s, values: {loop: true}")
	f.failing("app", helmv2.UpgradeFailedReason, "timeout")
	f.storageIs("app", "deployed")

	f.release("app", "timeout: 1h, values: {loop: true}")
	f.working("app", "Helm upgrade")
	f.release("other")
	f.ready("other", 1)
	f.release("app", "timeout: 1h, values: {value: fixed}")
	f.ready("app", 2)
}

func TestAReleaseTooLargeForItsSecret(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	f.ready("app", 1)
	f.release("app", "values: {value: second, noise: 1200000}")
	hr := f.failing("app", helmv2.UpgradeFailedReason, "Secret")
	f.Equal("the retries used", hr.Status.UpgradeFailures, int64(0))
	f.storageIs("app", "deployed")
	f.valueIs("app", "good")
	f.release("app")
	f.ready("app", 1)
}

func TestFeatureGates(t *testing.T) {
	f := newFixture(t)
	f.create("OCIRepository", "oci", "interval: 1h, url: 'oci://registry.example.com/app'")
	f.publish("OCIRepository", "oci", "app", "1.0.0", "1.0.0@sha256:"+strings.Repeat("a", 64))
	observe := func(name string) []any {
		f.release(name, "chartRef: {kind: OCIRepository, name: oci}, values: {host: 127.0.0.1}")
		version := f.ready(name, 1).Status.History[0].ChartVersion
		made := f.Find("ConfigMap", name)
		f.release(name+"-bad", "waitStrategy: {name: poller}, values: {value: bad}")
		failed := f.await(name+"-bad", "failed", func(hr *helmRelease) bool { return hr.Status.InstallFailures > 0 })
		stalled := apimeta.IsStatusConditionTrue(failed.Status.Conditions, meta.StalledCondition)
		return []any{version, made.GetAnnotations()["address"], string(made.GetManagedFields()[0].Operation), stalled}
	}
	f.Equal("without the gates", observe("plain"), []any{"1.0.0+aaaaaaaaaaaa", "", "Apply", true})
	f.ownController("--feature-gates=DisableChartDigestTracking=true,AllowDNSLookups=true,UseHelm3Defaults=true,DefaultToRetryOnFailure=true")
	f.Equal("with the gates", observe("gated"), []any{"1.0.0", "127.0.0.1", "Update", false})
}

func TestAMoveToAnEmptyReleaseNeedsConsent(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	f.ready("app", 1)
	f.release("app", "releaseName: elsewhere, values: {empty: true}")
	f.failing("app", helmv2.UninstallFailedReason, "spec.sync.allowEmpty")
	f.valueIs("app", "good")
	f.release("app", "releaseName: elsewhere, values: {empty: true}, sync: {allowEmpty: true}")
	f.Goes("ConfigMap", "app")
}
