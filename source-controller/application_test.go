package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/testenv"
)

// application makes an Application whose inputs name a source's artifact and a dependency's.
func (f *fixture) application(artifact, chart meta.ArtifactReference) *unstructured.Unstructured {
	f.t.Helper()
	objects := testenv.Objects{T: f.t, Env: f.env, NS: f.namespace}
	objects.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: app}, spec: {project: default, destination: {}}}`)
	inputs, err := json.Marshal([]argov1.Inputs{
		{Digest: "1", Artifacts: []meta.ArtifactReference{artifact}},
		{Digest: "2", Charts: []argov1.ChartInput{{Artifact: chart}}},
	})
	check(f.t, err)
	app, patch := objects.Ref("Application", "app"), client.RawPatch(types.MergePatchType, []byte(`{"status":{"winch":{"inputs":`+string(inputs)+`}}}`))
	check(f.t, f.env.Client.Status().Patch(f.t.Context(), app, patch))
	return app
}

func TestArtifactsThatAnApplicationNamesAreKeptAndRestored(t *testing.T) {
	f := setUp(t, gitserver.Options{})
	controller := f.ownController(keepNothing...)
	r := f.remote("app", oneFile)
	o := f.create("app", r.URL, "ref: null, revision: main").ready()
	first, second := o.current(), o.advance(r)
	app := f.application(first, second)
	awaitStatus(t, byDigest(first), http.StatusOK)
	fetches, unnamed := r.Counts().Fetches, o.advance(r)
	o.advance(r)
	awaitStatus(t, byDigest(unnamed), http.StatusNotFound)
	wantServed(t, first, second)
	wantEqual(t, "fetches", r.Counts().Fetches, fetches+2)

	restartWithoutDisk(t, controller)
	awaitStatus(t, byDigest(first), http.StatusOK)
	awaitStatus(t, byDigest(second), http.StatusOK)
	check(t, env.Client.Delete(t.Context(), app))
	awaitStatus(t, byDigest(first), http.StatusNotFound)
}

// Covers GitRepository: spec.revision, spec.tagPrefix
func TestARevisionCostsOneListingAPollAndAPinnedOneNone(t *testing.T) {
	f := setUp(t, gitserver.Options{})
	r := f.remote("app", oneFile)
	first := r.head()
	r.git("tag", "web/1.0.0")
	second := r.publish(files{"a.yaml": "2"})
	r.git("tag", "1.1.0")
	check(t, r.Push())

	o := f.create("app", r.URL, "revision: HEAD").fails("GitOperationFailed", "cannot be combined with spec.ref")
	o.edit("ref: null, revision: null, tagPrefix: web/").fails("GitOperationFailed", "needs spec.revision")
	for _, c := range []struct {
		revision, want string
		listings       int
	}{{"HEAD", "HEAD@sha1:" + second, 1}, {"1.x", "web/1.0.0@sha1:" + first, 1}, {first[:7], "sha1:" + first, 1}, {second, "sha1:" + second, 0}} {
		o.edit("revision: %q", c.revision).readyAt(c.want)
		want := r.Counts()
		want.Listings += c.listings
		o.request().readyAt(c.want)
		wantEqual(t, "requests after a poll of "+c.revision, r.Counts(), want)
	}
}

// Covers GitRepository: spec.keepAllFiles, spec.resolveSymlinks
func TestEveryFileAndLinkCanBeKept(t *testing.T) {
	f := setUp(t, gitserver.Options{})
	all := files{"a.yaml": "1", ".sourceignore": "b.yaml", "b.yaml": "2", ".gitignore": "x"}
	r := f.remote("app", all)
	check(t, os.Symlink("b.yaml", filepath.Join(r.Dir, "link.yaml")))
	r.publish(nil)
	o := f.create("app", r.URL, "").ready().wantFiles(files{"a.yaml": "1", ".sourceignore": "b.yaml"})
	o.edit("keepAllFiles: true").ready().wantFiles(all)
	all["link.yaml"] = "2"
	o.edit("resolveSymlinks: true").ready().wantFiles(all)

	check(t, os.Symlink("../elsewhere", filepath.Join(r.Dir, "out.yaml")))
	r.publish(nil)
	o.request().fails("GitOperationFailed", `"out.yaml" points at "../elsewhere", which is outside`).wantFiles(all)
	o.edit("ignore: x").fails("GitOperationFailed", "cannot be combined with spec.ignore")
	o.edit("ignore: null, sparseCheckout: [a]").fails("GitOperationFailed", "cannot be combined with spec.sparseCheckout")
}

func TestTagOrHEADChecksWhatWasSelected(t *testing.T) {
	f := setUp(t, gitserver.Options{})
	key, r := newSSHSigner(t, "ed25519"), f.remote("app", oneFile)
	f.secret("keys", files{key.entry: key.publicKey})
	r.sign(key, "tag", "-s", "-m", "Signed", "signed")
	r.sign(key, "tag", "light")
	r.sign(key, "commit", "--allow-empty", "-S", "-m", "Signed")
	r.sign(key, "tag", "-a", "-m", "Unsigned", "unsigned")
	o := f.create("app", r.URL, "ref: null, revision: signed, verify: {mode: TagOrHEAD, secretRef: {name: keys}}").ready()
	byTag := o.current()
	o.edit("revision: light").fails("InvalidCommitSignature", "is not signed")
	o.edit("revision: unsigned").fails("InvalidGitObject", "is not signed")
	byCommit := o.edit("revision: main").ready().current()

	f.application(byTag, byCommit)
	r.sign(key, "commit", "--allow-empty", "-S", "-m", "Later")
	o.request().readyAt("main@sha1:" + r.head())
	for _, ref := range []meta.ArtifactReference{byTag, byCommit} {
		check(t, os.Remove(filepath.Join(shared.StoragePath, ref.Path)))
		awaitStatus(t, byDigest(ref), http.StatusOK)
	}
}

func TestASecretMayLeaveItsServerUnchecked(t *testing.T) {
	f := setUp(t, gitserver.Options{TLS: true, SSH: true})
	r, identity := f.remote("app", oneFile), f.deployKey()["identity"]
	f.secret("auth", files{"identity": identity, "insecure": "true", "insecureSkipVerify": "false"})
	overTLS := f.create("tls", r.URL, "secretRef: {name: auth}").fails("GitOperationFailed", "unknown authority")
	overSSH := f.create("ssh", r.SSHURL, "secretRef: {name: auth}").fails("AuthenticationFailed", "known_hosts")
	f.secret("auth", files{"identity": identity, "insecureSkipVerify": "perhaps"})
	overTLS.fails("AuthenticationFailed", "insecureSkipVerify is neither true nor false")
	f.secret("auth", files{"identity": identity, "insecureSkipVerify": "true\n"})
	overTLS.ready().wantFiles(oneFile)
	overSSH.ready().wantFiles(oneFile)

	// The key is not offered to another host that nobody vouches for.
	other, err := gitserver.Start(gitserver.Options{SSH: true})
	check(t, err)
	defer other.Close()
	check(t, r.Write(files{".gitmodules": "[submodule \"lib\"]\npath = lib\nurl = " + other.SSHURL + "/lib.git\n"}))
	r.git("add", ".gitmodules")
	r.git("update-index", "--add", "--cacheinfo", "160000,"+r.head()+",lib")
	r.git("commit", "-m", "A submodule")
	check(t, r.Push())
	overSSH.edit("recurseSubmodules: true").fails("AuthenticationFailed", "known_hosts has no entry")
}

// Covers HelmRepository: spec.proxySecretRef.name
func TestAnIndexAndItsChartsGoThroughTheProxy(t *testing.T) {
	f := setUpHelm(t)
	server := f.chartServer(chartServerOptions{tls: true}).publish("app", "1.0.0")
	proxy := startProxy(t, server.URL)
	f.secret("ca", files{"ca.crt": string(server.CACert)})
	secret := files{"address": "http://" + proxy.address, "username": proxyUser, "password": proxyPassword}
	f.secret("proxy", secret)
	repository := f.helmRepository("charts", server.URL, "certSecretRef: {name: ca}, proxySecretRef: {name: proxy}").ready()
	wantEqual(t, "went through the proxy", proxy.served.Load() > 0, true)

	secret["password"] = "wrong"
	f.secret("proxy", secret)
	repository.fails("Failed", "Proxy Authentication Required")
	chart := f.helmChart("app").fails("ChartPullError", "Proxy Authentication Required")
	secret["password"] = proxyPassword
	f.secret("proxy", secret)
	chart.readyAt("1.0.0")
}

func TestAMissingCRDCostsNoRequests(t *testing.T) {
	f := setUp(t, gitserver.Options{})
	var asked atomic.Int32
	var watched atomic.Bool
	proxy := env.Proxy(t)
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch query := r.URL.Query(); {
		case strings.HasSuffix(r.URL.Path, "/applications"):
			asked.Add(1)
			http.NotFound(w, r)
			return
		case query.Get("fieldSelector") == "metadata.name=applications.argoproj.io":
			query.Set("fieldSelector", "metadata.name=absent.example.com")
			if r.URL.RawQuery = query.Encode(); query.Has("watch") {
				watched.Store(true)
			}
		}
		server.ServeHTTP(w, r)
	})
	options := f.shardOptions(keepNothing...)
	options.Kubeconfig = proxy.Kubeconfig
	env.RunController(t, options)
	r := f.remote("app", oneFile)
	o := f.create("app", r.URL, "").ready()
	testenv.Eventually(t, func() error { return testenv.Want(watched.Load(), "a watch for the CRD") })
	before, first := asked.Load(), o.current()
	o.advance(r)
	o.advance(r)
	awaitStatus(t, first.URL, http.StatusNotFound)
	wantEqual(t, "requests for Applications", asked.Load(), before)
}
