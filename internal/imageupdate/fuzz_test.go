package imageupdate

import (
	"strings"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

func FuzzOnlyTheMarkedBytesChange(f *testing.F) {
	for _, around := range [][2]string{
		{"", ""}, {"# head\r\n\r\na:   [ 1,2 ]  \r", "# foot"}, {bom + "名前: 😀", "b: 'it''s'"}, {"a: &x 1\n---", "---\nb: {}\n"},
		{"{a: 1,", "}"}, {"a: 'one", "two'"}, {"a: |\n  text", "b: >-\n  more\n"}, {"a: \"x\u2028y\"", "b: [unclosed"},
	} {
		f.Add(around[0], around[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if rest := before + "\n" + after; mayHoldMarker([]byte(rest)) || strings.Contains(rest, "old") {
			t.Skip("the marked line must be the only one")
		}
		with := func(tag string) string { return before + marked("\ntag: "+tag+" <api:tag>\n") + after }
		got, problems := updated(t, with("old"), shop)
		if got == with("v2") {
			return
		}
		if got != with("old") {
			t.Fatalf("%q became %q", with("old"), got)
		}
		var fields map[string]any
		if yaml.Unmarshal([]byte(got), &fields) == nil && fields["tag"] == "old" && len(problems) == 0 {
			t.Errorf("the marker in %q is passed over in silence", got)
		}
	})
}

func FuzzATagReadsBackAsText(f *testing.F) {
	for _, tag := range []string{"v2", "1.10", "004", "0x1f", "1_000", "1e3", "true", "no", "null", "2026-01-02", "a: b", "it's", `a"\`, "a\nb: c"} {
		f.Add(tag)
	}
	f.Fuzz(func(t *testing.T, tag string) {
		if tag == "" || tag == "old" {
			t.Skip("there is nothing to write")
		}
		for _, old := range []string{"old", `"old"`, "'old'"} {
			before := marked("tag: " + old + " <api:tag>\nnext: kept\n")
			got, problems := updated(t, before, withTag(tag))
			if got == before && len(problems) > 0 {
				continue
			}
			// This is the parser that Helm and kubectl use, and not the one that checked the edit.
			var fields map[string]any
			if err := yaml.Unmarshal([]byte(got), &fields); err != nil || len(fields) != 2 || fields["tag"] != tag || fields["next"] != "kept" {
				t.Errorf("%q reads as %#v, %v", got, fields, err)
			}
		}
	})
}

func FuzzATemplateGivesAMessageThatGitTakes(f *testing.F) {
	for _, source := range []string{
		"", "Update\n\nimages", `{{ .AutomationObject }} {{ .Values.cluster | upper }}`, `{{ .Updated }}`, `{{ "\x00" }}`, `{{ "\xff" }}`, `{{ " " }}`,
		`{{ range .Changed.Changes }}{{ .OldValue }} -> {{ println .NewValue }}{{ end }}`, `{{ repeat 9999999 "a" }}`, `{{ printf "%9999d" 1 }}`,
		`{{ $s := "ab" }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}`, `{{ $d := dict }}{{ set $d "a" $d | toJson }}`, `{{ if }}`,
	} {
		f.Add(source)
	}
	update := plan(f, tree("a.yaml", marked("kind: Pod\nmetadata: {name: web}\ntag: v1 <api:tag>\n")), ".", shop)
	f.Fuzz(func(t *testing.T, source string) {
		switch message, err := render(t.Context(), source, update); {
		case err != nil:
			if message != "" || len(err.Error()) > maxErrorLength {
				t.Errorf("got a message of %d bytes, and an error of %d: %.200v", len(message), len(err.Error()), err)
			}
		case len(message) > maxValueSize, !utf8.ValidString(message), strings.Contains(message, "\x00"), strings.TrimSpace(message) == "":
			t.Errorf("got %.200q, of %d bytes", message, len(message))
		case source != "" && !strings.Contains(source, "{{") && message != strings.ToValidUTF8(source, "\uFFFD"):
			t.Errorf("plain text became %q", message)
		}
	})
}
