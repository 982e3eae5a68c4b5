package build

import (
	"cmp"
	"fmt"
	"strings"
)

// Kustomize keeps an object's earlier names in a list with commas, and panics if one holds a comma.
// Such a name is not refused outright: it builds if nothing renames it, and may be ${name,,}.
const commaPanic = "number of previous names, number of previous namespaces"

// noteName remembers the first name with a comma. what is a kind, or a list of generators.
func (f *files) noteName(file, what, name string) {
	if f.comma == "" && strings.Contains(name, ",") {
		f.comma = fmt.Sprintf("%s: the name of %s %q", f.display(file), what, name)
	}
}

// recoverComma turns that panic, and no other, into an error. It must be deferred.
func (f *files) recoverComma(err *error) {
	switch cause := recover(); {
	case cause == nil:
	case strings.Contains(fmt.Sprint(cause), commaPanic):
		*err = fmt.Errorf("%s has a comma, which Kustomize cannot handle", cmp.Or(f.comma, "a name or a namespace in "+f.job.Path))
	default:
		panic(cause)
	}
}
