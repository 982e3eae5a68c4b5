package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

const (
	flushPacket = "0000"
	// maxListing is room for about half a million refs.
	maxListing = 32 << 20
	// peeledSuffix marks the entry that gives an annotated tag's commit.
	peeledSuffix = "^{}"
)

// listing is what a server says before it is asked for anything.
type listing struct {
	refs         map[string]plumbing.Hash
	capabilities []string
}

func (l *listing) can(capability string) bool { return slices.Contains(l.capabilities, capability) }

// servesAnyCommit reports whether commits that no ref points at can be asked for.
func (l *listing) servesAnyCommit() bool { return l.can("allow-reachable-sha1-in-want") }

// list returns the remote's refs, asking at most once.
func (r *Remote) list(ctx context.Context) (*listing, error) {
	if r.listing != nil {
		return r.listing, nil
	}
	var err error
	r.listing, err = listOver(ctx, r.transport)
	return r.listing, err
}

func listOver(ctx context.Context, t transport) (*listing, error) {
	body, err := t.advertisement(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return readListing(body)
}

func readListing(body io.Reader) (*listing, error) {
	limited := &io.LimitedReader{R: body, N: maxListing}
	// Reading ahead is safe: the server waits for a request after its listing.
	lines := pktline.NewScanner(bufio.NewReader(limited))
	l := &listing{refs: map[string]plumbing.Hash{}}
	inPreamble := false
	for lines.Scan() {
		line := strings.TrimSuffix(string(lines.Bytes()), "\n")
		switch {
		case line == "" && !inPreamble:
			return l, nil
		case line == "" || strings.HasPrefix(line, "#"):
			inPreamble = line != ""
		case !strings.HasPrefix(line, "shallow "):
			inPreamble = false
			if err := l.add(line); err != nil {
				return nil, err
			}
		}
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("the list of refs is longer than %d MiB", maxListing>>20)
	}
	return nil, cmp.Or(lines.Err(), errors.New("the server hung up before the end of its list of refs"))
}

func (l *listing) add(line string) error {
	ref, capabilities, first := strings.Cut(line, "\x00")
	if first {
		l.capabilities = strings.Fields(capabilities)
	}
	hash, name, _ := strings.Cut(ref, " ")
	switch {
	case l.can("object-format=sha256"):
		return errors.New("repositories in the SHA-256 object format are not supported")
	case !isHash(hash):
		return errors.New("the list of refs is malformed")
	case name != "capabilities"+peeledSuffix:
		l.refs[name] = plumbing.NewHash(hash)
	}
	return nil
}

func isHash(text string) bool { return len(text) == 40 && plumbing.IsHash(text) }

// packRequest asks for objects.
type packRequest struct {
	wants []plumbing.Hash
	// depth is how many commits of history to send. Zero means all.
	depth int
	// commitsOnly leaves out trees and files. It needs the capability "filter".
	commitsOnly bool
	// have is a commit that is stored with all its files, and without its parents. What it holds need not be sent.
	have plumbing.Hash
}

func (p packRequest) encode(server *listing) []byte {
	// Azure DevOps insists on multi_ack, even if there is nothing to acknowledge.
	capabilities := []string{"multi_ack_detailed", "multi_ack", "side-band-64k", "ofs-delta", "no-progress", "shallow", "filter"}
	if !p.have.IsZero() {
		// Without this, Git does not look into the files of a commit that has no history.
		capabilities = append(capabilities, "thin-pack")
	}
	capabilities = slices.DeleteFunc(capabilities, func(c string) bool { return !server.can(c) })

	var request bytes.Buffer
	line := func(text string) { fmt.Fprintf(&request, "%04x%s\n", len(text)+5, text) }
	line(strings.Join(append([]string{"want", p.wants[0].String()}, capabilities...), " "))
	for _, want := range p.wants[1:] {
		line("want " + want.String())
	}
	if !p.have.IsZero() {
		line("shallow " + p.have.String())
	}
	if p.depth > 0 && server.can("shallow") {
		line(fmt.Sprint("deepen ", p.depth))
	}
	if p.commitsOnly {
		line("filter tree:0")
	}
	request.WriteString(flushPacket)
	if !p.have.IsZero() {
		line("have " + p.have.String())
	}
	line("done")
	return request.Bytes()
}

// download adds the requested objects to the store.
func (r *Remote) download(ctx context.Context, into *store, request packRequest) error {
	server, err := r.list(ctx)
	if err != nil {
		return err
	}
	body, err := r.transport.exchange(ctx, request.encode(server))
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()

	var pack io.Reader = bufio.NewReaderSize(body, 32<<10)
	// The pack follows the list of shallow commits and a NAK, or an ACK that has no status.
	ack := "ACK " + request.have.String()
	for lines := pktline.NewScanner(pack); !bytes.HasPrefix(lines.Bytes(), []byte("NAK")) && string(bytes.TrimSpace(lines.Bytes())) != ack; {
		if !lines.Scan() {
			return cmp.Or(lines.Err(), errors.New("the server hung up before it sent any objects"))
		}
	}
	if server.can("side-band-64k") {
		pack = sideband.NewDemuxer(sideband.Sideband64k, pack)
	}
	return into.unpack(ctx, pack)
}
