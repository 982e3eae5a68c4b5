package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gobwas/glob"
	yamlv2 "go.yaml.in/yaml/v2"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/jsonnet"
	"github.com/winchcd/winch/internal/render/jsonyaml"
	"github.com/winchcd/winch/internal/text"
)

const (
	skipMarker = "+argocd:skip-file-rendering"
	skipAdvice = "if it is not a manifest, exclude it or mark it with " + skipMarker
)

var (
	manifestExtensions = []string{".yaml", ".yml", ".json", ".jsonnet"}
	// A file that holds no object is an error only if it has all of these keys.
	manifestKeys = []*regexp.Regexp{keyPattern("apiVersion"), keyPattern("kind"), keyPattern("metadata")}
)

func keyPattern(key string) *regexp.Regexp { return regexp.MustCompile(key + `["']?\s*:`) }

func looksLikeManifest(content []byte) bool {
	return !slices.ContainsFunc(manifestKeys, func(key *regexp.Regexp) bool { return !key.Match(content) })
}

// directory reads a folder of plain manifests and Jsonnet. Kustomize has no part in it, since
// that refuses repeated objects, drops some by their annotations, and reads yes and no as text.
type directory struct {
	finisher
	spec             argov1.Directory
	include, exclude glob.Glob
	found            []Object
}

// document is a decoded value of a file. Its numbers are json.Number.
type document struct {
	// where starts a message about it.
	where string
	value any
}

func (f *files) readDirectory(spec argov1.Directory) (*Output, error) {
	d := &directory{finisher: finisher{files: f}, spec: spec}
	var err error
	if d.include, err = compileGlob("include", spec.Include); err != nil {
		return nil, err
	}
	if d.exclude, err = compileGlob("exclude", spec.Exclude); err != nil {
		return nil, err
	}
	if err := d.walk("."); err != nil {
		return nil, err
	}
	return &Output{Objects: d.found}, nil
}

// compileGlob returns nil for an empty pattern. Wildcards match slashes too.
func compileGlob(field, pattern string) (glob.Glob, error) {
	if pattern == "" {
		return nil, nil
	}
	compiled, err := glob.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("directory.%s: %q is not a glob: %w", field, pattern, err)
	}
	// The library closes what is left open, which would select other files than were meant.
	if count := func(brace string) int { return strings.Count(pattern, brace) - strings.Count(pattern, `\`+brace) }; count("{") > count("}") {
		return nil, fmt.Errorf("directory.%s: %q is not a glob: a { is not closed", field, pattern)
	}
	return compiled, nil
}

// walk takes a folder relative to the job's.
func (d *directory) walk(folder string) error {
	children, err := d.host.List(path.Join(d.job.Path, folder))
	if err != nil {
		return err
	}
	for _, child := range children {
		switch name := path.Join(folder, child.Name); {
		case child.Kind == artifact.Folder && d.spec.Recurse:
			err = d.walk(name)
		case child.Kind == artifact.File && d.selects(name):
			err = d.readFile(path.Join(d.job.Path, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) selects(name string) bool {
	switch {
	case !d.spec.DisableExtensionFilter && !slices.Contains(manifestExtensions, path.Ext(name)):
		return false
	case strings.HasPrefix(path.Base(name), ".argocd-source"), d.exclude != nil && d.exclude.Match(name):
		return false
	}
	return d.include == nil || d.include.Match(name)
}

func (d *directory) readFile(name string) error {
	_, stored, err := d.host.Read(name)
	if err != nil {
		return err
	}
	content, err := text.ToUTF8(stored)
	switch {
	case err != nil && !slices.Contains(manifestExtensions, path.Ext(name)) && !looksLikeManifest(bytes.ReplaceAll(stored, []byte{0}, nil)):
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case bytes.Contains(content, []byte(skipMarker)):
		return nil
	case path.Ext(name) == ".jsonnet":
		if content, err = d.evaluate(name); err != nil {
			return err
		}
	}

	documents, err := d.decode(name, content)
	if !slices.ContainsFunc(documents, isObject) {
		// Broken JSON is an error whatever it holds, as in Argo CD.
		if len(documents) == 0 && err == nil || !looksLikeManifest(content) && (err == nil || path.Ext(name) != ".json") {
			return nil
		}
		if err == nil {
			err = errors.New("it holds no Kubernetes object at its top level")
		}
		return fmt.Errorf("%s: %w; %s", name, err, skipAdvice)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, document := range documents {
		if err := d.add(document.value); err != nil {
			return fmt.Errorf("%s: %s%w", name, document.where, err)
		}
	}
	return nil
}

// isObject is true of an object with a misspelt kind as well, which must not be passed over and then pruned.
func isObject(d document) bool {
	fields, _ := d.value.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	hasKind, hasVersion := fields["kind"] != nil, fields["apiVersion"] != nil
	return hasKind && hasVersion || (hasKind || hasVersion) && (metadata["name"] != nil || fields["items"] != nil)
}

func (d *directory) evaluate(name string) ([]byte, error) {
	program := jsonnet.Program{Entrypoint: name, Libs: []string{d.job.Path}}
	for i, lib := range d.spec.Jsonnet.Libs {
		folder, inside := inArtifact(root + "/" + lib)
		if !inside {
			return nil, fmt.Errorf("directory.jsonnet.libs[%d]: %q is outside the source", i, lib)
		}
		program.Libs = append(program.Libs, folder)
	}
	for _, variable := range d.spec.Jsonnet.ExtVars {
		program.ExtVars = append(program.ExtVars, jsonnet.Variable(variable))
	}
	for _, variable := range d.spec.Jsonnet.TLAs {
		program.TLAs = append(program.TLAs, jsonnet.Variable(variable))
	}
	manifest, err := program.Run(d.host.Read)
	if int64(len(manifest)) > d.job.MaxFileSize {
		return nil, TooLarge("the output of "+name, d.job.MaxFileSize)
	}
	return manifest, err
}

// decode leaves out empty documents. With an error, it returns those that came before it.
func (d *directory) decode(name string, content []byte) ([]document, error) {
	if isJSON := path.Ext(name) == ".json"; isJSON || bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		if documents, err := decodeJSON(content); err == nil || isJSON {
			return documents, err
		}
	}
	return d.decodeYAML(content)
}

func decodeJSON(content []byte) ([]document, error) {
	if !utf8.Valid(content) {
		return nil, errors.New("it is not UTF-8; save the file as UTF-8")
	}
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	for {
		var value any
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			// The parser's message quotes a character, which may be a Secret's.
			end := len(content)
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(content, new(json.RawMessage))); ok {
				end = min(end, int(syntax.Offset))
			}
			return documents, fmt.Errorf("invalid JSON at line %d", 1+bytes.Count(bytes.TrimSuffix(content[:end], []byte("\n")), []byte("\n")))
		}
		if value != nil {
			documents = append(documents, document{value: value})
		}
	}
}

// decodeYAML parses twice: for lines and the size of aliases, and then for the values that kubectl would read.
func (d *directory) decodeYAML(content []byte) ([]document, error) {
	content, err := cleanYAML(content)
	if err != nil {
		return nil, err
	}
	nodes, err := parseDocuments(content, d.job.MaxFileSize)
	if err != nil {
		return nil, err
	}
	var documents []document
	for decoder := yamlv2.NewDecoder(bytes.NewReader(content)); len(documents) < len(nodes); {
		node := nodes[len(documents)]
		if err := checkNotJoined(node); err != nil {
			return documents, err
		}
		next := document{where: fmt.Sprintf("line %d: ", node.Line)}
		encoded, err := jsonyaml.Next(decoder)
		if err != nil {
			// The parser's message quotes the value.
			return documents, fmt.Errorf("%sthe document has a key or value that JSON cannot hold, such as a {{ template }} without quotes", next.where)
		}
		if next.value, err = jsonyaml.Decode[any](encoded); err != nil {
			return documents, err
		}
		if next.value != nil {
			documents = append(documents, next)
		}
	}
	return documents, nil
}

// add takes an object or a List.
func (d *directory) add(value any) error {
	fields, isMap := value.(map[string]any)
	if !isMap {
		return errors.New("not a Kubernetes object: it is not a mapping")
	}
	if len(fields) == 0 {
		return nil
	}
	kind, _ := fields["kind"].(string)
	if items, hasItems := fields["items"]; kind == "List" || hasItems && strings.HasSuffix(kind, "List") {
		return d.addItems(fields, kind, items)
	}
	if version, _ := fields["apiVersion"].(string); strings.HasPrefix(version, "kustomize.config.k8s.io/") {
		return errors.New("a Directory source cannot hold a kustomization; exclude it, or make its folder the path and leave out the directory settings")
	}
	object, _, err := d.identify(fields)
	if err != nil {
		return err
	}
	if object.APIVersion == "v1" && object.Kind == "Secret" {
		d.secrets.Rendered.AddSecret(fields)
		if err := d.checkDecrypted(fields); err != nil {
			return fmt.Errorf("%s %s: %w", object.Kind, object.Name, err)
		}
	}
	if len(d.found) == d.job.MaxObjects {
		return tooManyObjects(d.job.MaxObjects)
	}
	object.JSON, err = json.Marshal(fields)
	d.found = append(d.found, object)
	return err
}

func (d *directory) addItems(list map[string]any, kind string, items any) error {
	members, isList := items.([]any)
	if _, hasItems := list["items"]; !hasItems || !isList && items != nil {
		return fmt.Errorf("the items of a %s must be a list", kind)
	}
	for i, item := range members {
		// The items of a ConfigMapList need not say what they are.
		if fields, _ := item.(map[string]any); len(fields) > 0 && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = strings.TrimSuffix(kind, "List"), list["apiVersion"]
		}
		if err := d.add(item); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}
