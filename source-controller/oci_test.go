package main

import (
	"archive/tar"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/registry"
	"github.com/winchcd/winch/internal/registryserver"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers OCIRepository: spec.url, spec.suspend
func TestOCIArtifactIsServed(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	artifact := registryserver.Files(oneFile)
	artifact.Annotations = files{meta.OriginRevisionKey: "main@sha1:abc", "huge": strings.Repeat("x", 2<<20)}
	revision := f.push("app", "latest", artifact)
	o := f.follow("app", "").readyAt(revision).wantConditions("Ready", "ArtifactInStorage").wantFiles(oneFile)

	wantEqual(t, "path", o.Status.Artifact.Path, "ocirepository/"+f.namespace+"/app/"+strings.TrimPrefix(revision, "latest@")+".tar.gz")
	wantEqual(t, "message", o.condition("Ready").Message, "stored artifact for digest '"+revision+"'")
	wantEqual(t, "metadata", o.Status.Artifact.Metadata, files{meta.OriginRevisionKey: "main@sha1:abc"})
	wantEqual(t, "event", o.event("NewArtifact").Message,
		fmt.Sprintf("stored artifact with revision '%s' from '%s', origin revision 'main@sha1:abc'", revision, f.registry.URL("app")))
	wantEqual(t, "requests", f.registry.Requests("app"), []string{"HEAD manifests", "GET token", "HEAD manifests", "GET manifests", "GET blobs"})

	alias, before := o.Status.URL, f.registry.Total()
	revision = f.push("app", "latest", registryserver.Files(files{"b.yaml": "2"}))
	o.edit("suspend: true").request()
	testenv.Eventually(t, func() error {
		_, metrics := get(t, "http://"+shared.MetricsAddr+"/metrics")
		if want := fmt.Sprintf(`winch_object_suspended{kind="OCIRepository",name="app",namespace=%q} 1`, f.namespace); !strings.Contains(string(metrics), want) {
			return fmt.Errorf("no metric %s", want)
		}
		return nil
	})
	wantEqual(t, "requests while suspended", f.registry.Total(), before)
	o.edit("suspend: false").readyAt(revision).wantFiles(files{"b.yaml": "2"})
	_, aliased := get(t, alias)
	_, current := get(t, o.Status.Artifact.URL)
	wantEqual(t, "content at status.url", aliased, current)
}

// Covers OCIRepository: spec.interval
func TestOCIIdlePollIsOneHEAD(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	f.push("app", "latest", registryserver.Files(oneFile))
	f.pullSecrets("puller", "pull")
	o := f.follow("app", "interval: 1s, secretRef: null, serviceAccountName: puller").ready()
	o.event("NewArtifact")

	requests, before := env.Requests(t, controllerUser), len(f.registry.Requests("app"))
	testenv.Eventually(t, func() error {
		if made := f.registry.Requests("app")[before:]; len(made) < 2 {
			return fmt.Errorf("only %v", made)
		}
		return nil
	})
	wantEqual(t, "requests", slices.Compact(f.registry.Requests("app")[before:]), []string{"HEAD manifests"})
	wantEqual(t, "pings", len(f.registry.Requests("")), 0)
	if made := slices.DeleteFunc(requests(), func(e controlplane.AuditEntry) bool { return e.Namespace != f.namespace }); len(made) > 0 {
		t.Errorf("idle polls made the requests %v", made)
	}
	o.readyAt(f.push("app", "latest", registryserver.Files(files{"a.yaml": "2"})))
}

// Covers OCIRepository: spec.ref.tag, spec.ref.semver, spec.ref.semverFilter, spec.ref.digest
func TestOCIRefsAndTheirPrecedence(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	f.registry.Intercept("app", registryserver.PageTags(2))
	revisions := files{}
	for _, tag := range []string{"latest", "stable", "1.2.0", "v1.10.0", "1.11.0_b", "2.0.0-beta.1", "2.0.0-rc.1", "3"} {
		revisions[tag] = f.push("app", tag, registryserver.Files(files{"a.yaml": tag}))
	}
	o := f.follow("app", "")
	for _, step := range []struct{ ref, tag string }{
		{"semverFilter: beta", "latest"},
		{"tag: stable", "stable"},
		{"semver: '>=1.0.0-0'", "2.0.0-beta.1"},
		{"semverFilter: null", "2.0.0-rc.1"},
		{"semver: '*'", "v1.10.0"},
	} {
		o.edit("ref: {%s}", step.ref).readyAt(revisions[step.tag]).wantFiles(files{"a.yaml": step.tag})
	}
	o.edit("ref: {semver: 9.x}").fails("OCIArtifactPullFailed", "no tag matches the semver range '9.x'")

	digest := strings.TrimPrefix(revisions["1.2.0"], "1.2.0@")
	o.edit("ref: {digest: %q}", digest).readyAt(digest).wantFiles(files{"a.yaml": "1.2.0"})
	before := f.registry.Total()
	o.request().ready()
	wantEqual(t, "requests for a stored digest", f.registry.Total(), before)
}

// Covers OCIRepository: spec.layerSelector.mediaType, spec.layerSelector.operation, spec.ignore
func TestOCILayers(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	first := registryserver.Files(files{"a.yaml": "1", "b c/é.yaml": "2", "logo.png": "3"}).Layers[0]
	second := registryserver.Files(files{"second.yaml": "4", ".sourceignore": "\uFEFF*.md\r\n", "README.md": "5"}).Layers[0]
	second.MediaType = "application/x-second"
	text := registryserver.Layer{MediaType: "text/plain", Content: []byte("not a tarball")}
	f.push("app", "latest", registryserver.Artifact{Layers: []registryserver.Layer{first, second, text}})

	o := f.follow("app", "").ready().wantFiles(files{"a.yaml": "1", "b c/é.yaml": "2"})
	o.edit("ignore: /b c/").ready().wantFiles(files{"a.yaml": "1", "logo.png": "3"})
	wantEqual(t, "observed ignore", o.Status.ObservedIgnore, new("/b c/"))
	kept := files{"second.yaml": "4", ".sourceignore": "\uFEFF*.md\r\n"}
	o.edit("layerSelector: {mediaType: application/x-second}").ready().wantFiles(kept)
	o.edit("layerSelector: {mediaType: absent}").fails("OCIArtifactLayerOperationFailed", "no layer of media type 'absent', only application/")
	o.edit("layerSelector: {mediaType: text/plain}").fails("OCIArtifactLayerOperationFailed", "not a tar.gz").wantFiles(kept)
	wantEqual(t, "observed selector", o.Status.ObservedLayerSelector, &sourcev1.OCILayerSelector{MediaType: "application/x-second"})

	_, body := get(t, o.edit("layerSelector: {operation: copy}").ready().Status.Artifact.URL)
	wantEqual(t, "copied layer", body, text.Content)

	provenance := registryserver.Layer{MediaType: "application/vnd.cncf.helm.chart.provenance.v1.prov", Content: []byte("signature")}
	second.MediaType = registry.HelmChartType
	f.push("signed", "latest", registryserver.Artifact{ConfigType: "application/vnd.cncf.helm.config.v1+json", Layers: []registryserver.Layer{provenance, second}})
	f.follow("signed", "").ready().wantFiles(kept)
}

func TestOCIChartPushedByHelm(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	dir := t.TempDir()
	chart, config := filepath.Join(dir, "app"), filepath.Join(dir, "config.json")
	check(t, os.CopyFS(chart, fstest.MapFS{"Chart.yaml": {Data: []byte("{apiVersion: v2, name: app, version: 1.2.3+build.4}")}}))
	check(t, os.WriteFile(config, f.registry.DockerConfig(), 0o600))
	for _, args := range [][]string{
		{"package", chart},
		{"push", "app-1.2.3+build.4.tgz", f.registry.URL("charts"), "--ca-file", f.registry.CAFile, "--registry-config", config},
	} {
		helm := exec.CommandContext(t.Context(), testenv.Tool(t, "helm"), args...)
		helm.Dir, helm.Env = dir, []string{"HOME=" + dir}
		if out, err := helm.CombinedOutput(); err != nil {
			t.Fatalf("helm %v: %v\n%s", args, err, out)
		}
	}
	packaged, err := os.ReadFile(filepath.Join(dir, "app-1.2.3+build.4.tgz"))
	check(t, err)

	o := f.follow("app", fmt.Sprintf("url: %q, ref: {semver: 1.x}, layerSelector: {mediaType: %q, operation: copy}",
		f.registry.URL("charts/app"), registry.HelmChartType)).ready()
	tag, _, _ := strings.Cut(o.Status.Artifact.Revision, "@")
	wantEqual(t, "tag", tag, "1.2.3_build.4")
	_, body := get(t, o.Status.Artifact.URL)
	wantEqual(t, "chart", body, packaged)
}

func TestOCIIndex(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	var index v1.ImageIndex = empty.Index
	add := func(content files) string {
		image, err := registryserver.Files(content).Image()
		check(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image})
		digest, err := f.registry.PushManifest(t.Context(), "app", "latest", index)
		check(t, err)
		return "latest@" + digest
	}
	revision := add(oneFile)
	o := f.follow("app", "").readyAt(revision).wantFiles(oneFile)
	add(files{"b.yaml": "2"})
	o.request().fails("OCIArtifactPullFailed", "is an index of 2 manifests").wantFiles(oneFile)
}

func TestOCILinksInALayer(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	f.push("app", "latest", artifactOfEntries(t,
		tar.Header{Name: "./", Typeflag: tar.TypeDir},
		tar.Header{Name: "./file", Size: 1},
		tar.Header{Name: "/absolute", Size: 2},
		tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "./file"},
		tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "../elsewhere"},
		tar.Header{Name: "soft/through", Size: 1},
		tar.Header{Name: "pipe", Typeflag: tar.TypeFifo},
	))
	f.follow("app", "").ready().wantFiles(files{"file": "\x00", "absolute": "\x00\x00", "hard": "\x00", "soft/through": "\x00"})
}

func TestOCIPastRevisionIsRecalledByDigest(t *testing.T) {
	f := setUpOCI(t, hostedRegistry)
	controller := f.ownController()
	f.push("app", "latest", registryserver.Files(oneFile))
	o := f.follow("app", "").ready()
	first := o.current()
	f.applier().names(first)
	revision := f.push("app", "latest", registryserver.Files(files{"a.yaml": "2"}))
	o.request().readyAt(revision)

	restartWithoutDisk(t, controller)
	o.request().readyAt(revision)
	awaitStatus(t, byDigest(first), http.StatusOK)
	wantServed(t, first, o.current())
}
