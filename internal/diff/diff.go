// Package diff shows how live objects differ from desired ones, with secret
// values masked. Only a Masker makes what the writers print.
package diff

import (
	"fmt"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/redact"
)

const contextLines = 3

// Object is an object as decoded JSON.
type Object = map[string]any

// Change is what a sync would do to one object. It holds secret values.
type Change struct {
	ID   inventory.ID
	Kind meta.DifferenceKind
	// Live is nil for a creation, and Desired for a prune.
	Live, Desired Object
	// Note says what is special about the change.
	Note string
	// Err says why the object could not be compared.
	Err error
}

// Entry is a Change that is fit to show: it holds no secret value and no control character.
type Entry struct {
	// Title is "group/Kind namespace/name".
	Title string
	Kind  meta.DifferenceKind
	Note  string
	// Problem says why the object could not be compared.
	Problem string
	// Lines are the hunks of a unified diff. Each starts with "@@", "-", "+" or a space.
	Lines []string
}

// Entries compares and masks. It takes all changes at once, because the value
// of one's live Secret may stand in another.
func (m *Masker) Entries(changes []Change) ([]Entry, error) {
	for _, change := range changes {
		if change.ID.IsSecret() {
			m.Learn(change.Live)
			m.Learn(change.Desired)
		}
	}
	entries := make([]Entry, len(changes))
	for i, change := range changes {
		var err error
		if entries[i], err = m.entry(change); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (m *Masker) entry(change Change) (Entry, error) {
	id := change.ID
	entry := Entry{Title: printable(fmt.Sprintf("%s/%s %s/%s", id.Group, id.Kind, m.Text(id.Namespace), m.Text(id.Name))), Kind: change.Kind}
	live, desired, hidden := m.mask(id, authored(change.Live), authored(change.Desired))

	// The server may quote any value that was just hidden.
	quotable := redact.New(hidden...)
	quotable.Merge(m.secrets)
	message := func(text string) string { return printable(strings.Join(strings.Fields(Scrub(quotable, text)), " ")) }
	entry.Note = message(change.Note)
	if change.Err != nil {
		entry.Problem = message(change.Err.Error())
		return entry, nil //nolint:nilerr // The error is what this entry shows.
	}

	before, err := lines(live)
	if err != nil {
		return entry, fmt.Errorf("%s: %w", entry.Title, err)
	}
	after, err := lines(desired)
	if err != nil {
		return entry, fmt.Errorf("%s: %w", entry.Title, err)
	}
	entry.Lines = hunks(before, after)
	if len(entry.Lines) == 0 && entry.Note == "" {
		entry.Note = "only fields that are not shown differ"
	}
	return entry, nil
}

// authored returns a copy without what the API server and controllers write.
func authored(object Object) Object {
	if object == nil {
		return nil
	}
	object = runtime.DeepCopyJSON(object)
	delete(object, "status")
	for _, field := range []string{
		"managedFields", "uid", "resourceVersion", "generation", "selfLink",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	return object
}

func lines(object any) ([]string, error) {
	if object == nil {
		return nil, nil
	}
	text, err := YAML(object)
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n"), err
}

func hunks(before, after []string) []string {
	var out []string
	add := func(prefix string, lines []string) {
		for _, line := range lines {
			out = append(out, prefix+line)
		}
	}
	for _, group := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		first, last := group[0], group[len(group)-1]
		out = append(out, fmt.Sprintf("@@ -%s +%s @@", span(first.I1, last.I2), span(first.J1, last.J2)))
		for _, op := range group {
			if op.Tag == 'e' {
				add(" ", before[op.I1:op.I2])
				continue
			}
			add("-", before[op.I1:op.I2])
			add("+", after[op.J1:op.J2])
		}
	}
	return out
}

func span(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}
