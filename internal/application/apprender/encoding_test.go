package apprender

import (
	"testing"

	"github.com/winchcd/winch/internal/text/texttest"
)

func TestAChartAndItsValueFilesAsPeopleSaveThem(t *testing.T) {
	const source = `{path: mön chart, helm: {valueFiles: ["../für prod/my é.yaml"]}}`
	clean := chart("app", showValues).with(tree{
		"values.yaml": "a: größer\nb: chart\n", ".argocd-source.yaml": "helm:\n  parameters: [{name: c, value: é}]\n",
	}).in("mön chart").with(tree{"für prod/my é.yaml": "b: |\n  café\n  two\n"})
	for file, content := range clean {
		for way, saved := range texttest.YAML(content) {
			t.Run(file+"/"+way, func(t *testing.T) {
				equal(t, dataOf(t, newApp(t, source, clean.with(tree{file: saved})).render())["values"], `{"a":"größer","b":"café\ntwo\n","c":"é"}`)
			})
		}
		for damage, saved := range map[string]string{"Latin-1": content + "# caf\xE9 noir\n", "cut short": texttest.PowerShell(content)[:9]} {
			t.Run(file+"/"+damage, func(t *testing.T) { newApp(t, source, clean.with(tree{file: saved})).fails(".yaml", "UTF-8") })
		}
	}
}
