package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/cloud/cloudtest"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/registryserver"
)

const workloadIdentity = "--feature-gates=ObjectLevelWorkloadIdentity=true"

// amidClouds starts stand-ins, and a shard that can reach no other host name.
func (f *fixture) amidClouds(args ...string) (*cloudtest.Cloud, *controlplane.Controller) {
	f.t.Helper()
	clouds, err := cloudtest.Start(f.env)
	check(f.t, err)
	f.t.Cleanup(clouds.Close)
	options := f.shardOptions(args...)
	options.Env = clouds.Env()
	controller := f.env.RunController(f.t, options)
	f.t.Cleanup(func() {
		if strings.Contains(controller.Logs(), cloudtest.SecretPrefix) {
			f.t.Error("the log holds a cloud's secret")
		}
	})
	return clouds, controller
}

func (f *ociFixture) followAt(name, host, more string) *ociRepository {
	f.t.Helper()
	return create[sourcev1.OCIRepositoryStatus](f.fixture, sourcev1.GroupVersion.WithKind(sourcev1.OCIRepositoryKind), name,
		fmt.Sprintf("url: 'oci://%s/app', interval: 1h", host), more)
}

// Covers OCIRepository: spec.provider, spec.serviceAccountName
func TestCloudRegistries(t *testing.T) {
	f := setUpOCI(t, registryserver.Options{})
	revision := f.push("app", "latest", registryserver.Files(oneFile))
	clouds, controller := f.amidClouds(workloadIdentity)
	clouds.ServeRegistries(f.registry.Host)
	proxy := clouds.NewProxy()
	defer proxy.Close()
	f.secret("proxy", files{"address": proxy.URL})
	tenants := clouds.Account(t, f.namespace, "tenant")

	for provider, host := range cloudtest.Registries {
		own := cloudtest.Own[provider]
		clouds.Allow(own, host)
		o := f.followAt(provider, host, "provider: "+provider).readyAt(revision).wantFiles(oneFile)
		issued := clouds.Issued(own)
		f.followAt(provider+"-twin", host, "provider: "+provider).readyAt(revision)
		wantEqual(t, provider+" tokens for a second object", clouds.Issued(own), issued)

		// What the controller may pull, the tenant may not yet.
		o.edit("serviceAccountName: tenant, proxySecretRef: {name: proxy}").fails("AuthenticationFailed", "403").wantFiles(oneFile)
		clouds.Allow(tenants[provider], host)
		o.readyAt(revision)
		wantEqual(t, "the proxy carried "+host, slices.Contains(proxy.Asked(), host), true)
	}
	wantEqual(t, "the proxy carried the sign-in", slices.Contains(proxy.Asked(), "api.ecr.eu-west-1.amazonaws.com"), true)
	clouds.Allow(cloudtest.OwnAWSRole, cloudtest.ECRPublic)
	f.followAt("public", cloudtest.ECRPublic, "provider: aws").readyAt(revision)

	_, metrics := get(t, "http://"+controller.MetricsAddr+"/metrics")
	for _, series := range []string{`gotk_token_cache_events_total{event_type="cache_hit"}`, "gotk_token_cached_items"} {
		wantEqual(t, series, strings.Contains(string(metrics), "\n"+series+" "), true)
	}
}

// Covers HelmRepository: spec.provider
func TestChartsFromCloudRegistries(t *testing.T) {
	f := setUpOCI(t, registryserver.Options{})
	f.pushChart("1.0.0")
	clouds, _ := f.amidClouds()
	clouds.ServeRegistries(f.registry.Host)
	for provider, host := range cloudtest.Registries {
		clouds.Allow(cloudtest.Own[provider], host)
		repo := f.helmRepository(provider, "oci://"+host+"/charts", "type: oci")
		chart := f.helmChart(provider, "sourceRef: {kind: HelmRepository, name: "+provider+"}").fails("ChartPullError", "401")
		repo.edit("provider: %s", provider)
		chart.readyAt("1.0.0")
	}
}

func TestCloudCredentialsGoOnlyToTheirCloud(t *testing.T) {
	f := setUpOCI(t, registryserver.Options{TLS: true})
	clouds, _ := f.amidClouds()
	f.secret("unchecked", files{"insecureSkipVerify": "true"})
	for provider, host := range cloudtest.Registries {
		for i, c := range []struct{ host, spec, message string }{
			{f.registry.Host, "", "is not a host of"},
			{host + ".example.com", "", "is not a host of"},
			{host + ":5000", "", "is not a host of"},
			{host, "insecure: true", "plain HTTP"},
			{host, "certSecretRef: {name: certs}", "pose as the cloud"},
			{host, "certSecretRef: {name: unchecked}", "insecureSkipVerify would let"},
		} {
			f.followAt(fmt.Sprint(provider, i), c.host, "provider: "+provider+", "+c.spec).fails("InvalidProviderConfiguration", c.message)
		}
		o := f.followAt(provider, host, "serviceAccountName: tenant, provider: "+provider).fails("FeatureGateDisabled", "ObjectLevelWorkloadIdentity")
		wantEqual(t, "stalled", o.condition("Stalled") != nil, true)
	}
	for provider, prefix := range cloudtest.GitURLs {
		f.create(provider+"-plain", strings.Replace(prefix, "https", "http", 1)+"app", "provider: "+provider).
			fails("InvalidProviderConfiguration", "not an HTTPS address of")
		f.create(provider+"-longer", strings.Replace(prefix, ".com/", ".com.example.com/", 1)+"app", "provider: "+provider).
			fails("InvalidProviderConfiguration", "not an HTTPS address of")
		f.create(provider+"-ca", prefix+"app", "secretRef: {name: certs}, provider: "+provider).fails("InvalidProviderConfiguration", "pose as the cloud")
	}
	wantEqual(t, "hosts asked for", strings.Join(clouds.Proxy.Asked(), " "), "")
	wantEqual(t, "requests", f.registry.Total(), 0)
}

func TestADefaultServiceAccountHidesTheControllersCloudIdentity(t *testing.T) {
	f := setUpOCI(t, registryserver.Options{})
	revision, host := f.push("app", "latest", registryserver.Files(oneFile)), cloudtest.Registries["gcp"]
	clouds, _ := f.amidClouds(workloadIdentity, "--default-service-account=fallback")
	clouds.ServeRegistries(f.registry.Host)
	clouds.Allow(cloudtest.OwnGCPAccount, host)
	f.followAt("generic", f.registry.Host, "insecure: true").readyAt(revision)
	o := f.followAt("app", host, "provider: gcp").fails("AuthenticationFailed", "ServiceAccount '"+f.namespace+"/fallback'")
	clouds.Allow(clouds.Account(t, f.namespace, "fallback")["gcp"], host)
	o.readyAt(revision)

	// The tokens of the annotation before are no use to the new one.
	f.env.MustApply(t, f.namespace, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: fallback, annotations: {iam.gke.io/gcp-service-account: "+cloudtest.OwnGCPAccount+"}}}")
	o.fails("AuthenticationFailed", "PERMISSION_DENIED")
	wantEqual(t, "the controller's tokens", clouds.Issued(cloudtest.OwnGCPAccount), 0)
}

// Covers GitRepository: spec.provider, spec.serviceAccountName
func TestCloudGitServices(t *testing.T) {
	f := setUp(t, gitserver.Options{})
	r := f.remote("app", oneFile)
	clouds, _ := f.amidClouds(workloadIdentity)
	backend, name := path.Split(r.URL)
	clouds.ServeGit(backend)
	tenants := clouds.Account(t, f.namespace, "tenant")
	for provider, prefix := range cloudtest.GitURLs {
		clouds.Allow(cloudtest.Own[provider], prefix)
		// Azure DevOps shows clone URLs with a user in them.
		o := f.create(provider, strings.Replace(prefix, "://", "://shop@", 1)+name, "provider: "+provider).ready().wantFiles(oneFile)
		o.edit("serviceAccountName: tenant").fails("AuthenticationFailed", "403")
		clouds.Allow(tenants[provider], prefix)
		o.ready()
	}
}
