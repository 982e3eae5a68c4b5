// Package substitute replaces ${variables} in rendered objects.
package substitute

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render/jsonyaml"
)

// Spec says what to substitute.
type Spec struct {
	Variables map[string]string
	// Secret holds the names whose values came from a Secret.
	Secret map[string]bool
	// Always substitutes even when there are no variables, so that defaults apply.
	Always bool
	// Strict fails on a variable that has neither a value nor a default.
	Strict bool
}

var (
	validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// expression matches one that holds no other, and captures the variable.
	expression = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)[^{}]*\}`)
	// lineBreaks removes all that YAML 1.1 knows. One would end the line that a value lands in, and let the rest add fields.
	lineBreaks = strings.NewReplacer("\n", "", "\r", "", "\u0085", "", "\u2028", "", "\u2029", "")
)

// Substituter applies a Spec to the objects of one render.
type Substituter struct {
	spec    Spec
	types   *Types
	secrets *redact.Values
}

// New checks spec. It returns nil if there is nothing to substitute. What is
// derived from secret variables is added to secrets.
func New(spec *Spec, types *Types, secrets *redact.Values) (*Substituter, error) {
	if spec == nil || len(spec.Variables) == 0 && !spec.Always {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Variables)) {
		if !validName.MatchString(name) {
			return nil, fmt.Errorf("variable name %q is invalid: it must match %s", name, validName)
		}
	}
	s := &Substituter{spec: *spec, types: types, secrets: secrets}
	for name, secret := range spec.Secret {
		if value, _ := s.lookup(name); secret {
			secrets.Add(spec.Variables[name], value)
		}
	}
	return s, nil
}

func (s *Substituter) lookup(name string) (string, bool) {
	value, found := s.spec.Variables[name]
	return lineBreaks.Replace(value), found || !s.spec.Strict
}

// Object substitutes in the YAML text of an object, given and returned as JSON.
func (s *Substituter) Object(object []byte) ([]byte, error) {
	if !bytes.Contains(object, []byte("$")) {
		return object, nil
	}
	text, err := jsonyaml.Convert(object)
	if err != nil {
		return nil, err
	}
	replaced, err := envsubst.Eval(string(text), s.lookup)
	if err != nil {
		return nil, s.withoutSecretNames(err)
	}
	if replaced == string(text) {
		return object, nil
	}
	s.noteDerivedSecrets(string(text))
	typed, err := yaml.YAMLToJSON([]byte(replaced))
	if err != nil {
		return nil, s.explainBrokenYAML(string(text))
	}
	before, err := Decode(object)
	if err != nil {
		return nil, err
	}
	after, err := Decode(typed)
	if err != nil {
		return nil, err
	}
	if err := s.keepText(before, after); err != nil {
		return nil, err
	}
	return json.Marshal(after)
}

// Undefined lists the variables that would each fail an object, given as JSON, under a strict Spec.
func Undefined(object []byte, variables map[string]string) []string {
	if !bytes.Contains(object, []byte("${")) {
		return nil
	}
	text, err := jsonyaml.Convert(object)
	var names []string
	for err == nil {
		var last string
		_, failure := envsubst.Eval(string(text), func(name string) (string, bool) {
			last = name
			value, found := variables[name]
			return value, found || slices.Contains(names, name)
		})
		if _, found := variables[last]; failure == nil || last == "" || found || slices.Contains(names, last) {
			break
		}
		names = append(names, last)
	}
	return names
}

// withoutSecretNames handles a decrypted password that happens to hold "${x}":
// naming the missing variable would give away a piece of it.
func (s *Substituter) withoutSecretNames(err error) error {
	_, rest, _ := strings.Cut(err.Error(), `"`)
	name := strings.TrimSuffix(rest, `"`)
	inSecret := func(value string) bool {
		return strings.Contains(value, "${"+name) || strings.Contains(value, "${#"+name)
	}
	if name != "" && slices.ContainsFunc(s.secrets.Reveal(), inSecret) {
		return errors.New("a secret value refers to a variable that is not set; set it, write $$ for $, or disable substitution for the object")
	}
	return err
}

// noteDerivedSecrets covers forms such as ${password^^} and ${password:0:8}.
func (s *Substituter) noteDerivedSecrets(text string) {
	for _, match := range expression.FindAllStringSubmatch(text, -1) {
		if !s.spec.Secret[match[1]] {
			continue
		}
		value, err := envsubst.Eval(match[0], s.lookup)
		if err != nil {
			continue
		}
		s.secrets.Add(value)
		// YAML may drop quotes or a comment from the value, or respell a number.
		var parsed any
		if yaml.Unmarshal([]byte(value), &parsed) == nil {
			s.secrets.AddLeaves(parsed)
		}
	}
}

// explainBrokenYAML names the variables to blame. The parser's own message is
// not passed on, because it may quote any piece of a value.
func (s *Substituter) explainBrokenYAML(text string) error {
	var blamed []string
	for _, match := range expression.FindAllStringSubmatch(text, -1) {
		if name := match[1]; !slices.Contains(blamed, name) && s.breaksYAML(text, name) {
			blamed = append(blamed, name)
		}
	}
	if len(blamed) == 0 {
		return errors.New("the substituted text is not valid YAML")
	}
	return fmt.Errorf("the value of ${%s} is not valid YAML where it is used; put quotes inside the value",
		strings.Join(blamed, "}, ${"))
}

func (s *Substituter) breaksYAML(text, name string) bool {
	replaced, err := envsubst.Eval(text, func(other string) (string, bool) {
		if other == name {
			return s.lookup(name)
		}
		return other, true
	})
	if err != nil {
		return false
	}
	_, err = yaml.YAMLToJSON([]byte(replaced))
	return err != nil
}

// keepText undoes what YAML made of substituted text in after: a type, where a
// string is needed, and anywhere the loss of a comment, a tag or an anchor.
func (s *Substituter) keepText(before, after map[string]any) error {
	apiVersion, _ := after["apiVersion"].(string)
	kind, _ := after["kind"].(string)
	var failure error
	var visit func(before, after any, path []string) any
	visit = func(before, after any, path []string) any {
		switch before := before.(type) {
		case map[string]any:
			fields, _ := after.(map[string]any)
			for key, child := range before {
				key = s.keepKey(key, before, fields)
				if value, found := fields[key]; found {
					fields[key] = visit(child, value, append(path, key))
				}
			}
		case []any:
			items, _ := after.([]any)
			for i := range min(len(before), len(items)) {
				items[i] = visit(before[i], items[i], append(path, listItem))
			}
		case string:
			text := s.text(before)
			_, isText := after.(string)
			switch {
			case isText && (text == before || isQuoted(text)), after == nil && meansNull(text), failure != nil:
				return after
			case isText, after == nil:
				return text
			}
			var mustBeText bool
			if mustBeText, failure = s.types.isString(apiVersion, kind, path); mustBeText {
				return text
			}
		}
		return after
	}
	visit(before, after, nil)
	return failure
}

// keepKey returns a key of before as it is in after, where it first undoes a
// respelling such as 004 to 4.
func (s *Substituter) keepKey(template string, before, after map[string]any) string {
	key := s.text(template)
	if _, found := after[key]; found || key == template {
		return key
	}
	var parsed map[string]any
	_ = yaml.Unmarshal([]byte(key+": 0"), &parsed) // A key that does not parse was not respelled.
	for respelled := range parsed {
		value, found := after[respelled]
		if _, another := before[respelled]; isQuoted(key) || !found || another {
			return respelled
		}
		delete(after, respelled)
		after[key] = value
	}
	return key
}

var quoted = regexp.MustCompile(`^\s*("(\\.|[^"\\])*"|'(''|[^'])*')\s*$`)

// isQuoted recognises the way to make a value text in Flux: quotes inside it.
func isQuoted(text string) bool { return quoted.MatchString(text) }

// meansNull tells a null that leaves a field out on purpose from one that YAML
// made of a value such as #password.
func meansNull(text string) bool {
	return slices.Contains([]string{"", "~", "null"}, strings.ToLower(strings.TrimSpace(text)))
}

// text substitutes in a single key or value.
func (s *Substituter) text(template string) string {
	if !strings.Contains(template, "$") {
		return template
	}
	// envsubst takes a zero byte for the end of its input.
	pieces := strings.Split(template, "\x00")
	for i, piece := range pieces {
		var err error
		if pieces[i], err = envsubst.Eval(piece, s.lookup); err != nil {
			return template
		}
	}
	return strings.Join(pieces, "\x00")
}

// Decode parses a JSON object, keeping numbers as they are written.
func Decode(object []byte) (map[string]any, error) {
	fields, err := jsonyaml.Decode[map[string]any](object)
	if err != nil {
		return nil, fmt.Errorf("not a JSON object: %w", err)
	}
	return fields, nil
}
