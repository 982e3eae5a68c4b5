package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/gitserver"
)

// For each of --apps. At the standard size they make 5,000 objects, 50,000 files and 10,000 commits.
const (
	largeAppObjects  = 25
	largeRepoFiles   = 250
	largeRepoCommits = 50
)

// largeApp has one Kustomization apply every folder of the repository.
func (b *bench) largeApp(ctx context.Context) ([]row, error) {
	for size := len(b.apps) * largeAppObjects / len(appTemplates); len(b.apps) < size; {
		b.apps = append(b.apps, appName(len(b.apps)))
	}
	single := *b.kind
	single.applied = func(b *bench, ctx context.Context) error { return b.Applied(ctx, b.repo, b.commit, 1) }
	b.kind = &single

	var err error
	if b.repo, b.commit, err = b.serve(ctx, appNamespace, appFiles(appNamespace, 0, b.apps...)); err != nil {
		return nil, err
	}
	created, err := b.time(ctx, func() error {
		return b.Client.Create(ctx, stack.Kustomization("large", b.repo, "./"))
	}, b.allApplied(ctx), b.live(ctx, b.apps...))
	if err != nil {
		return nil, err
	}
	// Once is enough, since nearly all of it is one long Kustomize build.
	changed, err := b.change(ctx, b.apps[len(b.apps)/2])
	if err != nil {
		return nil, err
	}
	rows, err := b.inTurn(ctx, (*bench).handEdit, (*bench).memory)
	return withoutTargets(fmt.Sprintf("One Kustomization of %d objects", len(b.apps)*len(appTemplates)), append([]row{
		{title: "Create it, until it is Ready", time: created.times[0], requests: created.requests},
		{title: "Two objects change, until they are live", time: changed.times[0]},
		{title: "Two objects change, until it reports the revision", time: changed.times[1], requests: changed.requests},
	}, rows...)), err
}

// largeRepo puts the apps in a repository that is mostly other files, and history.
func (b *bench) largeRepo(ctx context.Context) ([]row, error) {
	files, commits := len(b.apps)*largeRepoFiles, len(b.apps)*largeRepoCommits
	repo, err := b.Git.NewRepo(appNamespace)
	if err != nil {
		return nil, err
	}
	commit, err := importHistory(repo, appFiles(appNamespace, 0, b.apps...), files, commits)
	if err != nil {
		return nil, err
	}
	fetched, err := b.time(ctx, func() error {
		return b.Client.Create(ctx, stack.GitRepository(repo, time.Hour))
	}, func() error { return b.Fetched(ctx, repo, commit) })
	if err != nil {
		return nil, err
	}
	served := *b.kind
	served.serve = func(b *bench, ctx context.Context, name string, _ map[string]string) (*gitserver.Repo, string, error) {
		return repo, commit, b.createNamespace(ctx, name)
	}
	b.kind = &served

	rows, err := b.inTurn(ctx, (*bench).create, (*bench).changeOne, (*bench).memory)
	first := row{title: "The first fetch, until the artifact is ready", time: fetched.times[0]}
	return withoutTargets(fmt.Sprintf("%d files and %d commits", files, commits), append([]row{first}, rows...)), err
}

func (b *bench) inTurn(ctx context.Context, measures ...func(*bench, context.Context) ([]row, error)) ([]row, error) {
	var rows []row
	for _, measure := range measures {
		more, err := measure(b, ctx)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

// importHistory gives an empty repository the wanted files, filled up with others to a
// total. Each commit after the first rewrites one of the others. It returns the last.
func importHistory(repo *gitserver.Repo, wanted map[string]string, total, commits int) (string, error) {
	var stream strings.Builder
	random, others := rand.New(rand.NewPCG(1, 1)), total-len(wanted)
	commit := func(i int) {
		const start, message = 1_600_000_000, "Change"
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter Winch <winch@example.com> %d +0000\ndata %d\n%s\n",
			gitserver.DefaultBranch, start+60*i, len(message), message)
	}
	write := func(path, content string) {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	writeOther := func(i int) {
		// Equal files would be stored, and sent, only once.
		var content strings.Builder
		for key := range 20 {
			fmt.Fprintf(&content, "key%02d: v%016x\n", key, random.Uint64())
		}
		write(fmt.Sprintf("other/%02d/%02d/%02d.yaml", i/2500, i/50%50, i%50), content.String())
	}

	commit(0)
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		write(path, wanted[path])
	}
	for i := range others {
		writeOther(i)
	}
	for i := 1; i < commits; i++ {
		commit(i)
		writeOther(random.IntN(others))
	}
	if _, err := repo.GitWithInput(stream.String(), "fast-import", "--quiet"); err != nil {
		return "", err
	}
	// Later commits are made from the work tree.
	if _, err := repo.Git("reset", "--quiet", "--hard"); err != nil {
		return "", err
	}
	if err := repo.Push(); err != nil {
		return "", err
	}
	return repo.Git("rev-parse", "HEAD")
}
