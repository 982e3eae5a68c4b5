package precheck

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/winchcd/winch/cli/internal/yamlfile"
	"github.com/winchcd/winch/internal/inventory"
)

// object is a manifest, from a cluster, a render or a file, and takes the findings about it.
type object struct {
	unstructured.Unstructured
	report *Report
	// file is nil outside a repository. An object in a file may be only a patch, and may hold variables.
	file *file
	// document is set if the object was parsed from text.
	document *yamlfile.Document
	// holder is the object that has this one as text, in its field heldAt.
	holder *object
	heldAt string
	// mask hides secret values. It is set for a rendered object.
	mask func(string) string
}

func (o *object) id() inventory.ID {
	return inventory.ID{Group: o.GroupVersionKind().Group, Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName() + o.GetGenerateName()}
}

func (o *object) text(path ...string) string { return textAt(o.Object, path...) }

func textAt(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(fields, path...)
	return value
}

func listAt(fields map[string]any, path ...string) []any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := value.([]any)
	return list
}

func mapAt(fields map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return asMap(value)
}

func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

func (o *object) add(level Level, field, format string, args ...any) {
	o.report.Findings = append(o.report.Findings, o.finding(level, field, fmt.Sprintf(format, args...)))
}

func (o *object) finding(level Level, field, message string) Finding {
	if o.holder != nil {
		f := o.holder.finding(level, o.heldAt, message)
		// Only a literal block has the lines that its text has.
		if f.Field = join(f.Field, field); o.file != nil {
			if node := o.holder.document.Find(o.heldAt); node != nil && node.Style&yaml.LiteralStyle != 0 {
				f.Line += o.document.Line(field)
			}
		}
		return f
	}
	f := Finding{Level: level, Field: field, Message: message}
	if id := o.id(); id.Kind != "" && id.Name != "" {
		f.Object = id.String()
	}
	if o.file != nil {
		f.File, f.Line = o.file.shown, o.document.Line(field)
	}
	if o.mask != nil {
		f.Object, f.Field, f.Message = o.mask(f.Object), o.mask(f.Field), o.mask(f.Message)
	}
	return f
}

var leadingField = regexp.MustCompile(`^(spec[\w.]*):? `)

// refuse reports a controller's error, which starts with the field at fault. It takes nil for none.
func (o *object) refuse(level Level, err error) {
	if err == nil {
		return
	}
	if match := leadingField.FindStringSubmatch(err.Error()); match != nil {
		o.add(level, match[1], "%s", strings.TrimPrefix(err.Error(), match[0]))
	} else {
		o.add(level, "spec", "%v", err)
	}
}

// known returns fields without the values that a file leaves to substitution or decryption.
func (o *object) known(fields map[string]any) map[string]any {
	if o.file == nil {
		return fields
	}
	fields = runtime.DeepCopyJSON(fields)
	walk(fields, "", func(_ string, inner map[string]any) {
		maps.DeleteFunc(inner, func(key string, value any) bool {
			text, _ := value.(string)
			// In a tag filter, ${name} is a group. Keys that start with $ steer a patch.
			return isOpen(text) && key != "extract" || strings.HasPrefix(key, "$")
		})
	})
	return fields
}

// isSettled reports whether all of the object's values are known.
func (o *object) isSettled() bool { return reflect.DeepEqual(o.known(o.Object), o.Object) }

func isOpen(text string) bool { return strings.Contains(text, "${") || strings.HasPrefix(text, "ENC[") }

// decode reports whether the object's spec fits a type. If not, the schema has said why.
func (o *object) decode(into any) bool {
	fields := o.known(map[string]any{"spec": o.Object["spec"]})
	return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into) == nil
}

// walk visits every mapping in a value, with its path.
func walk(value any, path string, visit func(path string, fields map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		visit(path, value)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(value[key], join(path, key), visit)
		}
	case []any:
		for i, item := range value {
			walk(item, indexed(path, i), visit)
		}
	}
}

func indexed(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func join(path, key string) string {
	if path == "" || key == "" || key[0] == '[' {
		return path + key
	}
	return path + "." + key
}
