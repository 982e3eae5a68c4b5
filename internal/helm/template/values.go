package template

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"helm.sh/helm/v3/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/internal/helm/charts"
	"github.com/winchcd/winch/internal/text"
)

// maxAliasBytes bounds what aliases add to a values file.
const maxAliasBytes = 4 << 20

// ParseValues reads a values file as helm --values does. Its errors quote nothing of the file.
func ParseValues(content []byte) (map[string]any, error) {
	values := charts.Values{}
	if err := mergeValues(values, content); err != nil {
		return nil, err
	}
	return withFloats(values)
}

func mergeValues(values charts.Values, content []byte) error {
	if err := values.MergeFile(content, charts.Limits{FileSize: maxAliasBytes}); errors.Is(err, charts.ErrAliases) {
		return fmt.Errorf("its aliases add more than %d bytes", maxAliasBytes)
	} else if err != nil {
		return errors.New(DescribeYAMLError(err))
	}
	return nil
}

// withFloats returns a copy with the numbers that Helm reads from a file.
func withFloats(values charts.Values) (map[string]any, error) {
	p, err := pack(map[string]any(values))
	return p.table(), err
}

// ConfigDigest returns the digest of values that Flux keeps in a HelmRelease's status.
// It is the same before and after the values are stored with a release.
func ConfigDigest(values map[string]any) string {
	hash := sha256.New()
	if len(values) > 0 {
		ordered := yaml.JSONObjectToYAMLObject(values)
		sortKeys(ordered)
		_ = yamlv2.NewEncoder(hash).Encode(ordered) // What JSON holds always encodes.
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

func sortKeys(value any) {
	switch value := value.(type) {
	case yamlv2.MapSlice:
		slices.SortFunc(value, func(a, b yamlv2.MapItem) int { return cmp.Compare(asText(a.Key), asText(b.Key)) })
		for _, item := range value {
			sortKeys(item.Value)
		}
	case []any:
		for _, item := range value {
			sortKeys(item)
		}
	}
}

// Setter sets the single values of one release, as helm --set does.
type Setter struct{ listItems int }

// maxListItems bounds the sum of the list indexes, each of which makes a list that long.
const maxListItems = 1 << 17

var (
	listIndex = regexp.MustCompile(`\[\+?0*(\d{1,5})\]`)
	// plainWord matches what --set reads as a boolean, null or a small number.
	plainWord = regexp.MustCompile(`^(?i:true|false|null|\d\d?)$`)
)

// Set puts an entry at a path, and returns the texts that would give the entry away. Its errors quote none of them.
func (s *Setter) Set(values map[string]any, path string, entry []byte, literal bool) (sensitive []string, err error) {
	// Helm's parser for literals knows no escapes in paths and damages binary text, so a word stands in for one.
	value, parse := "literal", strvals.ParseInto
	if !literal {
		if entry, err = text.ToUTF8(entry); err != nil {
			return nil, err
		}
		value = string(entry)
		for _, quote := range []string{`"`, `'`} {
			if len(value) > 1 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
				value, parse = strings.Trim(value, `"'`), strvals.ParseIntoString
				break
			}
		}
	}
	_, morePaths, _ := strings.Cut(value, ",")
	for _, index := range listIndex.FindAllStringSubmatch(path+morePaths, -1) {
		length, _ := strconv.Atoi(index[1])
		if s.listItems += length; s.listItems > maxListItems {
			return nil, fmt.Errorf("the list indexes of the target paths add up to more than %d", maxListItems)
		}
	}
	if err := strvals.ParseInto(path+"=x", map[string]any{}); err != nil {
		return nil, fmt.Errorf("targetPath '%s': %w", path, err)
	}
	alone := map[string]any{}
	if parse(path+"="+value, alone) != nil {
		return nil, errors.New("it is not a value that helm --set accepts: escape commas with a backslash, or set literal: true")
	}
	if literal {
		sensitive = []string{string(entry)}
		err = strvals.ParseIntoFile(path+"="+value, values, func([]rune) (any, error) { return string(entry), nil })
	} else {
		// After a comma, a part of the entry becomes a key.
		sensitive = append(Sensitive(alone), value)
		if strings.Contains(morePaths, "=") {
			sensitive = append(sensitive, strings.FieldsFunc(morePaths, func(r rune) bool { return strings.ContainsRune(",=.[]", r) })...)
		}
		sensitive = slices.DeleteFunc(sensitive, plainWord.MatchString)
		err = parse(path+"="+value, values)
	}
	if err != nil {
		return nil, fmt.Errorf("targetPath '%s' does not fit the other values: it takes a scalar, a list or a mapping for another of these", path)
	}
	return sensitive, nil
}
