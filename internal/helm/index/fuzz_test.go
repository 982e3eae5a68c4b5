package index

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func addIndexes(f *testing.F) {
	f.Helper()
	for _, text := range []string{
		plain, strings.ReplaceAll(plain, "\n", "\r\n"), "\uFEFF" + plain, "---\n" + plain + "...\n", plain[:len(plain)/2],
		head + "  a:\n  - &first {name: a, version: 1.0.0, urls: [u]}\n  - <<: *first\n    version: 1.1.0\n",
		head + "  a:\n" + entry("a", "1.0.0") + "    description: |\n      - not a version\n" + entry("a", "broken") + entry("a", "1.1.0"),
		`{"apiVersion": "v1", "entries": {"a": [{"name": "a", "version": 1.10, "urls": ["u"]}, 7], "b": null}}`,
	} {
		f.Add(text)
	}
}

func FuzzAStreamReadsAsTheWholeDocumentDoes(f *testing.F) {
	addIndexes(f)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\uFEFF") || strings.HasPrefix(strings.TrimSpace(text), "{") {
			t.Skip("other encodings and JSON do not reach the splitter as they are")
		}
		want, err := convertWhole(t, text)
		if err != nil {
			return
		}
		if got, _, err := convert(t, text); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	})
}

func FuzzEveryConvertedVersionCanBeSelected(f *testing.F) {
	addIndexes(f)
	f.Fuzz(func(t *testing.T, text string) {
		converted, summary, err := convert(t, text)
		if err != nil {
			return
		}
		// Maps, since a struct would also take keys in another letter case.
		var whole struct{ Entries map[string][]map[string]any }
		decoder := json.NewDecoder(bytes.NewReader(converted))
		decoder.UseNumber()
		catalog, err := NewCatalog(bytes.NewReader(converted))
		if err = errors.Join(err, decoder.Decode(&whole)); err != nil {
			t.Fatalf("%v, in %s", err, converted)
		}
		defer catalog.Close()
		count := 0
		for name, versions := range whole.Entries {
			count += len(versions)
			for _, listed := range versions {
				version, _ := listed["version"].(string)
				got, err := catalog.Select(name, version)
				if err != nil || got.Version != version || len(got.URLs) == 0 || slices.Contains(got.URLs, "") {
					t.Errorf("version %q of %q gave %+v, %v", version, name, got, err)
				}
			}
		}
		if count != summary.Versions {
			t.Errorf("%d versions were written, and %d counted", count, summary.Versions)
		}
	})
}
