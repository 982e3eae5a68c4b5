package detail

import (
	"context"
	"time"

	"connectrpc.com/connect"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// debounce lets the changes of one rollout step arrive together.
	debounce     = 75 * time.Millisecond
	pollInterval = 3 * time.Second
	// reconnectAfter is how soon a change to a project, a cluster's Secret or an account's rights takes effect.
	reconnectAfter = 30 * time.Second
	// patience is how long a tree waits for its findings before it is shown with the last ones. The first has none to fall back on.
	patience, firstPatience = 200 * time.Millisecond, 700 * time.Millisecond
)

// Look returns what Watch would show first, once that has its causes.
func (r *Reader) Look(ctx context.Context, subject Subject) (*View, error) {
	s, err := r.open(ctx, subject)
	if err != nil {
		return nil, failure(err)
	}
	t := s.grow(ctx, newMirror(), s.readStored(ctx))
	return t.view(t.explain(ctx, func() *veil { return s.veil(ctx, t.members, ifNeeded) })), failure(ctx.Err())
}

// Watch calls show now and after each change, until that fails, ctx ends or the application is deleted.
func (r *Reader) Watch(ctx context.Context, subject Subject, show func(*View) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, err := r.open(ctx, subject)
	if err != nil {
		return failure(err)
	}
	w := &watcher{scope: s, mirror: newMirror(), connectedAt: time.Now()}
	w.mirror.lifetime, w.mirror.allowance, w.mirror.wake = ctx, r.watches, make(chan struct{}, 1)
	defer w.mirror.drop(func(*shelf) bool { return true })
	polls := time.NewTicker(pollInterval)
	defer polls.Stop()

	for changed, wait := true, firstPatience; ; wait = patience {
		if changed {
			if err := w.refresh(ctx); err != nil {
				return err
			}
		}
		w.explain(ctx, wait)
		if err := ctx.Err(); err != nil {
			return err
		} else if err := show(w.tree.view(w.found)); err != nil {
			return err
		}
		if changed, err = w.await(ctx, polls.C); err != nil {
			return err
		}
	}
}

// watcher is the state of one Watch.
type watcher struct {
	scope       *scope
	connectedAt time.Time
	mirror      *mirror
	// helm was read at the application's resourceVersion helmAt.
	helm   stored
	helmAt string
	tree   *tree

	// found is of an earlier tree while explaining is not nil, or explained is not tree.
	found      *findings
	explaining chan *findings
	explained  *tree
	// These two belong to the goroutine that explains.
	veil     *veil
	veiledAs epoch
}

// refresh reads again whatever the mirror has forgotten.
func (w *watcher) refresh(ctx context.Context) error {
	s := w.scope
	self := &node{ref: s.app.Ref, version: s.raw.GroupVersionKind().Version, role: roleApplication, via: s.inputs}
	switch w.mirror.read(ctx, self); {
	case ctx.Err() != nil:
		return ctx.Err()
	case apierrors.IsNotFound(self.Err) || self.Err == nil && self.Object.GetUID() != s.raw.GetUID():
		return refusal(connect.CodeNotFound, "%s has been deleted", self.ref)
	case self.Err != nil:
		return self.Err
	}
	w.scope = s.at(self.Object)
	// Asking a remote cluster that is down would hold up every change.
	if self.Object.GetGeneration() != s.raw.GetGeneration() || time.Since(w.connectedAt) > reconnectAfter || s.unreachable != nil && !s.remote {
		w.mirror.drop(func(each *shelf) bool { return each.via == s.target })
		w.scope, w.connectedAt, w.helmAt = w.scope.connected(ctx), time.Now(), ""
	}
	if version := self.Object.GetResourceVersion(); version != w.helmAt {
		w.helm, w.helmAt = w.scope.readStored(ctx), version
	}
	w.tree = w.scope.grow(ctx, w.mirror, w.helm)
	w.mirror.sweep()
	return nil
}

// explain starts on the newest tree, unless it is busy with an earlier one, and waits a little for the result.
func (w *watcher) explain(ctx context.Context, wait time.Duration) {
	if w.explaining != nil || w.explained == w.tree {
		return
	}
	t, result := w.tree, make(chan *findings, 1)
	w.explained, w.explaining = t, result
	go func() {
		defer onPanic(func(err error) {
			result <- &findings{warnings: []string{"The causes of its trouble are not known: " + err.Error()}}
		})
		result <- t.explain(ctx, func() *veil {
			if now := t.epoch(); w.veil == nil || now != w.veiledAs || t.unsettled() || time.Since(w.veil.made) > reconnectAfter {
				w.veil, w.veiledAs = t.veil(ctx, t.members, ifNeeded), now
			}
			return w.veil
		})
	}()
	select {
	case w.found = <-result:
		w.explaining = nil
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// await returns when there is something new to show. changed is true if the tree must be read for that.
func (w *watcher) await(ctx context.Context, polls <-chan time.Time) (changed bool, _ error) {
	for !changed {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case w.found = <-w.explaining:
			w.explaining = nil
			return w.mirror.absorb(w.tree.owners), nil
		case <-w.mirror.wake:
			time.Sleep(debounce)
			changed = w.mirror.absorb(w.tree.owners)
		case <-polls:
			// A cause may rest on events or on other applications, which are not watched.
			changed = w.mirror.expire() || w.found != nil && len(w.found.causes) > 0 || time.Since(w.connectedAt) > reconnectAfter
		}
	}
	return true, nil
}
