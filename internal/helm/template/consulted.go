package template

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// Consulted says what a chart wanted to know of the cluster. Other changes there, such as a new CRD, cannot change its output.
type Consulted struct {
	Version, AllAPIs bool
	// APIs are those that it asked for by name, sorted.
	APIs []string
}

// Nothing reports whether the output is the same for any cluster.
func (c Consulted) Nothing() bool { return !c.Version && !c.AllAPIs && len(c.APIs) == 0 }

// Answers returns a text that is equal for two clusters if the chart cannot tell them apart.
func (c Consulted) Answers(kubeVersion string, apiVersions []string) string {
	if !c.Version {
		kubeVersion = ""
	} else if parsed, err := chartutil.ParseKubeVersion(kubeVersion); err == nil {
		kubeVersion = parsed.Version
	}
	if !c.AllAPIs {
		apiVersions = slices.DeleteFunc(slices.Clone(c.APIs), func(api string) bool { return !slices.Contains(apiVersions, api) })
	}
	return fmt.Sprintf("%q %q", kubeVersion, apiVersions)
}

// watchedAPIs is .Capabilities.APIVersions. It must be a list, for templates to range over,
// so its notes go to a variable of the process. A worker runs one job at a time.
type watchedAPIs []string

var noted struct {
	asked   map[string]bool
	printed bool
}

// Has is called by templates.
func (w watchedAPIs) Has(api string) bool {
	noted.asked[api] = true
	return slices.Contains(w, api)
}

// MarshalJSON is called by toYaml and toJson, also on whatever holds the capabilities.
func (w watchedAPIs) MarshalJSON() ([]byte, error) {
	noted.printed = true
	return json.Marshal([]string(w))
}

// watch notes what templates ask about the target, apart from the APIs that the chart itself brings.
func watch(target *cluster, own []string) (finish func() Consulted) {
	noted.asked, noted.printed = map[string]bool{}, false
	target.shown = &struct {
		KubeVersion chartutil.KubeVersion
		APIVersions watchedAPIs
		HelmVersion any
	}{target.capabilities.KubeVersion, watchedAPIs(target.capabilities.APIVersions), target.capabilities.HelmVersion}
	return func() Consulted {
		apis := slices.DeleteFunc(slices.Sorted(maps.Keys(noted.asked)), func(api string) bool { return slices.Contains(own, api) })
		return Consulted{Version: noted.printed, AllAPIs: noted.printed, APIs: apis}
	}
}

var (
	action = regexp.MustCompile(`(?s)\{\{(?:-?\s*/\*.*?\*/|"(?:\\.|[^"\\\n])*"|` + "`[^`]*`" + `|.)*?\}\}`)
	// A text with an action in it is kept, since it may be given to tpl.
	commentOrText = regexp.MustCompile(`(?s)"(?:\\.|[^"\\\n])*"|/\*.*?\*/`)
	// These use chance, the clock or the order of a map.
	volatileCall = regexp.MustCompile(`[^.$\w](rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES|now|ago|keys|values)\b`)
	sortedKeys   = regexp.MustCompile(`\bkeys [^|}]*\|\s*(uniq\s*\|\s*)?sortAlpha`)
)

// actionWords is what the text of a chart's actions gives away, whether or not they run.
type actionWords struct{ volatile, version, allAPIs bool }

// scanActions also reads values and other files, which templates may pass to tpl.
func scanActions(c *chart.Chart, config map[string]any) actionWords {
	var words actionWords
	texts := Sensitive(config)
	eachChart(c, func(c *chart.Chart) {
		texts = append(texts, Sensitive(c.Values)...)
		for _, file := range slices.Concat(c.Templates, c.Files) {
			if !strings.HasSuffix(file.Name, notesFile) && !strings.HasSuffix(file.Name, ".md") {
				texts = append(texts, string(file.Data))
			}
		}
	})
	for _, text := range texts {
		for _, found := range action.FindAllString(text, -1) {
			words.add(found)
		}
	}
	return words
}

func (w *actionWords) add(action string) {
	code := commentOrText.ReplaceAllStringFunc(action, func(found string) string {
		if found[0] == '"' && (strings.Contains(found, "{{") || found == `"KubeVersion"` || found == `"APIVersions"`) {
			return found
		}
		return " "
	})
	w.volatile = w.volatile || volatileCall.MatchString(sortedKeys.ReplaceAllString(code, ""))
	w.version = w.version || strings.Contains(code, "KubeVersion")
	w.allAPIs = w.allAPIs || strings.Count(code, "APIVersions") > strings.Count(code, "APIVersions.Has")
}
