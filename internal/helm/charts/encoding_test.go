package charts

import (
	"errors"
	"testing"

	"github.com/winchcd/winch/internal/text/texttest"
)

func TestValuesFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "a: |\n  café\n  two\nb: 1\n"
	for way, saved := range texttest.YAML(clean) {
		c, err := Load(mapSource{"Chart.yaml": texttest.YAML(metadata("app", "1.0.0", ""))[way]}, ".", testLimits, nil)
		if err != nil {
			t.Fatalf("%s: %v", way, err)
		}
		values := Values{}
		err = errors.Join(values.MergeFile([]byte(saved), testLimits), c.SetValues(values), c.Check())
		if got, _ := c.File(valuesFile); err != nil || string(got) != clean {
			t.Errorf("%s: got %q, %v", way, got, err)
		}
	}
	wantError(t, "Latin-1", Values{}.MergeFile([]byte("a: caf\xE9 noir\n"), testLimits), "UTF-8")
	wantError(t, "cut short", Values{}.MergeFile([]byte(texttest.PowerShell(clean)[:9]), testLimits), "UTF-8")
}

func TestOnlyEmptyDocumentsBeforeTheFirstArePassedOver(t *testing.T) {
	for saved, want := range map[string]string{
		"# note\n---\na: 1\n---\n---\nb: 2\n":    "# note\n---\na: 1\n---\n---\nb: 2\n",
		"---\n---a: 1\n":                         "---\n---a: 1\n",
		"--- {a: 1}\n---\nb: 2\n":                "--- {a: 1}\n---\nb: 2\n",
		"--- # one\r\n...\r\n\r\n--- {a: 1}\r\n": "#-- # one\r\n#..\r\n\r\n--- {a: 1}\r\n",
	} {
		if got, err := ForHelm(valuesFile, []byte(saved)); err != nil || string(got) != want {
			t.Errorf("%q became %q, %v; want %q", saved, got, err, want)
		}
	}
}
