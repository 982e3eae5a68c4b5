package signin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/winchcd/winch/internal/text"
)

const (
	systemPrefix = "system:"
	maxName      = 512
)

// naming turns a provider's names into those that RBAC sees.
type naming struct {
	prefix string
	// foreign are the prefixes of other providers that this one's names could start with.
	foreign []string
}

// qualify repairs nothing: trimmed or folded, one person's name could become another's.
// Its error completes a sentence about the name.
func (n naming) qualify(name string) (string, error) {
	full := n.prefix + name
	for _, form := range []string{name, full} {
		switch {
		case form == "":
			return "", errors.New("is empty")
		case len(form) > maxName:
			return "", fmt.Errorf("is longer than %d bytes", maxName)
		// Decoders put RuneError for whatever they cannot read, so it may stand for many names.
		case strings.ContainsFunc(form, func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }):
			return "", errors.New("has a control, invisible or invalid character")
		// HTTP would trim it from the impersonation header.
		case strings.TrimSpace(form) != form:
			return "", errors.New("starts or ends with a space")
		case strings.HasPrefix(strings.ToLower(form), systemPrefix):
			return "", errors.New("starts with " + systemPrefix + ", which is Kubernetes' own")
		}
	}
	for _, prefix := range n.foreign {
		if strings.HasPrefix(full, prefix) {
			return "", fmt.Errorf("starts with %q, which is another provider's prefix", prefix)
		}
	}
	return full, nil
}

// qualifyGroups sorts them, and says why each of the others was dropped.
func (n naming) qualifyGroups(groups []string) (kept, dropped []string) {
	for _, group := range groups {
		if full, err := n.qualify(group); err != nil {
			dropped = append(dropped, fmt.Sprintf("%q %v", text.Cut(group, maxName), err))
		} else {
			kept = append(kept, full)
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept), dropped
}
