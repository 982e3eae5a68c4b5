package validate

import (
	"context"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render"
)

// maxFailures bounds the renders of one build: each failure takes several to place.
const maxFailures = 50

// renderPastErrors reports each step that fails and goes on without it. It returns nil if no render succeeds.
func (b *builder) renderPastErrors(ctx context.Context, substitution *render.Substitution) (*render.Result, error) {
	for range maxFailures {
		result, failure := b.render(ctx, substitution, len(b.steps))
		if failure == nil {
			return result, nil
		}
		count := sort.Search(len(b.steps), func(count int) bool {
			_, err := b.render(ctx, substitution, count)
			return err != nil && err.Error() == failure.Error()
		})
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if count == 0 || b.steps[count-1].dropped {
			b.blameSpec(failure.Error())
			return nil, nil
		}
		b.blame(b.steps[count-1], failure.Error())
	}
	b.add(Error, b.applier.at("spec.path"), "%s: gave up after %d failures of its build; there may be more", b.applier.title(), maxFailures)
	return nil, nil
}

var (
	// route is the way that Kustomize took to an error, for which a place stands.
	route = regexp.MustCompile(`^(kustomize build of .*?: |accumulat(ing|e) (resources|components|Directory): |accumulateDirectory: "|accumulation err='|` +
		`(recursed accumulation of|recursed merging from|couldn't make target for) path '[^']*': |(merging|accumulating) resources from '[^']*': |invalid Kustomization: (json: )?)+`)
	// position counts the entries that are left, and so may be wrong.
	position     = regexp.MustCompile(` \((spec\.)?patches\w*\[\d+\][^)]*\)|^(spec\.)?patches\w*\[\d+\]: `)
	leadingLine  = regexp.MustCompile(`^line (\d+): `)
	leadingField = regexp.MustCompile(`^spec(\.\w+|\[\d+\])+`)
	urlQuery     = regexp.MustCompile(`\?\S+`)
	duplicate    = regexp.MustCompile(`may not add resource with an already registered id: (\w+)\.[^/]*/([^\s'"]+)\.([^\s.'"]+)`)
	noTarget     = regexp.MustCompile(`no matches for|no resource matches|failed to find unique target|nothing selected by|does not exist; cannot merge or replace|does not match a config|cannot be mapped to a field|unable to find or create`)
	jsonnetPlace = regexp.MustCompile(`(?:^jsonnet: |\(at |, from )([^:()]+):\(?(\d+):\d+`)
)

// blame reports a step and drops it.
func (b *builder) blame(s *step, failure string) {
	at := s.at
	message := route.ReplaceAllString(failure, "")
	if rest, isOwn := strings.CutPrefix(message, s.file+": "); isOwn {
		message = route.ReplaceAllString(rest, "")
		if line := leadingLine.FindStringSubmatch(message); line != nil {
			number, _ := strconv.Atoi(line[1])
			at, message = b.place(s.file, number), message[len(line[0]):]
		}
	}
	switch id := duplicate.FindStringSubmatch(message); {
	case strings.Contains(message, render.RemoteBasesRefused):
		// A query may hold a token.
		base, _, _ := strings.Cut(message, ": "+render.RemoteBasesRefused)
		b.add(NotChecked, at, "%s; to fetch it, pass --remote-bases", urlQuery.ReplaceAllString(base, ""))
	case id != nil:
		b.add(Error, at, "%s/%s is in the build twice%s", id[1], strings.TrimPrefix(id[3]+"/"+id[2], "[noNs]/"), b.firstDefinition(s, id[1], id[2]))
		s.bringsObjects = false
	case !b.lost || !noTarget.MatchString(message):
		b.add(Error, at, "%s", strings.TrimSuffix(position.ReplaceAllString(message, ""), " from"))
	}
	b.drop(s)
}

func (b *builder) firstDefinition(second *step, kind, name string) string {
	for _, s := range b.steps[:second.position] {
		if s.document != nil && !s.dropped && s.document.Text("kind") == kind && s.document.Text("metadata.name") == name {
			return "; it is also at " + s.at.relativeTo(b.run.Base).String()
		}
	}
	return ""
}

// blameSpec reports a failure that needs no step: one of the spec, or of its Jsonnet.
func (b *builder) blameSpec(failure string) {
	for _, place := range jsonnetPlace.FindAllStringSubmatch(failure, -1) {
		if line, _ := strconv.Atoi(place[2]); b.Stat(place[1]).Kind == artifact.File {
			b.add(Error, b.place(place[1], line), "%s", failure)
			return
		}
	}
	if file, message, _ := strings.Cut(strings.TrimPrefix(failure, "jsonnet: "), ": "); b.Stat(file).Kind == artifact.File {
		b.add(Error, b.place(file, 0), "%s", message)
		return
	}
	field := leadingField.FindString(failure)
	if strings.HasPrefix(failure, "post-build") {
		field = "spec.postBuild"
	} else if field == "" {
		field = "spec.path"
	}
	b.add(Error, b.applier.at(field), "%s: %s", b.applier.title(), route.ReplaceAllString(failure, ""))
}
