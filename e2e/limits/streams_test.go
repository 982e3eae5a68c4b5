//go:build e2e

package limits

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// endless reads as one byte, repeated.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

// padded writes exactly size bytes: head, letters and tail.
func padded(out io.Writer, head, tail string, size int) error {
	_, headErr := io.WriteString(out, head)
	_, err := io.CopyN(out, endless('x'), int64(size-len(head)-len(tail)))
	_, tailErr := io.WriteString(out, tail)
	return errors.Join(headErr, err, tailErr)
}

// write streams a file into the work tree.
func (a *app) write(name string, fill func(io.Writer) error) {
	a.Helper()
	path := filepath.Join(a.repo.Dir, name)
	a.must(os.MkdirAll(filepath.Dir(path), 0o750))
	file, err := os.Create(path)
	a.must(err)
	out := bufio.NewWriter(file)
	a.must(errors.Join(fill(out), out.Flush(), file.Close()))
}
