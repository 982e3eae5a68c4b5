// Package jsonyaml hands JSON to YAML parsers, which refuse some characters that
// JSON allows and take others for line breaks.
package jsonyaml

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// Convert writes a JSON value as block-style YAML.
func Convert(value []byte) ([]byte, error) {
	return yaml.JSONToYAML(Escape(value))
}

// Decode parses a JSON value, keeping numbers as they are written.
func Decode[T any](encoded []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// Next returns a stream's next document as the JSON that Helm and kubectl make of it, or io.EOF.
func Next(documents *yamlv2.Decoder) ([]byte, error) {
	var parsed any
	if err := documents.Decode(&parsed); err != nil {
		return nil, err
	}
	alone, err := yamlv2.Marshal(parsed)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(alone)
}

// Escape returns JSON that means the same when read as YAML.
func Escape(value []byte) []byte {
	if !bytes.ContainsFunc(value, needsEscape) {
		return value
	}
	var escaped []byte
	for _, r := range string(value) {
		if needsEscape(r) {
			escaped = fmt.Appendf(escaped, `\u%04X`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

func needsEscape(r rune) bool {
	return r >= 0x7F && (r <= 0x9F || r == 0x2028 || r == 0x2029 || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF)
}
