package tarball

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

// packListing makes an entry of each line, which is a type flag, a name, "=" and the content or the link's target.
// Mutations would otherwise end at the checksums of tar and gzip. tail follows the entries as it is.
func packListing(t *testing.T, listing string, tail []byte) io.Reader {
	t.Helper()
	var plain, packed bytes.Buffer
	for line := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == '\n' }) {
		name, content, _ := strings.Cut(line[1:], "=")
		header := &tar.Header{Typeflag: line[0], Name: name, Linkname: content}
		if header.Typeflag == tar.TypeReg {
			header.Size, header.Linkname = int64(len(content)), ""
		}
		if archive := tar.NewWriter(&plain); archive.WriteHeader(header) == nil {
			_, _ = io.WriteString(archive, content[:header.Size]) // A buffer takes everything.
			_ = archive.Flush()
		}
	}
	compressor := gzip.NewWriter(&packed)
	_, err := compressor.Write(append(plain.Bytes(), tail...))
	if err = errors.Join(err, compressor.Close()); err != nil {
		t.Fatal(err)
	}
	return &packed
}

func isInsideRoot(name string) bool {
	return name == path.Clean(name) && !path.IsAbs(name) && !slices.Contains(strings.Split(name, "/"), "..")
}

func FuzzReadStaysInsideTheRootAndTheLimits(f *testing.F) {
	limits := Limits{Size: 64, Entries: 4}
	for _, listing := range []string{
		"5a/\n0a/b=text\n1a/c=a/b", "0./a//b/../c=x", "0/etc/a=x", "0a/../../b=x", "1a=../b", "2a=/etc\n0a/b=x", "6pipe",
		"0" + strings.Repeat("long/", 60) + "é=x", "0a=" + strings.Repeat("x", 40) + "\n0b=" + strings.Repeat("x", 25), "5a\n5b\n5c\n5d\n5e",
	} {
		f.Add(listing, []byte{})
	}
	f.Add("0a=x", make([]byte, 1024))
	f.Fuzz(func(t *testing.T, listing string, tail []byte) {
		var seen Limits
		// What is visited before an error counts too, since callers have acted on it.
		_ = Read(packListing(t, listing, tail), limits, func(entry Entry, content io.Reader) error {
			if !isInsideRoot(entry.Name) || entry.SameAs != "" && !isInsideRoot(entry.SameAs) {
				t.Errorf("%+v leaves the root", entry)
			}
			if entry.Mode&^(fs.ModeDir|fs.ModePerm) != 0 {
				t.Errorf("%q has the mode %s", entry.Name, entry.Mode)
			}
			size, err := io.Copy(io.Discard, content)
			if err == nil && size != entry.Size {
				t.Errorf("%+v holds %d bytes", entry, size)
			}
			seen.Size, seen.Entries = seen.Size+size, seen.Entries+1
			return err
		})
		if seen.Size > limits.Size || seen.Entries > limits.Entries {
			t.Errorf("visited %+v, within limits of %+v", seen, limits)
		}
	})
}

func FuzzWhatIsWrittenIsReadBack(f *testing.F) {
	f.Add("a/b.yaml", []byte("text\r\n"), false)
	f.Add("été 24/\n\xff", []byte{0}, true)
	f.Add(strings.Repeat("long/", 60)+"a", []byte{}, false)
	f.Fuzz(func(t *testing.T, written string, content []byte, executable bool) {
		name, err := CleanPath(written)
		if err != nil || strings.Contains(name, "\x00") {
			t.Skip()
		}
		want := Entry{Name: name, Mode: 0o600, Size: int64(len(content))}
		if executable {
			want.Mode = 0o700
		}
		var packed, read bytes.Buffer
		w := NewWriter(&packed)
		if err := errors.Join(w.AddFile(name, want.Mode, want.Size, bytes.NewReader(content)), w.Close()); err != nil {
			t.Fatal(err)
		}
		var got Entry
		err = Read(&packed, Limits{Size: want.Size, Entries: 1}, func(entry Entry, content io.Reader) error {
			got = entry
			_, err := read.ReadFrom(content)
			return err
		})
		if err != nil || got != want || !bytes.Equal(read.Bytes(), content) {
			t.Errorf("got %+v with %q and the error %v, want %+v", got, read.Bytes(), err, want)
		}
	})
}
