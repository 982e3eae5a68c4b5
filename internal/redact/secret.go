package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// AddLeaves adds every scalar of a decoded JSON value.
func (v *Values) AddLeaves(value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, child := range value {
			v.AddLeaves(child)
		}
	case []any:
		for _, child := range value {
			v.AddLeaves(child)
		}
	case string:
		v.Add(value)
	default:
		asJSON, _ := json.Marshal(value) // It came from JSON.
		v.Add(string(asJSON), fmt.Sprint(value))
	}
}

// AddSecret adds the values of a Secret's manifest, which need not be valid.
func (v *Values) AddSecret(fields map[string]any) {
	for _, section := range []string{"data", "stringData"} {
		v.AddLeaves(fields[section])
		entries, _ := fields[section].(map[string]any)
		for _, value := range entries {
			switch value := value.(type) {
			case string:
				if plain, err := base64.StdEncoding.DecodeString(value); err == nil && section == "data" {
					v.Add(string(plain))
				}
			case map[string]any:
				// An unquoted {password} is read as a key, which the API server's refusal quotes.
				for key := range value {
					v.Add(key)
				}
			}
		}
	}
}
