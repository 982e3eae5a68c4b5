package generate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

func (r *run) pullRequests(g *generator, outer scopes) ([]element, error) {
	given := *g.PullRequest
	given.Values = nil
	filled, err := fillTyped(r.templates, &given, g.where, outer)
	if err != nil {
		return nil, err
	}
	wanted, err := pullRequestFilter(filled.Filters)
	if err != nil {
		return nil, fmt.Errorf("%s.%w", g.where, err)
	}
	filled.Filters = nil
	listed, err := r.lookUp(askPullRequests, g.where, filled, filled)
	if err != nil {
		return nil, err
	}
	var elements []element
	for _, p := range listed.PullRequests {
		if !wanted(p) {
			continue
		}
		parameters := object{
			"number": strconv.FormatInt(p.Number, 10), "title": p.Title, "author": p.Author,
			"branch": p.Branch, "branch_slug": slugOf(p.Branch, slugLength),
			"target_branch": p.TargetBranch, "target_branch_slug": slugOf(p.TargetBranch, slugLength),
			"head_sha": p.HeadSHA, "head_short_sha": prefix(p.HeadSHA, 8), "head_short_sha_7": prefix(p.HeadSHA, 7),
		}
		if r.goMode {
			parameters["labels"] = append([]string{}, p.Labels...)
		}
		elements = append(elements, element{fmt.Sprint("pull request ", p.Number), parameters})
	}
	return elements, r.addValues(elements, g.PullRequest.Values, g.where, outer)
}

// pullRequestFilter wants a request that meets every condition of any one filter.
func pullRequestFilter(filters []argov1.PullRequestFilter) (func(PullRequest) bool, error) {
	type conditions struct{ branch, target, title *regexp.Regexp }
	compiled := make([]conditions, len(filters))
	var failure error
	for i, filter := range filters {
		compile := func(field string, pattern *string) *regexp.Regexp {
			if pattern == nil {
				pattern = new("")
			}
			expression, err := regexp.Compile(*pattern)
			if err != nil && failure == nil {
				failure = fmt.Errorf("filters[%d].%s: %w", i, field, err)
			}
			return expression
		}
		compiled[i] = conditions{
			compile("branchMatch", filter.BranchMatch), compile("targetBranchMatch", filter.TargetBranchMatch), compile("titleMatch", filter.TitleMatch),
		}
	}
	return func(p PullRequest) bool {
		return len(compiled) == 0 || slices.ContainsFunc(compiled, func(c conditions) bool {
			return c.branch.MatchString(p.Branch) && c.target.MatchString(p.TargetBranch) && c.title.MatchString(p.Title)
		})
	}, failure
}
