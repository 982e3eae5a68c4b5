package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/winchcd/winch/internal/text"
)

// each runs do on every item, a few at a time, and returns the failures in the items' order.
func each[T any](ctx context.Context, concurrency int, items []T, do func(context.Context, T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(max(concurrency, 1))
	for i, item := range items {
		group.Go(func() error {
			defer func() {
				// The pass's own recovery cannot reach this goroutine.
				if cause := recover(); cause != nil {
					errs[i] = fmt.Errorf("internal error (%T)", cause)
				}
			}()
			errs[i] = do(ctx, item)
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		// They all say the same.
		return cmp.Or(errs...)
	}
	return summarize(errs)
}

// summarize returns the only error among errs, or the messages of the first few.
func summarize(errs []error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) <= 1 {
		return cmp.Or(errs...)
	}
	messages := make([]string, len(errs))
	for i, err := range errs {
		messages[i] = err.Error()
	}
	return errors.New(text.List(messages, "\n"))
}

// runs splits sorted items where their key changes. Order matters between runs, not within one.
func runs[T any](items []T, key func(T) any) [][]T {
	var all [][]T
	start := 0
	for i := range items {
		if i+1 == len(items) || key(items[i+1]) != key(items[i]) {
			all, start = append(all, items[start:i+1]), i+1
		}
	}
	return all
}
