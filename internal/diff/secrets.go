package diff

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/redact"
)

// A secret this long is found inside a word too. Shorter ones would match everywhere.
const shortestInWord = 4

// Render is what a Masker needs of a render.
type Render struct {
	Objects map[inventory.ID]Object
	Secrets *redact.Values
}

// Provenance is what is known of where values came from.
type Provenance struct {
	// Desired is the render that is shown.
	Desired Render
	// Applied is the revision that the cluster holds, rendered again. It may be empty.
	Applied Render
	// Exact says that Applied is the very render that was last applied, in full.
	Exact bool
	// SecretInputs says that the applier decrypts or reads variables from a Secret. Its
	// live objects may then hold secret values that neither render has any more.
	SecretInputs bool
}

// Masker hides secret values. It is for one goroutine at a time.
type Masker struct {
	from    Provenance
	secrets *redact.Values
	// verdicts remembers isTainted, since objects repeat their keys and values.
	verdicts map[string]bool
}

// NewMasker returns a Masker for the objects of one applier.
func NewMasker(from Provenance) *Masker {
	m := &Masker{from: from, secrets: redact.New(), verdicts: map[string]bool{}}
	m.secrets.Merge(from.Desired.Secrets)
	m.secrets.Merge(from.Applied.Secrets)
	return m
}

// Text returns a message with the secret values in it masked.
func (m *Masker) Text(message string) string { return Scrub(m.secrets, message) }

// Secrets returns a copy of the values that are known to be secret.
func (m *Masker) Secrets() *redact.Values { return redact.New(m.secrets.Reveal()...) }

// Object returns a masked copy of a rendered object.
func (m *Masker) Object(id inventory.ID, object Object) any {
	_, masked, _ := m.mask(id, nil, object)
	return masked
}

// Learn adds the values of a Secret.
func (m *Masker) Learn(secret Object) {
	clear(m.verdicts)
	eachLeaf([]any{secret["data"], secret["stringData"]}, func(text string) {
		m.secrets.Add(text)
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
			m.secrets.Add(string(plain))
		}
	})
}

// Scrub masks secrets in text. It is stricter than redact, which spares a short value inside a word: "pin${PIN}" puts one there.
func Scrub(secrets *redact.Values, text string) string {
	text = secrets.Text(text)
	values := secrets.Reveal()
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= shortestInWord {
			text = strings.ReplaceAll(text, value, redact.Mask)
		}
	}
	return text
}

func (m *Masker) isTainted(text string) bool {
	verdict, found := m.verdicts[text]
	if !found {
		verdict = m.Text(text) != text
		m.verdicts[text] = verdict
	}
	return verdict
}

// holdsSecret reports whether any value in a tree has a secret in it.
func (m *Masker) holdsSecret(tree any) bool {
	found := false
	eachLeaf(tree, func(text string) { found = found || m.isTainted(text) })
	return found
}

func eachLeaf(tree any, visit func(text string)) {
	switch tree := tree.(type) {
	case nil:
	case Object:
		for _, child := range tree {
			eachLeaf(child, visit)
		}
	case []any:
		for _, child := range tree {
			eachLeaf(child, visit)
		}
	default:
		visit(fmt.Sprint(tree))
	}
}
