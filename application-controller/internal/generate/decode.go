package generate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v2"
	strictjson "sigs.k8s.io/json"

	"github.com/winchcd/winch/internal/text"
)

// Go prints a float with an exponent from firstExponent on, and one holds every whole number below firstInexact.
const firstExponent, firstInexact = 1e6, 1 << 53

// decodeStrictly refuses unknown fields, which the API server does not look for in a raw one.
func decodeStrictly(encoded []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(encoded, into)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field != "" {
		return fmt.Errorf("%s must be %s, and is of type %s", mismatch.Field, describeType(mismatch.Type), mismatch.Value)
	}
	if err != nil || len(unknown) == 0 {
		return err
	}
	messages := make([]string, len(unknown))
	for i, cause := range unknown {
		messages[i] = cause.Error()
	}
	return errors.New(text.List(messages, ", "))
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	}
	return "a whole number"
}

// convert copies a value into another type by way of JSON. Numbers keep their digits.
func convert(from, into any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return decodeJSON(encoded, into)
}

func decodeJSON(encoded []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// decodeFile is decodeDocument for text as an editor may have saved it.
func decodeFile(content []byte) (any, error) {
	content, err := text.Decode(content)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(content) {
		if number++; !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", number)
		}
	}
	return decodeDocument(content)
}

// decodeDocument reads JSON, or YAML with at most one document that is not empty.
func decodeDocument(content []byte) (any, error) {
	var found any
	// Not all JSON is YAML to the parser.
	if json.Valid(content) {
		err := decodeJSON(content, &found)
		return plain(found), err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document any
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return plain(found), nil
		case err != nil:
			return nil, fmt.Errorf("it is not valid YAML or JSON: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		case document != nil && found != nil:
			return nil, errors.New("it has more than one YAML document: write a list instead")
		case document != nil:
			found = document
		}
	}
}

// plain gives decoded values the types that templates written for Argo CD expect: text keys, and floats.
func plain(value any) any {
	switch v := value.(type) {
	case map[any]any:
		converted := make(object, len(v))
		for key, item := range v {
			converted[fmt.Sprint(key)] = plain(item)
		}
		return converted
	case object:
		for key, item := range v {
			v[key] = plain(item)
		}
	case []any:
		for i, item := range v {
			v[i] = plain(item)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return plain(whole)
		}
		approximate, _ := v.Float64() // Out of range, it is infinite.
		return plain(approximate)
	case int:
		return plain(int64(v))
	case int64:
		if v > -firstInexact && v < firstInexact {
			return plain(float64(v))
		}
	case float64:
		if math.Abs(v) >= firstExponent {
			return largeNumber(v)
		}
	}
	return value
}

// largeNumber is a float that prints in full, so that an account's number does not become 1.23456789012e+11.
type largeNumber float64

func (n largeNumber) String() string { return strconv.FormatFloat(float64(n), 'f', -1, 64) }
