package main

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/gitserver"
)

// kind is all that differs between syncing the apps with Kustomizations and with Applications.
type kind struct {
	name, controller string

	start    func(s *stack.Stack, ctx context.Context, args ...string) error
	serve    func(b *bench, ctx context.Context, name string, files map[string]string) (*gitserver.Repo, string, error)
	object   func(app string, repo *gitserver.Repo) client.Object
	announce func(*stack.Stack, context.Context, *gitserver.Repo) error
	// applied passes when every app reports the latest commit.
	applied func(*bench, context.Context) error
	// rest prepares an idle time that is long enough for each app to have a pass.
	rest func(*bench, context.Context) (title string, length time.Duration, err error)
}

var (
	kinds = []*kind{kustomizations, applications}

	kustomizations = &kind{
		name: kustomizev1.KustomizationKind, controller: "kustomize",
		start: (*stack.Stack).StartControllers, serve: (*bench).serve, announce: (*stack.Stack).Announce,
		object:  func(app string, repo *gitserver.Repo) client.Object { return stack.Kustomization(app, repo, "./"+app) },
		applied: func(b *bench, ctx context.Context) error { return b.Applied(ctx, b.repo, b.commit, len(b.apps)) },
		rest: func(b *bench, ctx context.Context) (string, time.Duration, error) {
			return "An idle minute, with interval: 1m", time.Minute, b.setInterval(ctx, time.Minute)
		},
	}

	// The first Application makes the source, so their create row includes the fetch.
	applications = &kind{
		name: argov1.ApplicationKind, controller: "application",
		start: (*stack.Stack).StartAllControllers, serve: (*bench).publish, announce: (*stack.Stack).AnnounceToApplications,
		object: func(app string, repo *gitserver.Repo) client.Object {
			return stack.Application(app, repo, app, appNamespace)
		},
		applied: func(b *bench, ctx context.Context) error { return b.Synced(ctx, b.commit, len(b.apps)) },
		rest: func(b *bench, ctx context.Context) (string, time.Duration, error) {
			// The interval is fixed, and jitter may lengthen it.
			interval := new(argov1.Application).Interval()
			length := interval + interval/10
			_, err := b.settle(ctx)
			return fmt.Sprintf("Idle for %s, with a pass every %s", length, interval), length, err
		},
	}
)
