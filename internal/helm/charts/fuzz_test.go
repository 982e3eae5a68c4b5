package charts

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
)

func FuzzAPackageStaysInItsFolderAndSurvivesRepacking(f *testing.F) {
	for _, seed := range [][2]string{
		{"app/templates/a.yaml", "a: 1\r\n"}, {`app\templates\a.yaml`, "\uFEFFa"}, {"app/../a", ""}, {"/a", ""}, {"app/./a//b", "x"},
		{"app/values.yaml", "a: &a [1, 2]\nb: [*a, *a]\n"}, {"app/Chart.yaml", metadata("_other", "2.0.0+a", "")},
		{"app/charts/sub/Chart.yaml", metadata("sub", "1.0.0", "")}, {"app/charts/a.tgz", "not a package"},
	} {
		f.Add(seed[0], seed[1], false)
		f.Add(seed[0], seed[1], true)
	}
	f.Fuzz(func(t *testing.T, name, content string, inSubchart bool) {
		if tar.NewWriter(io.Discard).WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeReg}) != nil {
			t.Skip("no tarball can hold this name")
		}
		packed := tarball(t, tarEntry{name: name, content: content, kind: tar.TypeReg})
		if inSubchart {
			packed = tarball(t, tarEntry{name: "app/charts/sub.tgz", content: packed, kind: tar.TypeReg})
		}
		first, err := Unpack(strings.NewReader(packed), testLimits)
		if err != nil {
			return
		}
		var size int64
		for name, content := range first.files {
			if name != path.Clean(name) || path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
				t.Errorf("%q is outside the chart", name)
			}
			size += int64(len(content))
		}
		if size > testLimits.Size {
			t.Errorf("took %d bytes", size)
		}
		var repacked bytes.Buffer
		if err := first.Pack(&repacked); err != nil {
			t.Fatal(err)
		}
		// Names count against the limit, and packing may lengthen them.
		second, err := Unpack(&repacked, Limits{Size: 4 * testLimits.Size, FileSize: testLimits.Size})
		if err != nil {
			t.Fatalf("the chart's own package is refused: %v", err)
		}
		// Each reading drops a byte order mark, as Helm's does.
		same := func(a, b []byte) bool { return bytes.Equal(bytes.TrimLeft(a, "\uFEFF"), bytes.TrimLeft(b, "\uFEFF")) }
		if !maps.EqualFunc(first.files, second.files, same) {
			t.Errorf("%q became %q", first.files, second.files)
		}
	})
}
