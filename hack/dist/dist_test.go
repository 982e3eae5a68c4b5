package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/pe"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// tinyCLI stands in for winch, which takes minutes to compile for each platform.
// hack/test-packages.sh packs and runs the real one.
const tinyCLI = `package main

import "os"

var version string

func main() {
	os.Stdout.WriteString(version)
	for _, arg := range os.Args[1:] {
		if arg == "--registry=bad" {
			os.Stderr.WriteString("no such registry")
			os.Exit(1)
		}
		os.Stdout.WriteString(" " + arg)
	}
}
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCheckout(t *testing.T) string {
	t.Setenv("GOWORK", "off")
	root, tree := filepath.Join(t.TempDir(), "a checkout"), fstest.MapFS{}
	for name, content := range map[string]string{
		"go.mod": "module tiny\n\ngo 1.26\n", "cli/main.go": tinyCLI, "LICENSE": "terms",
		"manifests/profiles/default/kustomization.yaml": "", "monitoring/alerts.yaml": "groups: []", "monitoring/.DS_Store": "",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	check(t, os.CopyFS(root, tree))
	check(t, os.CopyFS(filepath.Join(root, "hack"), os.DirFS("..")))
	// This checkout has no pages to build. hack/test-packages.sh installs the real ones.
	check(t, os.WriteFile(filepath.Join(root, "hack", "ui.sh"), []byte("#!/bin/sh\n"), 0o600))
	return root
}

func readDist(t *testing.T, root string) map[string]string {
	t.Helper()
	members, err := readMembers(filepath.Join(root, "dist"), "*")
	check(t, err)
	files := map[string]string{}
	for _, m := range members {
		files[m.name] = string(m.content)
	}
	return files
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "EMAIL=a@example.com", "GIT_AUTHOR_NAME=A", "GIT_COMMITTER_NAME=A")
	out, err := output(cmd)
	check(t, err)
	return strings.TrimSpace(string(out))
}

func TestAReleaseIsCompleteAndReproducible(t *testing.T) {
	root, native := newCheckout(t), "winch_v1.2.3_"+strings.ReplaceAll(host, "/", "_")+".tar.gz"
	args := []string{"--version=v1.2.3", "--platforms=windows/amd64, " + host}
	check(t, run(t.Context(), args, root, io.Discard))
	first := readDist(t, root)

	sums := first["winch_v1.2.3_checksums.txt"]
	for _, name := range []string{native, "winch_v1.2.3_windows_amd64.zip", "winch_v1.2.3_install-default.yaml", "winch_v1.2.3_monitoring.tar.gz"} {
		if first[name] == "" || !strings.Contains(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(first[name])), name)) {
			t.Errorf("%s is missing, or its checksum is not in:\n%s", name, sums)
		}
	}
	got := shell(t, t.TempDir(), fmt.Sprintf(`cp '%s'/dist/* .; tar -xzf %s; ./winch; cat LICENSE; tar -tzf *monitoring.tar.gz; cat *.yaml`, root, native))
	if diff := cmp.Diff("v1.2.3termsmonitoring/alerts.yaml\nv1.2.3 install --export --registry=registry.invalid --profile=default", got); diff != "" {
		t.Error(diff)
	}
	windows, err := zip.OpenReader(filepath.Join(root, "dist", "winch_v1.2.3_windows_amd64.zip"))
	check(t, err)
	defer windows.Close()
	check(t, fstest.TestFS(windows, "LICENSE", "winch.exe"))
	program, err := fs.ReadFile(windows, "winch.exe")
	check(t, err)
	if binary, err := pe.NewFile(bytes.NewReader(program)); err != nil || binary.Machine != pe.IMAGE_FILE_MACHINE_AMD64 {
		t.Errorf("winch.exe is not for Windows on amd64: %v", err)
	}

	shell(t, root, "rm -r dist; touch -t 202001010000 LICENSE cli/main.go; chmod 600 monitoring/alerts.yaml")
	check(t, run(t.Context(), args, root, io.Discard))
	if diff := cmp.Diff(sums, readDist(t, root)["winch_v1.2.3_checksums.txt"]); diff != "" {
		t.Errorf("a second build differs:\n%s", diff)
	}
}

func TestARebuildReplacesOnlyItsOwnVersionAndOnlyOnSuccess(t *testing.T) {
	root := newCheckout(t)
	check(t, run(t.Context(), []string{"--version=v1", "--platforms=windows/amd64"}, root, io.Discard))
	check(t, run(t.Context(), []string{"--version=v1_2", "--platforms=windows/amd64"}, root, io.Discard))
	before := readDist(t, root)
	for arg, want := range map[string]string{
		"--registry=bad": "no such registry", "--platforms=linux": `"linux" is not one of linux/amd64`,
		"--version=": "VERSION", "--version=v1+2": "VERSION", "--version=../v1": "VERSION", "--version=-v1": "VERSION", "--version=v1 -X": "VERSION",
	} {
		if err := run(t.Context(), []string{"--version=v1", "--platforms=" + host, arg}, root, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error with %q, have %v", arg, want, err)
		}
	}
	if !cmp.Equal(before, readDist(t, root)) {
		t.Error("a failed run changed dist")
	}
	check(t, run(t.Context(), []string{"--version=v1", "--platforms=" + host}, root, io.Discard))
	if after := readDist(t, root); after["winch_v1_windows_amd64.zip"] != "" || after["winch_v1_2_windows_amd64.zip"] == "" {
		t.Errorf("dist holds:\n%s", shell(t, root, "ls dist"))
	}
}

func TestTheDefaultVersionFollowsGitAndIsAnImageTag(t *testing.T) {
	root := newCheckout(t)
	for _, step := range [][2]string{
		{"true", `dev`},
		{"git init -q; git add .; git commit -qm One; git tag unrelated", `v0\.0\.0-g[0-9a-f]{12}`},
		{"git tag v1.2.3+build/7", `v1\.2\.3_build_7`},
		{"git commit -q --allow-empty -m Two", `v1\.2\.3_build_7-1-g[0-9a-f]{12}`},
		{"git tag v2.0.0; echo more >>LICENSE", `v2\.0\.0-dirty`},
		{"mkdir copy; cp -R hack copy; cd copy", `dev`},
	} {
		if got := shell(t, root, step[0]+"; bash hack/version.sh"); !regexp.MustCompile("^" + step[1] + "$").MatchString(got) {
			t.Errorf("after %s: the version is %q, want %s", step[0], got, step[1])
		}
	}
}

func TestInstallGoesWhereItIsTold(t *testing.T) {
	root := newCheckout(t)
	const install = `export GOCACHE="$(go env GOCACHE)" HOME="$PWD/home" GOTELEMETRY=off VERSION=v1 PREFIX= BINDIR= DESTDIR=; %s bash hack/install.sh`
	for settings, folder := range map[string]string{
		"": "home/.local/bin", "PREFIX='~/my tools'": "home/my tools/bin", "PREFIX=unused BINDIR=out": "out", "DESTDIR=stage PREFIX=/usr": "stage/usr/bin",
	} {
		if got := shell(t, root, fmt.Sprintf(install+"; './%s/winch'", settings, folder)); got != "v1" {
			t.Errorf("%s: the installed program printed %q", settings, got)
		}
	}
	for settings, want := range map[string]string{"BINDIR=LICENSE/bin": "Choose another folder", "VERSION='v1 2'": "images' tag"} {
		if got := shell(t, root, fmt.Sprintf(install+" 2>&1 && exit 1; true", settings)); !strings.Contains(got, want) {
			t.Errorf("%s: want %q, have %q", settings, want, got)
		}
	}
}
