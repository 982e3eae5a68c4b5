package template

import (
	"maps"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/text/texttest"
)

func TestAChartAsPeopleSaveIt(t *testing.T) {
	clean := tree{
		"Chart.yaml":             chartYAML + "description: é\n",
		"values.yaml":            "note: |\n  café\n  two\n",
		"values.schema.json":     "{\n\"required\": [\"note\"]\n}\n",
		"templates/_helpers.tpl": "{{- define \"city\" -}}\nKöln\n{{- end }}\n",
		"templates/my é.yaml": configMap("a", `note: {{ quote .Values.note }}, about: {{ .Chart.Description }}, city: {{ include "city" . }}`) +
			"---\n" + configMap("b", ""),
		"charts/sub/Chart.yaml":       strings.Replace(chartYAML, "app", "sub", 1),
		"charts/sub/values.yaml":      "size: größer\n",
		"charts/sub/templates/t.yaml": configMap("sub", "size: {{ .Values.size }}"),
	}
	want := decode(t, helmTemplate(t, clean.write(t)))
	equal(t, 3, len(want))
	for file, content := range clean {
		savings := texttest.YAML(content)
		if !strings.HasSuffix(file, ".yaml") {
			maps.DeleteFunc(savings, func(way, _ string) bool { return texttest.Encodings[way] == nil })
		}
		for way, saved := range savings {
			t.Run(file+"/"+way, func(t *testing.T) {
				files := maps.Clone(clean)
				files[file] = saved
				equal(t, want, decode(t, mustRender(t, files.request(t)).Manifest))
			})
		}
		t.Run(file+"/cut short", func(t *testing.T) {
			files := maps.Clone(clean)
			files[file] = texttest.PowerShell(content)[:9]
			mustFail(t, files.request(t), file, "save it as UTF-8")
		})
	}
}

// A checksum that differed from Helm's would restart pods.
func TestTemplatesKeepTheirCRLFAndOtherFilesTheirBytes(t *testing.T) {
	dir := tree{
		"Chart.yaml": chartYAML, "files/values.yaml": texttest.PowerShell("a: é\n"), "templates/_a.tpl": "{{ define \"a\" }}1\r\n2\r\n{{ end }}",
		"templates/t.yaml": configMap("a", `sum: {{ include "a" . | sha256sum }}, file: {{ .Files.Get "files/values.yaml" | b64enc | quote }}`),
	}.write(t)
	equal(t, decode(t, helmTemplate(t, dir)), decode(t, mustRender(t, requestFor(dir)).Manifest))
}
