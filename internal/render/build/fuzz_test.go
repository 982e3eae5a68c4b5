package build

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

func addManifests(f *testing.F) {
	f.Helper()
	for _, separator := range []string{
		"\n---\n", "\r\n---\r\n", "\r---\r", "\n--- # note\n", "\n---# note\n", "\n\uFEFF---\n", "\u0085---\u0085", "\u2028---\u2028",
		"\n...\n---\n", "\n---\n\n---\n# nothing\n---\n", "\n---\nnull\n--- ",
	} {
		f.Add("kind: A\ntext: |\n  é\n  ---\nlast: 1" + separator + "{kind: B}\n")
	}
}

// An object that Kustomize overlooks would be pruned.
func FuzzKustomizeFindsEveryDocument(f *testing.F) {
	addManifests(f)
	f.Fuzz(func(t *testing.T, file string) {
		clean, err := cleanYAML([]byte(file))
		if err != nil {
			return
		}
		documents, err := parseDocuments(clean, 1<<20)
		notMapping := func(n *yaml.Node) bool { return n.Kind != yaml.MappingNode }
		if err != nil || slices.ContainsFunc(documents, notMapping) || checkSeparators(clean, len(documents)) != nil {
			return
		}
		reader := kio.ByteReader{Reader: bytes.NewReader(clean), OmitReaderAnnotations: true, DisableUnwrapping: true}
		if found, err := reader.Read(); err == nil && len(found) < len(documents) {
			t.Errorf("Kustomize finds %d of the %d documents in %q", len(found), len(documents), clean)
		}
	})
}

func FuzzAFileReadsAlikeHoweverItIsSaved(f *testing.F) {
	addManifests(f)
	f.Fuzz(func(t *testing.T, file string) {
		if !utf8.ValidString(file) || strings.ContainsAny(file, "\x00\r\uFFFD") || strings.HasPrefix(file, "\uFEFF") {
			t.Skip("it is not a plain file to begin with")
		}
		want, err := cleanYAML([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		windows := strings.ReplaceAll(file, "\n", "\r\n")
		savings := []string{windows, "\uFEFF" + file}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
			if err != nil {
				t.Fatal(err)
			}
			savings = append(savings, wide)
		}
		for _, saved := range savings {
			if got, err := cleanYAML([]byte(saved)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%q gave %q, %v, want %q", saved, got, err, want)
			}
		}
	})
}
