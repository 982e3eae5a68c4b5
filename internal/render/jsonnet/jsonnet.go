// Package jsonnet evaluates a Jsonnet program into Kubernetes objects. An
// evaluation cannot be cancelled, so it belongs in a render's worker.
package jsonnet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	gojsonnet "github.com/google/go-jsonnet"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/artifact"
)

const (
	defaultEntrypoint = "main.jsonnet"
	// shownFrames is how much of a stack trace an error carries.
	shownFrames = 6
)

// ReadFunc says what is at a path of the artifact, and returns a file's content.
type ReadFunc func(path string) (artifact.Kind, []byte, error)

// Output is what a program yielded.
type Output struct {
	// Entrypoint is the program's path in the artifact.
	Entrypoint string
	// Manifest holds the objects as YAML documents. It is empty if there are none.
	Manifest []byte
}

// Evaluate runs the program of spec in dir, a folder of the artifact.
func Evaluate(spec kustomizev1.Jsonnet, dir string, read ReadFunc) (Output, error) {
	entrypoint, inside := resolve(dir, cmp.Or(spec.Entrypoint, defaultEntrypoint))
	if !inside {
		return Output{}, fmt.Errorf("spec.jsonnet.entrypoint: %q is outside the source", spec.Entrypoint)
	}
	program := Program{Entrypoint: entrypoint}
	for i, lib := range spec.Libs {
		folder, inside := resolve(dir, lib)
		if !inside {
			return Output{}, fmt.Errorf("spec.jsonnet.libs[%d]: %q is outside the source", i, lib)
		}
		program.Libs = append(program.Libs, folder)
	}
	for name, value := range spec.ExtVars {
		program.ExtVars = append(program.ExtVars, Variable{Name: name, Value: value})
	}
	for name, value := range spec.TLAs {
		program.TLAs = append(program.TLAs, Variable{Name: name, Value: value})
	}
	manifest, err := program.Run(read)
	if errors.Is(err, errNoFile) {
		err = fmt.Errorf("spec.jsonnet.entrypoint: %w", err)
	}
	return Output{Entrypoint: entrypoint, Manifest: manifest}, err
}

// Program is a file to evaluate, with its inputs. Its paths are those of the artifact.
type Program struct {
	Entrypoint string
	// Libs are searched from last to first, as with jsonnet -J.
	Libs          []string
	ExtVars, TLAs []Variable
}

// Variable is an input of a program.
type Variable struct {
	Name, Value string
	// Code reads the value as Jsonnet, and not as text.
	Code bool
}

var errNoFile = errors.New("there is no file")

// Run returns the program's objects as YAML documents.
func (p Program) Run(read ReadFunc) ([]byte, error) {
	imports := newImporter(read)
	imports.libs = slices.Clone(p.Libs)
	slices.Reverse(imports.libs)
	switch file, err := imports.load(p.Entrypoint); {
	case err != nil:
		return nil, err
	case file == nil:
		return nil, fmt.Errorf("%w %s", errNoFile, p.Entrypoint)
	}

	vm := gojsonnet.MakeVM()
	vm.Importer(imports)
	vm.SetTraceOut(io.Discard)
	define(p.ExtVars, vm.ExtVar, vm.ExtCode)
	define(p.TLAs, vm.TLAVar, vm.TLACode)
	program, _, err := vm.ImportAST("", p.Entrypoint)
	if err != nil {
		return nil, fmt.Errorf("jsonnet: %w", err)
	}
	result, err := vm.Evaluate(program)
	if err != nil {
		return nil, fmt.Errorf("jsonnet: %s", explain(err, p.Entrypoint))
	}
	manifest, err := toManifest(result)
	if err != nil {
		return nil, fmt.Errorf("jsonnet: %s: %w", p.Entrypoint, err)
	}
	return manifest, nil
}

func define(variables []Variable, asText, asCode func(name, value string)) {
	for _, variable := range variables {
		if variable.Code {
			asCode(variable.Name, variable.Value)
		} else {
			asText(variable.Name, variable.Value)
		}
	}
}

// resolve joins a name to a folder of the artifact, and reports whether it stays inside.
func resolve(dir, name string) (string, bool) {
	joined := path.Join(dir, name)
	return joined, !path.IsAbs(name) && joined != ".." && !strings.HasPrefix(joined, "../")
}

// explain puts an error on one line, with the innermost places that led to it.
func explain(err error, entrypoint string) string {
	var failure gojsonnet.RuntimeError
	if !errors.As(err, &failure) {
		// The rest of a crash report is a Go stack.
		message, _, _ := strings.Cut(err.Error(), "\n")
		return entrypoint + ": " + message
	}
	var places []string
	for _, frame := range slices.Backward(failure.StackTrace) {
		// Frames such as "During evaluation" are the library's own.
		place := frame.Loc.String()
		isUsers := place != "" && !strings.HasPrefix(place, "<std>") && !strings.HasPrefix(place, "During ")
		if isUsers && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		return entrypoint + ": " + failure.Msg
	}
	return fmt.Sprintf("%s: %s (at %s)", entrypoint, failure.Msg, strings.Join(places[:min(len(places), shownFrames)], ", from "))
}
