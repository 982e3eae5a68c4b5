package applier

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/text"
)

var (
	// Only these files can bring objects in from another folder.
	referringFile = regexp.MustCompile(`(?i)(^kustomization(\.ya?ml)?|^(chart|requirements)\.yaml|\.jsonnet|\.libsonnet)$`)
	// A file that does not parse must be read too, so references are found as text.
	reference = regexp.MustCompile(`[^\s"'\[{,=]*\.\.[^\n"',\]}#]*`)
)

// Footprint returns a checksum of every file that a render of root could take objects from. others
// are further paths, relative to root. What a failed render read would not do: it stops at the first error.
func Footprint(files *artifact.Artifact, root string, others ...string) string {
	sum, seen := sha256.New(), map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if seen[name] || name == ".." || strings.HasPrefix(name, "../") {
			return
		}
		seen[name] = true
		entry := files.Stat(name)
		_, _ = fmt.Fprintf(sum, "%q %d %x\n", name, entry.Kind, entry.Hash)
		if entry.Kind == artifact.Folder {
			for _, child := range files.List(name) {
				visit(path.Join(name, child.Name))
			}
		} else if entry.Kind == artifact.File && referringFile.MatchString(path.Base(name)) {
			for _, outside := range referencesIn(files, name) {
				visit(path.Join(path.Dir(name), outside))
			}
		}
	}
	root = path.Clean(strings.TrimLeft(root, "/"))
	for _, other := range append([]string{"."}, others...) {
		visit(path.Join(root, other))
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

func referencesIn(files *artifact.Artifact, name string) []string {
	const largest = 1 << 20
	var content []byte
	err := fmt.Errorf("%s is too large", name)
	if files.Stat(name).Size <= largest {
		if content, err = files.ReadFile(name); err == nil {
			content, err = text.Decode(content)
		}
	}
	if err != nil {
		// It may refer to anything.
		return []string{strings.Repeat("../", strings.Count(name, "/"))}
	}
	var references []string
	for _, found := range reference.FindAll(content, -1) {
		references = append(references, strings.TrimPrefix(strings.TrimSpace(string(found)), "file://"))
	}
	return references
}
