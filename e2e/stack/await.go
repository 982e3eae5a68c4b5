package stack

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/process"
)

// failurePatience lets a failure that a retry would mend go by.
const failurePatience = 15 * time.Second

// ErrFailed marks a state that waiting is unlikely to mend.
var ErrFailed = errors.New("failed")

// signaller wakes every waiter at each change.
type signaller struct {
	mu   sync.Mutex
	wake chan struct{}
}

func (s *signaller) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake == nil {
		s.wake = make(chan struct{})
	}
	return s.wake
}

func (s *signaller) signal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		close(s.wake)
		s.wake = nil
	}
}

func (s *Stack) watch(ctx context.Context) error {
	ctx, s.stopWatches = context.WithCancel(ctx)
	seen, err := cache.New(s.Config, cache.Options{
		Scheme:                       s.Client.Scheme(),
		ReaderFailOnMissingInformer:  true,
		DefaultUnsafeDisableDeepCopy: new(true),
		DefaultTransform:             cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	for _, kind := range []client.Object{
		&sourcev1.GitRepository{}, &sourcev1.OCIRepository{}, &kustomizev1.Kustomization{}, &helmv2.HelmRelease{},
		&imagev1.ImagePolicy{}, &imagev1.ImageUpdateAutomation{}, &argov1.Application{},
		&notificationv1.Receiver{}, &appsv1.Deployment{}, &corev1.ConfigMap{}, &corev1.Pod{},
	} {
		informer, err := seen.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { s.changes.signal() },
			UpdateFunc: func(_, _ any) { s.changes.signal() },
			DeleteFunc: func(any) { s.changes.signal() },
		}); err != nil {
			return err
		}
	}
	go func() { _ = seen.Start(ctx) }() // Fails only if started twice.
	if !seen.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	s.Seen = seen
	return nil
}

// Follow calls step now, whenever Seen changes and at least once a second,
// until step is done, ctx ends or a process does.
func (s *Stack) Follow(ctx context.Context, step func() (done bool)) error {
	for {
		changed := s.changes.next()
		if step() {
			return nil
		}
		if err := s.Err(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-time.After(time.Second):
		}
	}
}

// Await returns as soon as check passes. It gives up when check has said the
// same for minutes, or has returned ErrFailed for seconds.
func (s *Stack) Await(ctx context.Context, check func() error) error {
	var last error
	var sameSince, failedSince time.Time
	err := s.Follow(ctx, func() bool {
		err := check()
		if err != nil && (last == nil || last.Error() != err.Error()) {
			sameSince = time.Now()
		}
		if !errors.Is(last, ErrFailed) {
			failedSince = time.Now()
		}
		last = err
		return err == nil || time.Since(sameSince) > process.Patience ||
			errors.Is(err, ErrFailed) && time.Since(failedSince) > failurePatience
	})
	if err != nil {
		return err
	}
	if last != nil && !errors.Is(last, ErrFailed) {
		return fmt.Errorf("no progress in %s: %w", process.Patience, last)
	}
	return last
}
