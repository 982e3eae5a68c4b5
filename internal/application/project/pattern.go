package project

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/utils/lru"
)

// syntax is a dialect of globs. Each has *, ?, [a-c], [!a-c], {a,b} and \ to quote.
type syntax int

const (
	// plain lets * match anything.
	plain syntax = iota
	// paths stops * and ? at a slash, and lets ** go on.
	paths
	// namespaces is plain, or a regular expression between slashes.
	namespaces
)

const special = `*?[]{}\`

// compiled spares a large Application from compiling each pattern for each object.
var compiled = lru.New(1024)

// match is false for a malformed pattern, which Validate reports.
func (s syntax) match(pattern, text string) bool {
	if s != namespaces && !strings.ContainsAny(pattern, special) {
		return pattern == text
	}
	expression, err := s.compile(pattern)
	return err == nil && expression.MatchString(text)
}

func (s syntax) compile(pattern string) (*regexp.Regexp, error) {
	type key struct {
		syntax
		pattern string
	}
	found, _ := compiled.Get(key{s, pattern})
	if expression, is := found.(*regexp.Regexp); is {
		return expression, nil
	}
	source, err := s.translate(pattern)
	if err != nil {
		return nil, err
	}
	expression, err := regexp.Compile(source)
	if err == nil {
		compiled.Add(key{s, pattern}, expression)
	}
	return expression, err
}

func (s syntax) translate(pattern string) (string, error) {
	if s == namespaces && len(pattern) > 1 && pattern[0] == '/' && strings.HasSuffix(pattern, "/") {
		return pattern[1 : len(pattern)-1], nil
	}
	one := "."
	if s == paths {
		one = "[^/]"
	}
	var out strings.Builder
	braces := 0
	for i := 0; i < len(pattern); i++ {
		switch c, rest := pattern[i], pattern[i+1:]; {
		case c == '*' && strings.HasPrefix(rest, "*"):
			out.WriteString(".*")
			i++
		case c == '*':
			out.WriteString(one + "*")
		case c == '?':
			out.WriteString(one)
		case c == '[':
			class, _, closed := strings.Cut(rest, "]")
			if !closed || class == "" {
				return "", errors.New("a [ is empty or not closed")
			}
			i += len(class) + 1
			if members, negated := strings.CutPrefix(class, "!"); negated {
				class = "^" + members
			}
			out.WriteString("[" + class + "]")
		case c == '{':
			braces++
			out.WriteString("(?:")
		case c == ',' && braces > 0:
			out.WriteString("|")
		case c == '}' && braces > 0:
			braces--
			out.WriteString(")")
		default:
			if c == '\\' && rest != "" {
				i++
			}
			out.WriteString(regexp.QuoteMeta(pattern[i : i+1]))
		}
	}
	if braces > 0 {
		return "", errors.New("a { is not closed")
	}
	return "(?s)^" + out.String() + "$", nil
}

// quote returns the pattern that matches only text.
func quote(text string) string {
	var out strings.Builder
	for i, r := range text {
		if strings.ContainsRune(special, r) || i == 0 && r == '!' {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// Validate names a malformed pattern. It would match nothing, so a veto would be lost in silence.
func (p Project) Validate() (err error) {
	check := func(s syntax, field string, index int, patterns ...string) {
		for _, pattern := range patterns {
			if _, malformed := s.compile(strings.TrimPrefix(pattern, "!")); malformed != nil && err == nil {
				err = p.errorf("%s is not a valid pattern: %w", fmt.Sprintf("spec.%s[%d]", field, index), malformed)
			}
		}
	}
	for i, pattern := range p.Spec.SourceRepos {
		check(paths, "sourceRepos", i, normalise(strings.TrimPrefix(pattern, "!")))
	}
	for i, pattern := range p.Spec.SourceNamespaces {
		check(namespaces, "sourceNamespaces", i, pattern)
	}
	for i, d := range p.Spec.Destinations {
		check(plain, "destinations", i, d.Server, d.Name, d.Namespace)
	}
	for i, account := range p.Spec.DestinationServiceAccounts {
		check(plain, "destinationServiceAccounts", i, account.Server, account.Namespace)
	}
	for i, kind := range p.Spec.ClusterResourceWhitelist {
		check(plain, "clusterResourceWhitelist", i, kind.Group, kind.Kind, kind.Name)
	}
	for i, kind := range p.Spec.ClusterResourceBlacklist {
		check(plain, "clusterResourceBlacklist", i, kind.Group, kind.Kind, kind.Name)
	}
	for i, kind := range p.Spec.NamespaceResourceWhitelist {
		check(plain, "namespaceResourceWhitelist", i, kind.Group, kind.Kind)
	}
	for i, kind := range p.Spec.NamespaceResourceBlacklist {
		check(plain, "namespaceResourceBlacklist", i, kind.Group, kind.Kind)
	}
	for i, w := range p.Spec.SyncWindows {
		check(plain, "syncWindows", i, w.Applications...)
		check(plain, "syncWindows", i, w.Namespaces...)
		check(plain, "syncWindows", i, w.Clusters...)
	}
	return err
}
