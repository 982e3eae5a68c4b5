package build

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/internal/redact"
)

// Secrets are the secret values that a job has met.
type Secrets struct {
	// Rendered may be in the objects.
	Rendered *redact.Values
	// Seen were in the input, and matter only to the job's own errors.
	Seen *redact.Values
}

// NewSecrets returns empty sets.
func NewSecrets() *Secrets {
	return &Secrets{Rendered: redact.New(), Seen: redact.New()}
}

// Scrub masks all of the values in a message.
func (s *Secrets) Scrub(message string) string {
	all := redact.New()
	all.Merge(s.Rendered)
	all.Merge(s.Seen)
	return all.Text(message)
}

func (f *files) noteSecretValues(object *yaml.Node) {
	if scalar(object, "kind") != "Secret" {
		return
	}
	for _, name := range []string{"data", "stringData"} {
		entries := field(object, name)
		if entries == nil {
			continue
		}
		f.secrets.Seen.Add(entries.Value)
		for i, child := range entries.Content {
			if entries.Kind != yaml.MappingNode || i%2 == 1 {
				f.noteScalars(child)
			}
		}
	}
}

// noteScalars includes keys, since an unquoted password that starts with { is read as one.
func (f *files) noteScalars(n *yaml.Node) {
	f.secrets.Seen.Add(n.Value)
	for _, child := range n.Content {
		f.noteScalars(child)
	}
}

// noteGeneratorSecret also notes a value as a secretGenerator writes it, in
// base64 lines of 70 characters.
func (f *files) noteGeneratorSecret(value string) {
	encoded := base64.StdEncoding.AppendEncode(nil, []byte(value))
	f.secrets.Seen.Add(value, string(bytes.Join(slices.Collect(slices.Chunk(encoded, 70)), []byte("\n"))))
}

// valueOf returns the value of KEY=value, or all of a line that has no key.
func valueOf(pair string) string {
	return strings.TrimSpace(pair[strings.Index(pair, "=")+1:])
}
