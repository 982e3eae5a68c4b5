package generate

import (
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// A parameter may be the title of anyone's pull request.
func FuzzAParameterIsNeverReadAsATemplate(f *testing.F) {
	for _, value := range []string{"plain", "", "{{b}}", "{{ .b }}", `{{ fail "run" }}`, "{", "}}", "{{-", "é\n\xff"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if strings.Contains(value, shieldedBrace) {
			t.Skip("it is reserved")
		}
		one, matrix := scopes{{"a": value, "b": "second"}}, scopes{{"a": value}, {"b": "second"}}
		for _, c := range []struct {
			goMode bool
			text   string
			in     scopes
		}{
			{false, "<{{a}}|{{ b }}>", one},
			{false, "<{{a}}|{{ b }}>", matrix},
			{true, "<{{ .a }}|{{ .b }}>", one},
			{true, `<{{ .a }}|{{ "{{ .b }}" }}>`, matrix},
			{true, `<{{ range list .a }}{{ . }}{{ end }}|{{ "{{ .b }}" }}>`, matrix},
		} {
			got, err := newTemplates(&argov1.ApplicationSetSpec{GoTemplate: c.goMode}).fill(c.text, c.in)
			if want := "<" + value + "|second>"; err != nil || got != want {
				t.Errorf("%s in %d scopes gave %q, %v, want %q", c.text, len(c.in), got, err, want)
			}
		}
	})
}

func FuzzTagsChangeOnlyWhereTheyNameAParameter(f *testing.F) {
	for _, text := range []string{"", "{{name}}-{{ name }}", "{{other}}", "{{", "}}{{", "{{{name}}}", "{{ {{name}} }}", "a{{}}b{{name"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := fillTags(text, scopes{{}}); got != text {
			t.Errorf("without parameters, it became %q", got)
		}
		in := scopes{{"name": "web"}}
		if got, want := fillTags("{{ name }}"+text, in), "web"+fillTags(text, in); got != want {
			t.Errorf("after a tag, it became %q, want %q", got, want)
		}
	})
}
