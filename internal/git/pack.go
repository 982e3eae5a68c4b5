package git

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

var errBadDelta = errors.New("the pack holds a malformed delta")

// packEntry is an object, or a delta that will yield one.
type packEntry struct {
	// position is the entry's offset in the pack, by which deltas may name it.
	position int64
	hash     plumbing.Hash
	storedObject
}

// unpacker turns one pack into objects. A delta may precede its base, so
// deltas are put aside until the pack has ended.
type unpacker struct {
	store *store
	// complete are the objects whose deltas have yet to be applied.
	complete         []packEntry
	deltasByPosition map[int64][]packEntry
	deltasByHash     map[plumbing.Hash][]packEntry

	instructions *bufio.Reader
	buffer       []byte
}

func (s *store) unpack(ctx context.Context, pack io.Reader) error {
	u := &unpacker{
		store:            s,
		deltasByPosition: map[int64][]packEntry{},
		deltasByHash:     map[plumbing.Hash][]packEntry{},
		instructions:     bufio.NewReader(nil),
		buffer:           make([]byte, 32<<10),
	}
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err == nil && len(s.objects)+int(count) > 2*s.limits.Files+spareObjects {
		return ErrTooManyFiles
	}
	s.received += int(count)
	for ; count > 0 && err == nil; count-- {
		err = u.readEntry(scanner)
	}
	if err == nil {
		_, err = scanner.Checksum()
	}
	if err != nil {
		return fmt.Errorf("receiving objects: %w", err)
	}
	for hash := range u.deltasByHash {
		// A thin pack builds on objects that came earlier.
		if base, stored := s.objects[hash]; stored {
			u.complete = append(u.complete, packEntry{position: -1, hash: hash, storedObject: base})
		}
	}
	return u.applyDeltas(ctx)
}

func (u *unpacker) readEntry(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	inflate := func(w io.Writer) error {
		_, _, err := scanner.NextObject(w)
		return err
	}
	if !header.Type.IsDelta() {
		return u.addObject(header.Offset, header.Type, header.Length, inflate)
	}
	delta := packEntry{position: header.Offset}
	delta.extent, err = u.store.append(header.Length, inflate)
	if header.Type == plumbing.OFSDeltaObject {
		u.deltasByPosition[header.OffsetReference] = append(u.deltasByPosition[header.OffsetReference], delta)
	} else {
		u.deltasByHash[header.Reference] = append(u.deltasByHash[header.Reference], delta)
	}
	return err
}

// addObject files content under the hash that it really has, so a server cannot pass off one object as another.
func (u *unpacker) addObject(position int64, kind plumbing.ObjectType, size int64, write func(io.Writer) error) error {
	hasher := plumbing.NewHasher(kind, size)
	e, err := u.store.append(size, func(w io.Writer) error { return write(io.MultiWriter(w, hasher)) })
	if err != nil {
		return err
	}
	entry := packEntry{position: position, hash: hasher.Sum(), storedObject: storedObject{extent: e, kind: kind}}
	// The first copy stays, so that truncating the store loses nothing older.
	if !u.store.has(entry.hash, kind) {
		u.store.objects[entry.hash] = entry.storedObject
	}
	u.complete = append(u.complete, entry)
	return nil
}

// applyDeltas works in rounds, each one step further along the chains of deltas.
func (u *unpacker) applyDeltas(ctx context.Context) error {
	for len(u.complete) > 0 {
		if err := u.store.writer.Flush(); err != nil {
			return err
		}
		bases := u.complete
		u.complete = nil
		for _, base := range bases {
			deltas := slices.Concat(u.deltasByPosition[base.position], u.deltasByHash[base.hash])
			delete(u.deltasByPosition, base.position)
			delete(u.deltasByHash, base.hash)
			for _, delta := range deltas {
				if err := u.applyDelta(ctx, base, delta); err != nil {
					return err
				}
			}
		}
	}
	if len(u.deltasByPosition)+len(u.deltasByHash) > 0 {
		return errors.New("the pack holds a delta without its base")
	}
	return nil
}

// applyDelta follows the format in gitformat-pack(5): two sizes, then
// instructions that either insert bytes or copy a range of the base.
func (u *unpacker) applyDelta(ctx context.Context, base, delta packEntry) error {
	u.instructions.Reset(u.store.open(delta.extent))
	baseSize, baseErr := binary.ReadUvarint(u.instructions)
	size, sizeErr := binary.ReadUvarint(u.instructions)
	if baseErr != nil || sizeErr != nil || baseSize > math.MaxInt64 || size > math.MaxInt64 || int64(baseSize) != base.size {
		return errBadDelta
	}
	source := u.store.open(base.extent)
	return u.addObject(delta.position, base.kind, int64(size), func(w io.Writer) error {
		for ctx.Err() == nil {
			piece, length, err := u.nextPiece(source)
			if piece == nil {
				return err
			}
			copied, err := io.CopyBuffer(w, piece, u.buffer)
			if err != nil {
				return err
			}
			if copied != length {
				return errBadDelta
			}
		}
		return ctx.Err()
	})
}

// nextPiece decodes one instruction. The piece is nil after the last one.
func (u *unpacker) nextPiece(base io.ReaderAt) (piece io.Reader, length int64, err error) {
	opcode, err := u.instructions.ReadByte()
	switch {
	case errors.Is(err, io.EOF):
		return nil, 0, nil
	case err != nil || opcode == 0:
		return nil, 0, errors.Join(errBadDelta, err)
	case opcode < 0x80:
		return io.LimitReader(u.instructions, int64(opcode)), int64(opcode), nil
	}
	// The low seven bits say which bytes follow: four of the offset, three of the length.
	var operands int64
	for i := range 7 {
		if opcode&(1<<i) != 0 {
			b, err := u.instructions.ReadByte()
			if err != nil {
				return nil, 0, errBadDelta
			}
			operands |= int64(b) << (8 * i)
		}
	}
	if length = operands >> 32; length == 0 {
		length = 0x10000
	}
	return io.NewSectionReader(base, operands&math.MaxUint32, length), length, nil
}
