package charts

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"

	helmyaml "go.yaml.in/yaml/v2"

	"github.com/winchcd/winch/internal/render/jsonyaml"
	"github.com/winchcd/winch/internal/text"
)

// Values are a chart's settings.
type Values map[string]any

// MergeFile lays each document of a values file over v. Mappings are merged, and all else is replaced.
func (v Values) MergeFile(content []byte, limits Limits) error {
	content, err := text.Decode(content)
	if err == nil {
		_, err = limits.measureAliases(content, math.MaxInt)
	}
	if err != nil {
		return err
	}
	// Helm's own parser finds the documents. Kubernetes' splitter changes, and may drop, a last line without a newline.
	for documents := helmyaml.NewDecoder(bytes.NewReader(content)); ; {
		document, err := jsonyaml.Next(documents)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var over map[string]any
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		if decoder.Decode(&over) != nil {
			return errors.New("it is not a mapping of values")
		}
		merge(v, over)
	}
}

func merge(base, over map[string]any) {
	for key, value := range over {
		below, belowIsMap := base[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && belowIsMap {
			merge(below, above)
		} else {
			base[key] = value
		}
	}
}

// SetValues replaces the chart's default values.
func (c *Chart) SetValues(values Values) error {
	encoded, err := json.Marshal(values)
	if err == nil {
		encoded, err = jsonyaml.Convert(encoded)
	}
	if err != nil {
		return err
	}
	c.files[valuesFile] = encoded
	return nil
}
