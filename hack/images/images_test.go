package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

var (
	machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	signIn   = remote.WithAuth(&authn.Basic{Username: "builder", Password: "letmein"})
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// newRepository holds one controller that is quick to compile for any architecture.
func newRepository(t *testing.T) string {
	t.Setenv("GOWORK", "off")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	root := t.TempDir()
	write(t, root+"/tiny-controller/go.mod", "module tiny\n\ngo 1.26\n")
	write(t, root+"/tiny-controller/main.go", "package main\n\nfunc main() {}\n")
	return root
}

// startRegistry serves a registry that needs a password, and saves it as `docker login` does.
func startRegistry(t *testing.T) string {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "builder" || password != "letmein" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	write(t, os.Getenv("DOCKER_CONFIG")+"/config.json", fmt.Sprintf(`{"auths":{%q:{"username":"builder","password":"letmein"}}}`, host))
	return host
}

func build(t *testing.T, root string, args ...string) {
	t.Helper()
	if err := run(t.Context(), args, root, io.Discard); err != nil {
		t.Fatal(err)
	}
}

func filesOf(image v1.Image) map[string][]byte {
	files := map[string][]byte{}
	flat := mutate.Extract(image)
	defer flat.Close()
	for reader := tar.NewReader(flat); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = must(io.ReadAll(reader))
	}
}

func checkImage(t *testing.T, image v1.Image, arch string) {
	t.Helper()
	if err := validate.Image(image); err != nil {
		t.Error(err)
	}
	file := must(image.ConfigFile())
	got := []any{file.OS, file.Architecture, file.Config.User, file.Config.Entrypoint, len(file.Config.Cmd)}
	want := []any{"linux", arch, "65534:65534", []string{"/usr/local/bin/tiny-controller"}, 0}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	binary := must(elf.NewFile(bytes.NewReader(filesOf(image)["usr/local/bin/tiny-controller"])))
	if binary.Machine != machines[arch] {
		t.Errorf("the %s image holds a binary for %s", arch, binary.Machine)
	}
}

func TestTarballsAreCompleteAndReproducible(t *testing.T) {
	root, first, second := newRepository(t), t.TempDir(), t.TempDir()
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	bundle := write(t, root+"/my certificates.pem", "\ufeff"+certificate)
	for _, out := range []string{first, second} {
		build(t, root, "--registry=winch.invalid/team/", "--tag=v1", "--arch=amd64,arm64", "--base=", "--ca-bundle", bundle, "--out", out)
	}
	tag := must(name.NewTag("winch.invalid/team/tiny-controller:v1"))
	for arch := range machines {
		file := "/tiny-controller-" + arch + ".tar"
		image := must(tarball.ImageFromPath(first+file, &tag))
		checkImage(t, image, arch)
		if got := string(filesOf(image)["etc/ssl/certs/ca-certificates.crt"]); got != certificate {
			t.Errorf("CA certificates = %q", got)
		}
		if created := must(image.ConfigFile()).Created; created.Unix() != 0 {
			t.Errorf("the image is dated %s", created)
		}
		if !bytes.Equal(must(os.ReadFile(first+file)), must(os.ReadFile(second+file))) {
			t.Errorf("two builds of %s differ", file)
		}
	}
}

func TestTheDashboardHasAnImageAndTheCLINone(t *testing.T) {
	root := newRepository(t)
	write(t, root+"/dashboard/main.go", "")
	write(t, root+"/cli/main.go", "")
	if got := fmt.Sprint(must(imageTags(root, options{registry: "winch.invalid", tag: "v1"}))); got != "[winch.invalid/dashboard:v1 winch.invalid/tiny-controller:v1]" {
		t.Errorf("the images are %s", got)
	}
}

func TestSeveralArchitecturesArePushedAsAnIndex(t *testing.T) {
	root := newRepository(t)
	host := startRegistry(t)
	build(t, root, "--registry", host+"/team", "--tag=v1", "--also-tag=latest", "--arch=arm64,amd64", "--push")

	tag := must(name.NewTag(host + "/team/tiny-controller:v1"))
	if err := validate.Index(must(remote.Index(tag, signIn))); err != nil {
		t.Error(err)
	}
	if must(remote.Head(tag, signIn)).Digest != must(remote.Head(tag.Tag("latest"), signIn)).Digest {
		t.Error("the two tags name different images")
	}
	for arch := range machines {
		checkImage(t, must(remote.Image(tag, signIn, remote.WithPlatform(linux(arch)))), arch)
	}
}

func TestABaseKeepsItsFilesButNotItsUserOrCommand(t *testing.T) {
	root := newRepository(t)
	host := startRegistry(t)
	base := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "root", Cmd: []string{"sh"}, Env: []string{"HOME=/root", "PATH=/usr/bin"}},
	}))
	base = must(addLayer(base, []entry{{"usr/bin/git", 0o755, []byte("git")}}))
	if err := remote.Write(must(name.NewTag(host+"/base:1")), base, signIn); err != nil {
		t.Fatal(err)
	}
	args := []string{"--registry", host, "--tag=v1", "--base", host + "/base:1", "--push"}
	build(t, root, args...)

	pushed := must(remote.Get(must(name.NewTag(host+"/tiny-controller:v1")), signIn))
	if !pushed.MediaType.IsImage() {
		t.Errorf("one architecture was pushed as %s", pushed.MediaType)
	}
	image := must(pushed.Image())
	checkImage(t, image, "amd64")
	if string(filesOf(image)["usr/bin/git"]) != "git" {
		t.Error("the base's files are gone")
	}
	if diff := cmp.Diff([]string{"PATH=/usr/bin", "HOME=/tmp"}, must(image.ConfigFile()).Config.Env); diff != "" {
		t.Error(diff)
	}
	if layer := must(image.Manifest()).Layers[1]; layer.MediaType != types.DockerLayer {
		t.Errorf("a Docker manifest holds a layer of type %s", layer.MediaType)
	}

	wantError(t, root, append(args, "--arch=arm64"), "it is for linux/amd64, not linux/arm64")
	write(t, os.Getenv("DOCKER_CONFIG")+"/config.json", "{}")
	wantError(t, root, []string{"--registry", host, "--push"}, "401")
}

func wantError(t *testing.T, root string, args []string, want string) {
	t.Helper()
	if err := run(t.Context(), args, root, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want an error with %q", args, err, want)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	root := newRepository(t)
	good := func(more ...string) []string {
		return append([]string{"--registry=winch.invalid", "--out", t.TempDir()}, more...)
	}
	wantError(t, root, []string{"--push"}, "--registry is needed")
	wantError(t, root, good("--registry=https://winch.invalid"), "no scheme")
	wantError(t, root, good("--registry=hostless"), "HOST/PATH:TAG")
	wantError(t, root, good("--tag=v1+build"), `--tag "v1+build"`)
	wantError(t, root, good("--arch=x86"), `--arch "x86"`)
	wantError(t, root, good("--ca-bundle", write(t, root+"/empty.pem", "")), "holds no PEM certificate")
	wantError(t, root, good("--ca-bundle", write(t, root+"/key.pem", "-----BEGIN EC PRIVATE KEY-----")), "holds a private key")
	wantError(t, t.TempDir(), good(), "root of the repository")
	write(t, root+"/tiny-controller/main.go", "package main\n\nfunc main() { missing() }\n")
	wantError(t, root, good(), "undefined: missing")
}
