package artifact

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"path"
	"strings"
	"testing"
)

// filesBelow reads a folder through the listings, as a render does.
func filesBelow(t *testing.T, a *Artifact, folder string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, child := range a.List(folder) {
		if child.Name == "" || child.Name == "." || child.Name == ".." || strings.Contains(child.Name, "/") {
			t.Fatalf("%q lists %q", folder, child.Name)
		}
		name := path.Join(folder, child.Name)
		if child.Kind == Folder {
			maps.Copy(found, filesBelow(t, a, name))
			continue
		}
		content, err := a.ReadFile(name)
		must(t, err)
		found[name] = string(content)
	}
	return found
}

// Each line of a listing is a file as NAME=CONTENT, or a folder.
func FuzzAnArtifactHasExactlyItsTarballsFiles(f *testing.F) {
	opts := Options{Dir: f.TempDir(), MaxSize: 64, MaxFiles: 4}
	for _, listing := range []string{
		"a\na/b=one\nc/d/e=two", "./a//b=x\n./", "a=1\n./a=2", "a=1\na/b=2", "a/b=1\na=2", ".=x", "../a=x", "/a=x", "é\xff=",
		"a=\nb=\nc=\nd=\ne=", "a/b/c/d/e/f=x", "a=" + strings.Repeat("x", 64) + "\nb=x",
	} {
		f.Add(listing)
	}
	f.Fuzz(func(t *testing.T, listing string) {
		var entries []entry
		want, size := map[string]string{}, 0
		for line := range strings.SplitSeq(listing, "\n") {
			name, content, isFile := strings.Cut(line, "=")
			kind := byte(tar.TypeDir)
			if isFile {
				kind, want[path.Clean(name)], size = tar.TypeReg, content, size+len(content)
			}
			if tar.NewWriter(io.Discard).WriteHeader(&tar.Header{Name: name, Typeflag: kind}) != nil {
				t.Skip("no tarball can hold this name")
			}
			entries = append(entries, entry{name, content, kind})
		}
		unpacked, err := unpack(bytes.NewReader(tarball(t, entries...)), opts)
		if err != nil {
			return
		}
		defer unpacked.content.Discard()
		if got := filesBelow(t, &Artifact{tree: unpacked}, "."); !maps.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if folders := len(unpacked.nodes) - len(want) - 1; int64(size) > opts.MaxSize || max(len(want), folders) > opts.MaxFiles {
			t.Errorf("took %d bytes, %d files and %d folders", size, len(want), folders)
		}
	})
}
