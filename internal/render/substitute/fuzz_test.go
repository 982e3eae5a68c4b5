package substitute

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/internal/redact"
)

func configMapWith(value any) map[string]any {
	return map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"},
		"data": map[string]any{"before": "004", "middle": value, "next": "true"},
	}
}

// substituted fills in a ConfigMap that holds template, with value as the secret variable v.
func substituted(t *testing.T, template, value string) (map[string]any, error) {
	t.Helper()
	types := NewTypes(func(schema.GroupVersion) ([]byte, error) { return nil, nil })
	s, err := New(&Spec{Variables: map[string]string{"v": value}, Secret: map[string]bool{"v": true}}, types, redact.New())
	if err != nil {
		t.Fatal(err)
	}
	object, err := json.Marshal(configMapWith(template))
	if err != nil {
		t.Fatal(err)
	}
	if object, err = s.Object(object); err != nil {
		return nil, err
	}
	return Decode(object)
}

func FuzzAValueChangesOnlyItsOwnField(f *testing.F) {
	for _, value := range []string{
		"plain", "004", "1e3", "true", "", "~", "#password", "a #b", "{a: b}", "[1]", "&a b", "*a", "a: b", "'quoted'", `"open`, "é 😀", "${v}",
		"a\r\nkind:b\n", "a\u0085kind: Secret", "a\u2028kind: Secret", "a\u2029  added: b", "a\u2028b",
	} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) {
			t.Skip("JSON cannot hold it")
		}
		got, err := substituted(t, "${v}", value)
		if err != nil {
			// An error that is the same for another value gives nothing away.
			if _, other := substituted(t, "${v}", "*other"); other == nil || err.Error() != other.Error() {
				t.Errorf("the error depends on the secret: %v", err)
			}
			return
		}
		text := strings.NewReplacer("\n", "", "\r", "", "\u0085", "", "\u2028", "", "\u2029", "").Replace(value)
		want := configMapWith(text)
		if data, _ := got["data"].(map[string]any); isQuoted(text) || meansNull(text) {
			want = configMapWith(data["middle"])
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzDoubledDollarsGiveTheTextBack(f *testing.F) {
	for _, text := range []string{"$", "${v}", "${v:-a} $v $$", "echo \"${HOME}\"\nexit $?\n", "é: ${", "004"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("JSON cannot hold it")
		}
		if got, err := substituted(t, strings.ReplaceAll(text, "$", "$$"), "value"); err != nil || !reflect.DeepEqual(got, configMapWith(text)) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
