package generate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/support"
)

// maxDepth lets a matrix or merge hold another, and no more.
const maxDepth = 2

var templateOptions = []string{"missingkey=error", "missingkey=zero", "missingkey=invalid", "missingkey=default"}

// generator is one of a set's, with those nested in it decoded.
type generator struct {
	argov1.Generator
	// where is the path of its kind's field, and parent that of the entry, which has the selector.
	where, parent string
	children      []*generator
	// template is that of the outermost generator. As in Argo CD, a nested one's has no effect.
	template *apiextensionsv1.JSON
}

// parse finds what is wrong with a spec whatever the parameters are. Its errors stall the set.
func parse(spec *argov1.ApplicationSetSpec) ([]*generator, error) {
	generators, err := parseSpec(spec)
	if _, typed := errors.AsType[*lifecycle.Failure](err); err != nil && !typed {
		err = lifecycle.Stall(argov1.InvalidSpecReason, err)
	}
	return generators, err
}

func parseSpec(spec *argov1.ApplicationSetSpec) ([]*generator, error) {
	if !spec.GoTemplate && spec.TemplatePatch != nil && strings.TrimSpace(*spec.TemplatePatch) != "" {
		return nil, errors.New("spec.templatePatch needs spec.goTemplate: true")
	}
	for _, option := range spec.GoTemplateOptions {
		if spec.GoTemplate && !slices.Contains(templateOptions, option) {
			return nil, fmt.Errorf("spec.goTemplateOptions: %q is none of %s", option, strings.Join(templateOptions, ", "))
		}
	}
	generators := make([]*generator, len(spec.Generators))
	for i, given := range spec.Generators {
		var err error
		if generators[i], err = parseGenerator(given, fmt.Sprintf("spec.generators[%d]", i), 0); err != nil {
			return nil, err
		}
	}
	return generators, nil
}

func parseGenerator(given argov1.Generator, where string, depth int) (*generator, error) {
	if err := support.Generator(where, &given); err != nil {
		return nil, err
	}
	kind, err := oneOf(where, "list, clusters, git, pullRequest, matrix and merge", []choice{
		{"list", given.List != nil}, {"clusters", given.Clusters != nil}, {"git", given.Git != nil},
		{"pullRequest", given.PullRequest != nil}, {"matrix", given.Matrix != nil}, {"merge", given.Merge != nil},
	})
	if err != nil {
		return nil, err
	}
	g := &generator{Generator: *given.DeepCopy(), where: where + "." + kind, parent: where}
	// The template is taken out, so that it is not filled in with the rest of the generator.
	var template **apiextensionsv1.JSON
	switch {
	case g.List != nil:
		template = &g.List.Template
	case g.Clusters != nil:
		template = &g.Clusters.Template
	case g.Git != nil:
		template, err = &g.Git.Template, g.checkGit()
	case g.PullRequest != nil:
		template, err = &g.PullRequest.Template, g.checkHost()
	case depth == maxDepth:
		return nil, fmt.Errorf("%s: a matrix or merge can be nested only once", g.where)
	case g.Matrix != nil && len(g.Matrix.Generators) != 2:
		return nil, fmt.Errorf("%s.generators must be exactly two, not %d", g.where, len(g.Matrix.Generators))
	case g.Matrix != nil:
		template, err = &g.Matrix.Template, g.parseChildren(g.Matrix.Generators, depth)
	case len(g.Merge.Generators) < 2:
		return nil, fmt.Errorf("%s.generators must be at least two", g.where)
	case len(g.Merge.MergeKeys) == 0:
		return nil, fmt.Errorf("%s.mergeKeys must name at least one parameter", g.where)
	default:
		template, err = &g.Merge.Template, g.parseChildren(g.Merge.Generators, depth)
	}
	g.setTemplate(*template)
	*template = nil
	return g, err
}

func (g *generator) setTemplate(template *apiextensionsv1.JSON) {
	g.template = template
	for _, child := range g.children {
		child.setTemplate(template)
	}
}

func (g *generator) parseChildren(nested []apiextensionsv1.JSON, depth int) error {
	for i, raw := range nested {
		where := fmt.Sprintf("%s.generators[%d]", g.where, i)
		var given argov1.Generator
		if err := decodeStrictly(raw.Raw, &given); err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		child, err := parseGenerator(given, where, depth+1)
		if err != nil {
			return err
		}
		g.children = append(g.children, child)
	}
	return nil
}

func (g *generator) checkGit() error {
	if g.Git.RepoURL == "" {
		return fmt.Errorf("%s.repoURL is missing", g.where)
	}
	_, err := oneOf(g.where, "directories and files", []choice{{"directories", len(g.Git.Directories) > 0}, {"files", len(g.Git.Files) > 0}})
	return err
}

func (g *generator) checkHost() error {
	p := g.PullRequest
	_, err := oneOf(g.where, "github, gitlab and gitea", []choice{
		{"github", p.GitHub != nil}, {"gitlab", p.GitLab != nil}, {"gitea", p.Gitea != nil},
	})
	return err
}

type choice struct {
	field string
	set   bool
}

// oneOf returns the field that is set. None is an error, since yielding nothing would delete Applications.
func oneOf(where, wanted string, choices []choice) (string, error) {
	var set []string
	for _, c := range choices {
		if c.set {
			set = append(set, c.field)
		}
	}
	switch len(set) {
	case 0:
		return "", fmt.Errorf("%s needs one of %s", where, wanted)
	case 1:
		return set[0], nil
	}
	return "", fmt.Errorf("%s has %s: give each a generator of its own", where, strings.Join(set, " and "))
}
