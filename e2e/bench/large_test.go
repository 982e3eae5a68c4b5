package main

import (
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/gitserver"
)

func TestAnImportedHistoryHasItsSizeAndTakesMoreCommits(t *testing.T) {
	server, err := gitserver.Start(gitserver.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	repo, err := server.NewRepo("large")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := importHistory(repo, appFiles("apps", 0, "one"), 120, 30); err != nil {
		t.Fatal(err)
	}
	if _, err := repo.Publish("Change", appFiles("apps", 1, "one")); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]int{
		"ls-tree -r --name-only main": 120, "rev-list main": 31, "diff --name-only main~ main": 2,
	} {
		out, err := repo.BareGit(strings.Fields(command)...)
		if got := len(strings.Fields(out)); err != nil || got != want {
			t.Errorf("git %s: got %d lines and error %v, want %d", command, got, err, want)
		}
	}
}
