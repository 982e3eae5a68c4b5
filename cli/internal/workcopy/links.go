package workcopy

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/artifact"
)

// SnapshotWhole is Snapshot for an Application: no ignore rule applies, and a link stands for what
// it leads to. One that leads out of root, or to what Git would not commit, is left out.
func SnapshotWhole(ctx context.Context, root string) (*artifact.Artifact, error) {
	entries, links, err := list(ctx, root)
	if err != nil {
		return nil, err
	}
	targets := map[string]string{}
	for _, link := range links {
		if resolved, err := filepath.EvalSymlinks(entry{name: link}.in(root)); err == nil {
			if target, err := filepath.Rel(root, resolved); err == nil {
				targets[link] = filepath.ToSlash(target)
			}
		}
	}
	all := slices.Clone(entries)
	// follow puts what lies at target under name. trail has the links that led here, so that a loop ends.
	var follow func(name, target string, trail []string)
	follow = func(name, target string, trail []string) {
		for _, e := range entries {
			if rest, found := below(e.name, target); found && ctx.Err() == nil {
				all = append(all, entry{name: name + rest, isFolder: e.isFolder, original: e.name})
			}
		}
		for _, link := range links {
			if rest, found := below(link, target); found && !slices.Contains(trail, link) && ctx.Err() == nil {
				follow(name+rest, targets[link], append(slices.Clip(trail), link))
			}
		}
	}
	for _, link := range links {
		follow(link, targets[link], []string{link})
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return gather(ctx, root, all)
}

// below returns what a name has beyond a folder or file, with its leading slash.
func below(name, place string) (rest string, found bool) {
	rest, found = strings.CutPrefix(name, place)
	return rest, found && place != "" && (rest == "" || rest[0] == '/')
}
