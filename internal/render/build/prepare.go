package build

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/text"
)

// prepare makes a file fit for Kustomize, according to what it is used for.
func (f *files) prepare(name string, data []byte) ([]byte, error) {
	u := f.uses[name]
	if isKustomization(name) && u == 0 {
		k, cleaned, err := f.parseKustomization(name, data)
		if err != nil {
			return nil, err
		}
		return cleaned, f.noteUses(k, name)
	}
	if isKustomization(name) {
		// Something names it as a file, but its folder may be a base as well.
		if k, _, err := f.parseKustomization(name, data); err == nil {
			if err := f.noteUses(k, name); err != nil {
				return nil, err
			}
		}
	}

	var err error
	if f.decrypter != nil && u&useDecrypted != 0 {
		if data, err = f.decrypt(name, data); err != nil {
			return nil, err
		}
	}
	if u&useSecret != 0 && u&useData != 0 {
		f.noteGeneratorSecret(string(data))
	}
	var cleaned []byte
	switch {
	case u&(useObjects|usePlugins|usePatch|useConfig) != 0:
		cleaned, err = f.prepareYAML(name, data, u)
	case u&useEnv != 0:
		cleaned, err = f.prepareEnv(data, u)
	default:
		return data, nil
	}
	if err != nil || u&useData == 0 {
		return cleaned, err
	}
	// Data stays as it is, which is safe for another use only if Kustomize
	// itself copes with the difference.
	if !bytes.Equal(plainLineEnds(cleaned), spaceSeparators(plainLineEnds(bytes.TrimPrefix(data, utf8BOM)))) {
		return nil, errors.New("the file is both a generator's data and a manifest, so it must be saved as UTF-8 with LF or CRLF line ends, and name every object")
	}
	return data, nil
}

func (f *files) decrypt(name string, data []byte) ([]byte, error) {
	// An encrypted file is text, whatever it holds.
	text, err := text.ToUTF8(data)
	if err != nil {
		return data, nil //nolint:nilerr // Binary data is not encrypted.
	}
	plain, encrypted, err := f.decrypter.File(name, plainLineEnds(text))
	if !encrypted {
		return data, err
	}
	return plain, err
}

func (f *files) prepareYAML(name string, data []byte, u use) ([]byte, error) {
	data, err := cleanYAML(data)
	if err != nil {
		return nil, err
	}
	documents, err := parseDocuments(data, f.job.MaxFileSize)
	if err != nil {
		// Kustomize reads JSON patches and schemas with a JSON parser.
		if u&(useObjects|usePlugins) == 0 && json.Valid(data) {
			return data, nil
		}
		return nil, err
	}
	if err := checkSeparators(data, len(documents)); err != nil {
		return nil, err
	}
	for _, document := range documents {
		if err := checkNotJoined(document); err != nil {
			return nil, err
		}
		for _, object := range objectsIn(document) {
			f.noteSecretValues(object)
		}
		if u&useObjects != 0 {
			if err := f.noteObject(name, document); err != nil {
				return nil, err
			}
		}
	}
	if u&useObjects == 0 {
		return data, nil
	}
	return f.withTemporaryNames(name, data, documents)
}

// listItems returns nil unless Kustomize takes the object for a List.
func listItems(object *yaml.Node) *yaml.Node {
	if !strings.HasSuffix(scalar(object, "kind"), "List") {
		return nil
	}
	return field(object, "items")
}

// checkNotJoined refuses two objects or Lists that read as one mapping, of which
// Kustomize would keep one.
func checkNotJoined(object *yaml.Node) error {
	for _, key := range repeatedKeys(dealias(object)) {
		if key.Value == "kind" || key.Value == "items" {
			return fmt.Errorf("line %d: %s is given twice; is a --- missing between two objects?", key.Line, key.Value)
		}
	}
	if items := listItems(object); items != nil {
		for _, item := range items.Content {
			if err := checkNotJoined(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteObject checks a resource while its file and line are still known.
func (f *files) noteObject(file string, object *yaml.Node) error {
	if object.Kind == yaml.MappingNode && len(object.Content) == 0 {
		return nil
	}
	kind, name := scalar(object, "kind"), scalar(field(object, "metadata"), "name")
	if items := listItems(object); items != nil {
		if items.Kind != yaml.SequenceNode && items.Tag != yaml.NodeTagNull {
			return fmt.Errorf("line %d: the items of a %s must be a list", items.Line, kind)
		}
		for _, item := range items.Content {
			annotations := field(field(item, "metadata"), "annotations")
			if field(object, "sops") != nil && !strings.EqualFold(scalar(annotations, kustomizev1.DecryptKey), disabled) {
				return fmt.Errorf("line %d: a %s encrypted with SOPS cannot be decrypted, since a build takes it apart; encrypt its items as separate documents", object.Line, kind)
			}
			if err := f.noteObject(file, item); err != nil {
				return err
			}
		}
		return nil
	}
	switch {
	case strings.HasPrefix(scalar(object, "apiVersion"), "kustomize.config.k8s.io/") && name == "":
		return errors.New("a kustomization file must be named kustomization.yaml, kustomization.yml or Kustomization")
	case kind == "":
		return fmt.Errorf("line %d: not a Kubernetes object: it has no kind", object.Line)
	case name == "" && !needsName(object) && !strings.HasSuffix(kind, "List"):
		return fmt.Errorf("line %d: the %s has no metadata.name", object.Line, kind)
	}
	if name != "" {
		f.origins[kind+"/"+name] = file
		f.noteName(file, kind, name)
	}
	if f.duplicateKey == nil {
		if key := firstRepeatedKey(object); key != nil {
			f.duplicateKey = fmt.Errorf("%s: line %d: key %q is given twice", f.display(file), key.Line, key.Value)
		}
	}
	// Kustomize takes time quadratic in the objects, so they are counted on the way in.
	if f.objects++; f.objects > f.job.MaxObjects {
		return tooManyObjects(f.job.MaxObjects)
	}
	return nil
}

func tooManyObjects(limit int) error {
	return fmt.Errorf("the render has more than the limit of %d objects (--max-objects)", limit)
}

func (f *files) prepareEnv(data []byte, u use) ([]byte, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		switch {
		case len(line) >= bufio.MaxScanTokenSize:
			// Kustomize would drop it and all later lines without a word.
			return nil, fmt.Errorf("line %d is longer than 64 KiB; give the value under files, not envs", number)
		case !utf8.Valid(line):
			return nil, fmt.Errorf("line %d is not UTF-8", number)
		case u&useSecret != 0:
			f.noteGeneratorSecret(valueOf(string(line)))
		}
	}
	return data, nil
}
