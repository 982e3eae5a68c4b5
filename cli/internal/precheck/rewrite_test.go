package precheck

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/winchcd/winch/internal/render/sopstest"
)

// versions marks each version to rewrite as <old|new>.
const versions = `# helm.toolkit.fluxcd.io/v2beta1 in a comment stays, café
apiVersion:   "helm.toolkit.fluxcd.io/<v2beta1|v2>"   # v2beta1
kind: HelmRelease
metadata: {name: v2beta1}
spec:
  chart: {spec: {chart: é-v1beta2, sourceRef: {name: v1beta2, apiVersion: source.toolkit.fluxcd.io/<v1beta2|v1>, kind: HelmRepository}}}
  values:
    text: "apiVersion: helm.toolkit.fluxcd.io/v2beta1"
    other: {apiVersion: example.com/v2beta1, kind: HelmRelease, version: v2beta1}
---
---
apiVersion: kustomize.toolkit.fluxcd.io/<v1beta2|v1>
kind: Kustomization
metadata: {name: a}
spec:
  healthChecks:
  - apiVersion: 'helm.toolkit.fluxcd.io/<v2beta2|v2>'
    kind: HelmRelease
  patches:
  - target: {kind: HelmRelease, version: <v2beta1|v2>}
    patch: | # v2beta1
      # v2beta1
      apiVersion: helm.toolkit.fluxcd.io/<v2beta1|v2>
      kind: HelmRelease
      metadata: {name: v2beta1}
  - target: {group: helm.toolkit.fluxcd.io, version: <v2beta1|v2>}
    patch: "kind: HelmRelease\nmetadata: {name: v2beta1}\napiVersion: helm.toolkit.fluxcd.io/<v2beta1|v2>"
  - target: {kind: Bucket, version: v1beta1}
---
{apiVersion: notification.toolkit.fluxcd.io/<v1beta2|v1beta3>, kind: Alert}
---
{apiVersion: notification.toolkit.fluxcd.io/<v1beta2|v1>, kind: Receiver, spec: {resources: [{apiVersion: image.toolkit.fluxcd.io/<v1beta2|v1>, kind: ImageRepository}]}}`

var versionMark = regexp.MustCompile(`<(\w+)\|(\w+)>`)

func readFile(t *testing.T, dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

func TestRewriteChangesOnlyTheVersions(t *testing.T) {
	in := func(e encoding.Encoding) func(string) string {
		return func(text string) string {
			encoded, err := e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			must(t, err)
			return encoded
		}
	}
	var first *Report
	for name, save := range map[string]func(string) string{
		"LF": strings.Clone, "CR": strings.NewReplacer("\n", "\r").Replace, "CRLF": in(unicode.UTF8), "BOM": in(unicode.UTF8BOM),
		"UTF-16LE": in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)), "UTF-16BE": in(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32": in(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
	} {
		before, after := save(versionMark.ReplaceAllString(versions, "$1")), save(versionMark.ReplaceAllString(versions, "$2"))
		dir := writeFiles(t, files{"a.yaml": before})
		must(t, os.Chmod(filepath.Join(dir, "a.yaml"), 0o754))
		report := checkFolder(t, dir, false)
		if first == nil {
			first = report
		}
		if diff := cmp.Diff(first, report, cmp.AllowUnexported(Report{})); diff != "" || !report.Blocked() || readFile(t, dir, "a.yaml") != before {
			t.Errorf("%s: without --rewrite: %s", name, diff)
		}
		if report = checkFolder(t, dir, true); report.Blocked() || len(report.Findings) != len(versionMark.FindAllString(versions, -1)) {
			t.Errorf("%s: got %v", name, report.Findings)
		}
		if diff := cmp.Diff(after, readFile(t, dir, "a.yaml")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		written, err := os.Stat(filepath.Join(dir, "a.yaml"))
		must(t, err)
		wantFindings(t, checkFolder(t, dir, true))
		again, err := os.Stat(filepath.Join(dir, "a.yaml"))
		must(t, err)
		if entries, _ := os.ReadDir(dir); written.Mode() != 0o754 || !os.SameFile(written, again) || len(entries) != 1 {
			t.Errorf("%s: the mode is %s, or a second run wrote, or a file is left: %v", name, written.Mode(), entries)
		}
	}
}

func oldRelease(name, spec string) string {
	return strings.Replace(manifest("HelmRelease", name, spec), "/v2", "/v2beta1", 1)
}

func TestRewriteLeavesWhatWouldChangeMeaning(t *testing.T) {
	const target = "patches:\n- target: {group: helm.toolkit.fluxcd.io, kind: HelmRelease, version: v2beta1}\n"
	dropped := oldRelease("a", "chart: {spec: {valuesFile: a.yaml}}")
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"a dropped field, and the object's patch": {files{"a.yaml": dropped, "patch.yaml": oldRelease("a", "suspend: true")}, []string{
			"unsupported a.yaml:2: …leaves it, because v2 has no spec.chart.spec.valuesFile", "unsupported a.yaml:5: …first entry of spec.chart.spec.valuesFiles",
			"unsupported patch.yaml:2: …together with a.yaml:2"}},
		"what shares a target with it": {files{"a.yaml": dropped, "b.yaml": oldRelease("b", ""), "kustomization.yaml": target}, []string{
			"unsupported a.yaml:2", "unsupported a.yaml:5", "deprecated kustomization.yaml:2: …together with a.yaml:2", "unsupported b.yaml:2: …together with kustomization.yaml:2"}},
		"a target that would match more": {files{"a.yaml": manifest("HelmRelease", "a", ""), "kustomization.yaml": target}, []string{"deprecated …would start to match HelmRelease/a"}},
		"a target of a remote base":      {files{"kustomization.yaml": target}, []string{"deprecated …are not here"}},
		"a pattern": {files{"a.yaml": oldRelease("a", ""), "kustomization.yaml": strings.Replace(target, "v2beta1", `"v2beta.*"`, 1)}, []string{
			"deprecated kustomization.yaml:2: …not an earlier version", "unsupported a.yaml:2: …together with"}},
		"a later version": {files{"a.yaml": "{apiVersion: helm.toolkit.fluxcd.io/v3, kind: HelmRelease}"}, []string{"unsupported …not an earlier version"}},
		"an anchor":       {files{"a.yaml": "{apiVersion: &v helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, spec: {values: {a: *v}}}"}, []string{"unsupported …anchor"}},
		"an escape":       {files{"a.yaml": `{apiVersion: "helm.toolkit.fluxcd.io/v2\x62eta1", kind: HelmRelease} # v2beta1`}, []string{"unsupported …not certain"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := writeFiles(t, c.files)
			wantFindings(t, checkFolder(t, dir, true), c.want...)
			for name, want := range c.files {
				if got := readFile(t, dir, name); got != want {
					t.Errorf("%s is now:\n%s", name, got)
				}
			}
		})
	}
}

func TestRewriteSparesSealedFilesAndLinks(t *testing.T) {
	key := sopstest.NewAgeKey(t)
	encrypt := func(name string, flags ...string) string {
		return key.Encrypt(t, "a.yaml", oldRelease(name, "values: {a: HUSH}"), append(flags, "--encrypted-regex", "^values$")...)
	}
	sealed, linked := encrypt("a"), oldRelease("c", "")
	dir := writeFiles(t, files{"sealed.yaml": sealed, "open.yaml": encrypt("b", "--mac-only-encrypted")})
	outside := writeFiles(t, files{"a.yaml": linked})
	must(t, os.Symlink(outside, filepath.Join(dir, "folder")))
	must(t, os.Symlink(filepath.Join(outside, "a.yaml"), filepath.Join(dir, "link.yaml")))

	wantFindings(t, checkFolder(t, dir, true), "unsupported sealed.yaml:1: …`sops edit`", "rewritten open.yaml:1: …v2beta1 is now v2")
	if readFile(t, dir, "sealed.yaml") != sealed || readFile(t, dir, "link.yaml") != linked || readFile(t, outside, "a.yaml") != linked {
		t.Error("a sealed or linked file was changed")
	}
	if got := key.Decrypt(t, "a.yaml", readFile(t, dir, "open.yaml")); !strings.Contains(got, "fluxcd.io/v2\n") || !strings.Contains(got, "HUSH") {
		t.Errorf("sops reads:\n%s", got)
	}
}

func TestNoFileIsRewrittenIfOneHasChanged(t *testing.T) {
	dir := writeFiles(t, files{"a.yaml": "old", "b.yaml": "edited"})
	err := replaceFiles([]replacement{{filepath.Join(dir, "a.yaml"), []byte("old"), []byte("new")}, {filepath.Join(dir, "b.yaml"), []byte("old"), []byte("new")}})
	if entries, _ := os.ReadDir(dir); err == nil || readFile(t, dir, "a.yaml") != "old" || readFile(t, dir, "b.yaml") != "edited" || len(entries) != 2 {
		t.Errorf("got %v, and %v", err, entries)
	}
}
