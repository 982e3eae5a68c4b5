package generate

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/gosimple/slug"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

const slugLength = 50

var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	keys, get := all["keys"].(func(...object) []string), all["get"].(func(object, string) any)
	maps.Copy(all, template.FuncMap{
		"normalize": normalize, "slugify": slugify,
		"toYaml": toYAML, "fromYaml": fromYAML[object], "fromYamlArray": fromYAML[[]any],
		// Sprig's come in a random order, which would change the Application on every pass.
		"keys": func(dicts ...object) []string { return slices.Sorted(slices.Values(keys(dicts...))) },
		"values": func(dict object) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
		// Sprig's refuse the type that labels, annotations and values have.
		"dig": dig,
		"get": func(dict any, key string) (any, error) {
			fields, err := mapping(dict)
			return get(fields, key), err
		},
		"hasKey": func(dict any, key string) (bool, error) {
			fields, err := mapping(dict)
			_, found := fields[key]
			return found, err
		},
	})
	return all
})

func mapping(value any) (object, error) {
	fields, is := asObject(value)
	if !is && value != nil {
		return nil, fmt.Errorf("a %T is not a mapping", value)
	}
	return fields, nil
}

// dig takes keys, a default and a mapping.
func dig(arguments ...any) (any, error) {
	last := len(arguments) - 1
	if last < 2 {
		return nil, errors.New("it needs at least one key, a default and a mapping")
	}
	value := arguments[last]
	for _, key := range arguments[:last-1] {
		fields, err := mapping(value)
		if err != nil {
			return nil, err
		}
		var found bool
		if value, found = fields[fmt.Sprint(key)]; !found {
			return arguments[last-1], nil
		}
	}
	return value, nil
}

var notInNames = regexp.MustCompile(`[^a-z0-9.-]`)

// normalize makes text fit for the name of an object.
func normalize(text string) string {
	return strings.Trim(prefix(notInNames.ReplaceAllString(strings.ToLower(text), "-"), validation.DNS1123SubdomainMaxLength), "-.")
}

// slugify takes a length and whether to cut between words, both optional, and then the text.
func slugify(arguments ...any) (string, error) {
	length, wholeWords := slugLength, true
	for i, argument := range arguments {
		number, isNumber := argument.(int)
		flag, isFlag := argument.(bool)
		text, isText := argument.(string)
		switch {
		case isText && i == len(arguments)-1 && wholeWords:
			return slugOf(normalize(text), length), nil
		case isText && i == len(arguments)-1:
			return slug.Make(prefix(normalize(text), length)), nil
		case isNumber && i == 0 && number > 0:
			length = number
		case isFlag && i == 1:
			wholeWords = flag
		default:
			return "", fmt.Errorf("argument %d is %#v: %w", i+1, argument, errSlugifyUsage)
		}
	}
	return "", errSlugifyUsage
}

var errSlugifyUsage = errors.New("it takes an optional length, an optional true or false, and then text")

// slugOf makes a DNS label of text, and cuts it between words if it can.
func slugOf(text string, length int) string {
	whole := slug.Make(strings.ReplaceAll(text, "_", "-"))
	if len(whole) <= length {
		return whole
	}
	if end := strings.LastIndexByte(whole[:length+1], '-'); end > 0 {
		return whole[:end]
	}
	return whole[:length]
}

func prefix(text string, length int) string { return text[:min(len(text), length)] }

func toYAML(value any) (string, error) {
	encoded, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(encoded), "\n"), err
}

func fromYAML[T object | []any](text string) (T, error) {
	decoded, err := decodeDocument([]byte(text))
	value, fits := decoded.(T)
	if decoded != nil && !fits {
		err = errors.New("fromYaml reads a mapping, and fromYamlArray a list")
	}
	return value, err
}
