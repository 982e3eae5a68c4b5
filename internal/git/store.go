package git

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/winchcd/winch/internal/scratch"
)

const (
	// maxParsedObject bounds what is read into memory: a commit, a tag, a tree or .gitmodules.
	maxParsedObject = 32 << 20
	// spareObjects is room for trees and history, beyond the limit on files.
	spareObjects = 100_000
)

// extent is a stretch of the store's file.
type extent struct {
	offset, size int64
}

type storedObject struct {
	extent
	kind plumbing.ObjectType
}

// store holds unpacked objects end to end in one file. Only their index is in
// memory, so an object of any size costs the same.
type store struct {
	limits  Limits
	file    *scratch.File
	writer  *bufio.Writer
	size    int64
	objects map[plumbing.Hash]storedObject
	// received counts the objects that the current fetch was sent.
	received int
}

func newStore(limits Limits) (*store, error) {
	file, err := scratch.New("")
	if err != nil {
		return nil, err
	}
	return &store{limits: limits, file: file, writer: bufio.NewWriterSize(file, 64<<10), objects: map[plumbing.Hash]storedObject{}}, nil
}

func (s *store) close() { s.file.Discard() }

// truncate forgets what was stored since the store had that size.
func (s *store) truncate(size int64) error {
	s.size = size
	maps.DeleteFunc(s.objects, func(_ plumbing.Hash, o storedObject) bool { return o.offset+o.size > size })
	_, err := s.file.Seek(size, io.SeekStart)
	return err
}

// append stores the size bytes that write produces. They can be read after a flush.
func (s *store) append(size int64, write func(io.Writer) error) (extent, error) {
	if size < 0 || size > s.limits.Size-s.size {
		return extent{}, ErrTooLarge
	}
	exact := &exactWriter{writer: s.writer, left: size}
	if err := write(exact); err != nil {
		return extent{}, err
	}
	if exact.left != 0 {
		return extent{}, errWrongSize
	}
	s.size += size
	return extent{offset: s.size - size, size: size}, nil
}

var errWrongSize = errors.New("an object is not of the size that it declares")

type exactWriter struct {
	writer io.Writer
	left   int64
}

func (w *exactWriter) Write(p []byte) (int, error) {
	if w.left -= int64(len(p)); w.left < 0 {
		return 0, errWrongSize
	}
	return w.writer.Write(p)
}

func (s *store) open(e extent) *io.SectionReader {
	return io.NewSectionReader(s.file, e.offset, e.size)
}

func (s *store) has(hash plumbing.Hash, kind plumbing.ObjectType) bool {
	return s.objects[hash].kind == kind
}

func (s *store) find(hash plumbing.Hash, kind plumbing.ObjectType) (extent, error) {
	object, found := s.objects[hash]
	if !found {
		return extent{}, fmt.Errorf("the server did not send the %s %s", kind, hash)
	}
	if object.kind != kind {
		return extent{}, fmt.Errorf("%s is a %s, not a %s", hash, object.kind, kind)
	}
	return object.extent, nil
}

func (s *store) read(hash plumbing.Hash, kind plumbing.ObjectType) ([]byte, error) {
	e, err := s.find(hash, kind)
	if err != nil {
		return nil, err
	}
	if e.size > maxParsedObject {
		return nil, fmt.Errorf("the %s %s is larger than %d MiB", kind, hash, maxParsedObject>>20)
	}
	data := make([]byte, e.size)
	_, err = io.ReadFull(s.open(e), data)
	return data, err
}
