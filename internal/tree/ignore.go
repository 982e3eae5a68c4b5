package tree

import (
	"context"
	"io"

	"github.com/winchcd/winch/internal/ignore"
)

// Ignore drops what the built-in rules, the .sourceignore files and then the extra rules exclude.
func (t *Tree) Ignore(ctx context.Context, extra string) error {
	names, all := t.names(), t.entries
	rules, err := ignore.Read(t.FileNames(), func(name string) (io.ReadCloser, error) { return io.NopCloser(all[name].open()), nil }, extra)
	if err != nil {
		return err
	}
	rules = rules.WithBuiltIn()

	t.entries, t.files, t.size, t.nameBytes = New(t.limits).entries, 0, 0, 0
	for _, name := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if e := all[name]; !rules.Excludes(name, e.mode.IsDir()) {
			if err := t.Add(name, e.mode, e.content); err != nil {
				return err
			}
		}
	}
	return nil
}
