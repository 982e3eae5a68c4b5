package generate

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

func (r *run) git(g *generator, outer scopes) ([]element, error) {
	given := *g.Git
	given.Values = nil
	git, err := fillTyped(r.templates, &given, g.where, outer)
	if err != nil {
		return nil, err
	}
	// The template may name the project, which decides on credentials and signatures.
	git.Template = g.template
	found, err := r.lookUp(askRepository, g.where, []string{g.where, git.RepoURL, git.Revision}, git)
	if err != nil {
		return nil, err
	}
	var elements []element
	if len(git.Directories) > 0 {
		elements, err = r.folders(git, found.Repository, g.where)
	} else {
		elements, err = r.files(git, found.Repository, g.where)
	}
	if err != nil {
		return nil, err
	}
	return elements, r.addValues(elements, g.Git.Values, g.where, outer)
}

func (r *run) folders(git *argov1.GitGenerator, repo repository, where string) ([]element, error) {
	folders, err := selectPaths(repo.Folders, git.Directories, path.Match)
	if err != nil {
		return nil, fmt.Errorf("%s.directories%w", where, err)
	}
	var elements []element
	for _, folder := range folders {
		if !strings.Contains("/"+folder, "/.") {
			elements = append(elements, element{fmt.Sprintf("folder '%s'", folder), r.pathParameters(git.PathParamPrefix, folder, "")})
		}
	}
	return elements, nil
}

func (r *run) files(git *argov1.GitGenerator, repo repository, where string) ([]element, error) {
	match := matchPathspec
	if r.NewFileGlobbing {
		match = matchDoubleStar
	}
	files, err := selectPaths(repo.Files, git.Files, match)
	if err != nil {
		return nil, fmt.Errorf("%s.files%w", where, err)
	}
	var elements []element
	for _, file := range files {
		read, err := r.request(question{Verb: askFile, Where: where, Repository: repo.ID, Path: file})
		if err != nil {
			return nil, err
		}
		label := fmt.Sprintf("file '%s'", file)
		entries, err := fileEntries(read.Content)
		if err != nil {
			return nil, fmt.Errorf("%s, %s: %w", where, label, err)
		}
		for i, entry := range entries {
			e := element{label, r.shape(entry)}
			if len(entries) > 1 {
				e.label = fmt.Sprintf("entry %d of %s", i+1, label)
			}
			maps.Copy(e.parameters, r.pathParameters(git.PathParamPrefix, path.Dir(file), path.Base(file)))
			elements = append(elements, e)
		}
	}
	return elements, nil
}

// fileEntries returns a file's mapping, or those of its list. An empty file counts as an empty mapping.
func fileEntries(content []byte) ([]object, error) {
	decoded, err := decodeFile(content)
	if err != nil {
		return nil, err
	}
	switch value := decoded.(type) {
	case nil:
		return []object{{}}, nil
	case object:
		return []object{value}, nil
	case []any:
		entries := make([]object, len(value))
		for i, item := range value {
			var is bool
			if entries[i], is = item.(object); !is {
				return nil, fmt.Errorf("entry %d is not a mapping of parameters", i+1)
			}
		}
		return entries, nil
	}
	return nil, errors.New("it is neither a mapping of parameters nor a list of them")
}

func (r *run) pathParameters(prefix, folder, file string) object {
	fields := object{"basename": path.Base(folder), "basenameNormalized": normalize(path.Base(folder))}
	if file != "" {
		fields["filename"], fields["filenameNormalized"] = file, normalize(file)
	}
	segments := strings.Split(folder, "/")
	parameters := object{"path": fields}
	if r.goMode {
		fields["path"], fields["segments"] = folder, segments
	} else {
		parameters = flatten(parameters)
		parameters["path"] = folder
		for i, segment := range segments {
			parameters[fmt.Sprintf("path[%d]", i)] = segment
		}
	}
	if prefix == "" {
		return parameters
	}
	return r.shape(object{prefix: parameters})
}

// selectPaths returns the names that some pattern includes and none excludes. Its errors start with the pattern's index.
func selectPaths(names []string, patterns []argov1.GitPath, match func(pattern, name string) (bool, error)) ([]string, error) {
	globs := make([]string, len(patterns))
	for i, pattern := range patterns {
		globs[i] = path.Clean(strings.TrimLeft(pattern.Path, "/"))
		if _, err := match(globs[i], ""); err != nil || pattern.Path == "" {
			return nil, fmt.Errorf("[%d].path: %q is not a valid glob", i, pattern.Path)
		}
	}
	var selected []string
	for _, name := range names {
		included, excluded := false, false
		for i, glob := range globs {
			if matches, _ := match(glob, name); matches {
				included, excluded = true, excluded || patterns[i].Exclude
			}
		}
		if included && !excluded {
			selected = append(selected, name)
		}
	}
	return selected, nil
}

// asPathMatch hides the slashes from path.Match, and respells a negated class for it.
var asPathMatch = strings.NewReplacer("/", "\x00", "[!", "[^")

// matchPathspec matches as git ls-files does: a wildcard crosses slashes, and a folder stands for all that it holds.
func matchPathspec(pattern, name string) (bool, error) {
	if pattern == "." || name == pattern || strings.HasPrefix(name, pattern+"/") {
		return true, nil
	}
	return path.Match(asPathMatch.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
}

func matchDoubleStar(pattern, name string) (bool, error) {
	if !doublestar.ValidatePattern(pattern) {
		return false, doublestar.ErrBadPattern
	}
	return doublestar.MatchUnvalidated(pattern, name), nil
}
