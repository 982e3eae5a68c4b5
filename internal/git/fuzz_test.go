package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"errors"
	"io"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const deltaRoom = 1 << 20

// packOfDelta has a delta, and then the blob that it applies to.
func packOfDelta(t *testing.T, base, delta []byte) io.Reader {
	t.Helper()
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x02")
	add := func(kind plumbing.ObjectType, reference, content []byte) {
		next := byte(kind)<<4 | byte(len(content)&0x0f)
		for rest := len(content) >> 4; rest > 0; rest >>= 7 {
			pack.WriteByte(next | 0x80)
			next = byte(rest & 0x7f)
		}
		pack.WriteByte(next)
		pack.Write(reference)
		compressor := zlib.NewWriter(pack)
		_, err := compressor.Write(content)
		if err = errors.Join(err, compressor.Close()); err != nil {
			t.Fatal(err)
		}
	}
	hash := plumbing.ComputeHash(plumbing.BlobObject, base)
	add(plumbing.REFDeltaObject, hash[:], delta)
	add(plumbing.BlobObject, nil, base)
	sum := sha1.Sum(pack.Bytes())
	pack.Write(sum[:])
	return pack
}

// patched returns what the delta makes of base, as it was stored.
func patched(t *testing.T, base, delta []byte) ([]byte, error) {
	t.Helper()
	s, err := newStore(Limits{Size: deltaRoom, Files: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	if err = s.unpack(t.Context(), packOfDelta(t, base, delta)); s.size > deltaRoom {
		t.Fatalf("stored %d bytes", s.size)
	}
	if err != nil {
		return nil, err
	}
	result := base
	for hash, stored := range s.objects {
		content, err := io.ReadAll(s.open(stored.extent))
		if err != nil || plumbing.ComputeHash(stored.kind, content) != hash {
			t.Fatalf("%s holds %q, %v", hash, content, err)
		}
		if !bytes.Equal(content, base) {
			result = content
		}
	}
	return result, nil
}

func FuzzADeltaGivesItsTarget(f *testing.F) {
	lines := bytes.Repeat([]byte("a line that is long enough to be copied\n"), 20)
	f.Add(lines, append([]byte("first\n"), lines...))
	f.Add(lines, lines)
	f.Add([]byte("short"), lines)
	f.Fuzz(func(t *testing.T, base, target []byte) {
		if len(base)+len(target) > deltaRoom/4 {
			t.Skip("it may not fit")
		}
		if got, err := patched(t, base, packfile.DiffDelta(base, target)); err != nil || !bytes.Equal(got, target) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func FuzzAnyDeltaReadsAsInGoGit(f *testing.F) {
	for _, delta := range []string{
		"\x04\x05\x91\x01\x03\x02xy", "\x04\x05\x91\x02\x05", "\x04\x01\x02xy", "\x04\x02\x00", "\x05\x01\x01x", "\x04\xff\xff\xff\xff\x7f\x80", "",
	} {
		f.Add([]byte("base"), []byte(delta))
	}
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		got, err := patched(t, base, delta)
		// go-git has no bound on what it allocates, and refuses some empty objects that Git takes.
		if err != nil || len(base) == 0 || len(got) == 0 {
			return
		}
		if want, err := packfile.PatchDelta(base, delta); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q, %v", got, want, err)
		}
	})
}
