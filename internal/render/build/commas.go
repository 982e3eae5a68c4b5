package build

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Kustomize keeps an object's earlier names in a list with commas, and panics if one holds a comma.
// Such a name is not refused outright: it builds if nothing renames it, and may be ${name,,}.
const commaPanic = "number of previous names, number of previous namespaces"

const hasComma = "has a comma, which Kustomize cannot handle"

// noteName remembers the first name with a comma, which all SOPS ciphertext has. what is a kind, or a list of generators.
func (f *files) noteName(file, what, name string) {
	switch {
	case f.comma != "":
	case strings.Contains(what+name, "ENC[AES256_GCM,"):
		f.comma = f.display(file) + ": Kustomize cannot work on an object whose kind or name is encrypted; " +
			"encrypt only its values, as with sops --encrypted-regex '^(data|stringData)$'"
	case strings.Contains(name, ","):
		f.comma = fmt.Sprintf("%s: the name of %s %q %s", f.display(file), what, name, hasComma)
	}
}

// recoverComma turns that panic, and no other, into an error. It must be deferred.
func (f *files) recoverComma(err *error) {
	switch cause := recover(); {
	case cause == nil:
	case strings.Contains(fmt.Sprint(cause), commaPanic):
		*err = errors.New(cmp.Or(f.comma, "a name or a namespace in "+f.job.Path+" "+hasComma))
	default:
		panic(cause)
	}
}
