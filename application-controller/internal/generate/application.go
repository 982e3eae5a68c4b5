package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// application is as much of one as a template may set.
type application struct {
	Metadata argov1.TemplateMetadata `json:"metadata"`
	Spec     *argov1.ApplicationSpec `json:"spec"`
}

// templateFor returns the set's template with a generator's laid over it.
func templateFor(shared argov1.Template, g *generator) (object, error) {
	var base, own object
	if err := convert(shared, &base); err != nil {
		return nil, fmt.Errorf("spec.template: %w", err)
	}
	if err := convert(g.template, &own); err != nil {
		return nil, fmt.Errorf("%s.template: %w", g.where, err)
	}
	return override(base, own), nil
}

// override changes base. An empty text or list overrides nothing, since Argo CD's schema has people write such fields.
func override(base, own object) object {
	for key, value := range own {
		lower, lowerIsObject := base[key].(object)
		upper, upperIsObject := value.(object)
		list, isList := value.([]any)
		switch {
		case lowerIsObject && upperIsObject && key != "valuesObject":
			override(lower, upper)
		case base[key] == nil || (value != nil && value != "" && (!isList || len(list) > 0)):
			base[key] = value
		}
	}
	return base
}

func (t *templates) application(template object, patch *string, parameters object) (*application, error) {
	fields, err := t.fillObject(template, "template", scopes{parameters})
	if err != nil {
		return nil, err
	}
	app, err := decodeApplication(fields)
	if err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	if patch != nil {
		if app, err = t.patched(app, fields, *patch, parameters); err != nil {
			return nil, fmt.Errorf("templatePatch: %w", err)
		}
	}
	if app.Spec == nil {
		return nil, errors.New("template.spec is missing")
	}
	if app.Metadata.Name == "" {
		return nil, errors.New("template.metadata.name is empty")
	}
	if len(validation.IsDNS1123Subdomain(app.Metadata.Name)) > 0 {
		return nil, fmt.Errorf("template.metadata.name: %q is not a valid name: use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end",
			app.Metadata.Name)
	}
	return app, nil
}

func decodeApplication(fields object) (*application, error) {
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	app := &application{}
	return app, decodeStrictly(encoded, app)
}

// patched changes fields, of which before is the decoded form.
func (t *templates) patched(before *application, fields object, patch string, parameters object) (*application, error) {
	text, err := t.fill(patch, scopes{parameters})
	if err != nil {
		return nil, err
	}
	decoded, err := decodeDocument([]byte(text))
	if err != nil {
		return nil, err
	}
	changes, isObject := decoded.(object)
	if decoded != nil && !isObject {
		return nil, errors.New("it is not a mapping")
	}
	// A "spec:" under which no condition held is null, and is not meant to remove the spec.
	maps.DeleteFunc(changes, func(key string, value any) bool { return value == nil || key == "apiVersion" || key == "kind" })
	after, err := decodeApplication(mergePatch(fields, changes))
	if err != nil {
		return nil, err
	}
	if was, is := projectOf(before), projectOf(after); was != is {
		return nil, fmt.Errorf("it may not change spec.project, from '%s' to '%s': set that in the template", was, is)
	}
	// Kubernetes merges this list, where it replaces the others.
	for _, finalizer := range before.Metadata.Finalizers {
		if after.Metadata.Finalizers != nil && !slices.Contains(after.Metadata.Finalizers, finalizer) {
			after.Metadata.Finalizers = append(after.Metadata.Finalizers, finalizer)
		}
	}
	return after, nil
}

func projectOf(app *application) string {
	if app.Spec == nil {
		return argov1.DefaultProject
	}
	return app.Spec.ProjectName()
}

// mergePatch applies RFC 7386 to base, which may be nil.
func mergePatch(base, changes object) object {
	if base == nil {
		base = object{}
	}
	for key, change := range changes {
		switch nested, isObject := change.(object); {
		case change == nil:
			delete(base, key)
		case isObject:
			lower, _ := base[key].(object)
			base[key] = mergePatch(lower, nested)
		default:
			base[key] = change
		}
	}
	return base
}
