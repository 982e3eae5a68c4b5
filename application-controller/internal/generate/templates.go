package generate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// templates fills in text, in the set's mode.
type templates struct {
	goMode  bool
	options []string
	parsed  map[parsedKey]*template.Template
}

type parsedKey struct {
	text     string
	shielded bool
}

// scopes are the sets of parameters that a text can see, the outermost matrix's first. The first to have a key wins.
type scopes []object

func (s scopes) with(parameters object) scopes { return append(slices.Clip(s), parameters) }

func (s scopes) merged() object {
	if len(s) == 1 {
		return s[0]
	}
	return overlay(s[1:].merged(), s[0])
}

func newTemplates(spec *argov1.ApplicationSetSpec) *templates {
	return &templates{goMode: spec.GoTemplate, options: spec.GoTemplateOptions, parsed: map[parsedKey]*template.Template{}}
}

// shape returns nested parameters as this mode has them.
func (t *templates) shape(nested object) object {
	if t.goMode {
		return nested
	}
	return flatten(nested)
}

// fillAll fills in each string and key of a decoded value by itself, so that no parameter can add a field.
func (t *templates) fillAll(value any, field string, in scopes) (any, error) {
	switch v := value.(type) {
	case string:
		filled, err := t.fill(v, in)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		return filled, nil
	case []any:
		filled := make([]any, len(v))
		for i, item := range v {
			var err error
			if filled[i], err = t.fillAll(item, fmt.Sprintf("%s[%d]", field, i), in); err != nil {
				return nil, err
			}
		}
		return filled, nil
	case object:
		return t.fillObject(v, field, in)
	}
	return value, nil
}

func (t *templates) fillObject(fields object, field string, in scopes) (object, error) {
	filled := make(object, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		inner := field + "." + key
		name, err := t.fill(key, in)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", inner, err)
		}
		if _, taken := filled[name]; taken {
			return nil, fmt.Errorf("%s: two keys become %q", field, name)
		}
		if filled[name], err = t.fillAll(fields[key], inner, in); err != nil {
			return nil, err
		}
	}
	return filled, nil
}

// fillTyped returns a copy of a part of a generator, with its text filled in.
func fillTyped[T any](t *templates, given *T, field string, in scopes) (*T, error) {
	if given == nil || len(in) == 0 {
		return given, nil
	}
	var decoded any
	if err := convert(given, &decoded); err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	decoded, err := t.fillAll(decoded, field, in)
	if err != nil {
		return nil, err
	}
	filled := new(T)
	if err := convert(decoded, filled); err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return filled, nil
}

func (t *templates) fill(text string, in scopes) (string, error) {
	switch {
	case !strings.Contains(text, "{{") || len(in) == 0:
		return text, nil
	case !t.goMode:
		return fillTags(text, in), nil
	case len(in) == 1:
		return t.execute(text, in[0], false)
	}
	// Argo CD makes one pass for each scope, and its users escape the actions that are meant for a later one.
	for ; len(in) > 0 && strings.Contains(text, "{{"); in = in[1:] {
		var err error
		if text, err = t.execute(text, in.merged(), true); err != nil {
			return "", err
		}
	}
	return unshield(text), nil
}

// fillTags replaces each {{key}} that names a parameter, and leaves the others as they are.
func fillTags(text string, in scopes) string {
	var filled strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "{{")
		tag, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return filled.String() + text
		}
		value := "{{" + tag + "}}"
		for _, parameters := range in {
			if known, found := parameters[strings.TrimSpace(tag)].(string); found {
				value = known
				break
			}
		}
		filled.WriteString(before + value)
		text = after
	}
}

// withoutName drops the empty name of a template from its errors.
var withoutName = strings.NewReplacer("template: :", "line ", `executing "" `, "")

func (t *templates) execute(text string, parameters object, shielded bool) (string, error) {
	key := parsedKey{text, shielded}
	parsed := t.parsed[key]
	if parsed == nil {
		var err error
		if parsed, err = template.New("").Funcs(functions()).Option(t.options...).Parse(text); err != nil {
			return "", errors.New(withoutName.Replace(err.Error()))
		}
		if shielded {
			shield(parsed)
		}
		t.parsed[key] = parsed
	}
	var filled strings.Builder
	if err := parsed.Execute(&filled, parameters); err != nil {
		return "", errors.New(withoutName.Replace(err.Error()))
	}
	return filled.String(), nil
}
