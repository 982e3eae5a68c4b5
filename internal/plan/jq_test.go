package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestJQPaths(t *testing.T) {
	object := map[string]any{"text": "s3cret", "data": map[string]any{"a/b": "x", "c": "y"}, "items": []any{
		map[string]any{"name": "a", "port": int64(80)}, map[string]any{"name": "b", "port": int64(443)}, map[string]any{"name": "c"},
	}}
	for expression, wanted := range map[string]string{
		`.items[] | select(.port > 100)`:                "[/items/1]",
		`.items[] | select(.name | IN("a", "c")).name`:  "[/items/0/name /items/2/name]",
		`.items[] | select([.name] == ["a"])`:           "not a constant",
		`.items[] | select(.name | test("^[bc]")).port`: "[/items/1/port]",
		`.items[] | select(contains({name: "c"}))`:      "[/items/2]",
		`.data["a/b"], .data.absent # A comment.`:       "[/data/a~1b]",
		`.items[-1], .items[7]`:                         "[/items/2]",
		`.items[:2]`:                                    "[/items/0 /items/1]",
		`.items[1:][].name`:                             "[/items/1/name /items/2/name]",
		`.absent[].name`:                                "[]",
		`.text.below`:                                   "[]",
		`.`:                                             "[/data /items /text]",
		`.text | ascii_upcase`:                          "not a field of the object",
		`.items[`:                                       "is not valid",
		` `:                                             "1 to 4096 characters",
		`.a) | (.b`:                                     "is not valid",
		`select(env.HOME)`:                              "cannot use env",
		`select($ENV.HOME)`:                             "cannot use $ENV",
		`input`:                                         "cannot use input",
		`select("x" * 1e9)`:                             "cannot use the operator *",
		`select("\(.)\(.)")`:                            "string interpolation",
		`def f: f; f`:                                   "cannot use def",
		`recurse(.)`:                                    "cannot use recurse",
		strings.Repeat("(., .) | ", 60) + "empty":       "takes longer than 1s",
	} {
		var got []Pointer
		paths, err := JQPaths(expression)
		if err == nil {
			got, err = paths(object)
		}
		slices.SortFunc(got, slices.Compare)
		if err == nil && fmt.Sprint(got) != wanted {
			t.Errorf("%s selects %v, want %s", expression, got, wanted)
		} else if err != nil && (!strings.Contains(err.Error(), wanted) || wanted[0] == '[' || strings.Contains(strings.ToLower(err.Error()), "s3cret")) {
			t.Errorf("%s: got the error %q, want %s", expression, err, wanted)
		}
	}
}
