package build

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/render/decrypt"
	"github.com/winchcd/winch/internal/render/jsonyaml"
	"github.com/winchcd/winch/internal/render/substitute"
)

const disabled = "disabled"

func mayDecrypt(annotations map[string]string) bool {
	return !strings.EqualFold(annotations[kustomizev1.DecryptKey], disabled)
}

// MaySubstitute reads the object itself, whose metadata may just have been decrypted.
func MaySubstitute(object []byte) bool {
	if !bytes.Contains(object, []byte(kustomizev1.SubstituteKey)) {
		return true
	}
	var fields struct {
		Metadata struct{ Labels, Annotations map[string]any }
	}
	_ = json.Unmarshal(object, &fields) // Malformed metadata is the API server's to refuse.
	return fields.Metadata.Labels[kustomizev1.SubstituteKey] != disabled && fields.Metadata.Annotations[kustomizev1.SubstituteKey] != disabled
}

// finisher takes what Kustomize built through decryption, substitution and
// common metadata.
type finisher struct {
	*files
	substituter *substitute.Substituter
	types       *substitute.Types
}

func (f finisher) finish(resources []*resource.Resource) (*Output, error) {
	if len(resources) > f.job.MaxObjects {
		return nil, tooManyObjects(f.job.MaxObjects)
	}
	built := make([][]byte, len(resources))
	for i, r := range resources {
		var err error
		if built[i], err = r.MarshalJSON(); err != nil {
			if f.duplicateKey != nil && strings.Contains(err.Error(), "already defined") {
				return nil, f.duplicateKey
			}
			return nil, f.blame(r, err)
		}
		if r.GetKind() == "CustomResourceDefinition" {
			f.types.AddCRD(built[i])
		}
	}

	output := &Output{Objects: make([]Object, len(resources))}
	sum := sha256.New()
	for i, r := range resources {
		object, err := f.finishObject(r, built[i])
		if err != nil {
			return nil, f.blame(r, err)
		}
		text, err := jsonyaml.Convert(object.JSON)
		if err != nil {
			return nil, f.blame(r, err)
		}
		if i > 0 {
			sum.Write([]byte("---\n"))
		}
		sum.Write(text)
		output.Objects[i] = object
	}
	output.Sum = keyed(sum.Sum(nil), f.job.Salt, f.decrypter.DataKeys())
	output.IncompleteSchemas = f.types.Incomplete()
	return output, nil
}

// keyed makes a checksum useless to whoever cannot read the secrets behind it.
func keyed(sum []byte, salt string, dataKeys []string) []byte {
	if salt == "" && len(dataKeys) == 0 {
		return sum
	}
	mac := hmac.New(sha256.New, fmt.Appendf(nil, "%x % x", salt, dataKeys))
	mac.Write(sum)
	return mac.Sum(nil)
}

// blame names an object and, if it can be told, the file that it came from.
func (f finisher) blame(r *resource.Resource, err error) error {
	shown := temporaryMark.ReplaceAllString(strings.TrimPrefix(r.GetNamespace()+"/"+r.GetName(), "/"), "")
	err = fmt.Errorf("%s %s: %w", r.GetKind(), shown, err)
	// Prefixes and suffixes may have been added since the file was read.
	var file, longest string
	for id, origin := range f.origins {
		kind, name, _ := strings.Cut(id, "/")
		better := len(name) > len(longest) || len(name) == len(longest) && origin < file
		if kind == r.GetKind() && strings.Contains(r.GetName(), name) && better {
			file, longest = origin, name
		}
	}
	if file == "" {
		return err
	}
	return fmt.Errorf("%s: %w", f.display(file), err)
}

func (f finisher) finishObject(r *resource.Resource, data []byte) (Object, error) {
	data, err := f.withoutTemporaryName(data)
	if err != nil {
		return Object{}, err
	}
	annotations := r.GetAnnotations()
	if f.decrypter != nil && mayDecrypt(annotations) {
		if data, err = f.decrypter.Object(data); err != nil {
			return Object{}, err
		}
	}
	if f.substituter != nil && MaySubstitute(data) {
		if data, err = f.substituter.Object(data); err != nil {
			return Object{}, fmt.Errorf("post-build substitution: %w", err)
		}
	}

	fields, err := substitute.Decode(data)
	if err != nil {
		return Object{}, err
	}
	object, metadata, err := f.identify(fields)
	if err != nil {
		return Object{}, err
	}
	if object.APIVersion == "v1" && object.Kind == "Secret" {
		if mayDecrypt(annotations) {
			if err := f.checkDecrypted(fields); err != nil {
				return Object{}, err
			}
		}
		f.secrets.Rendered.AddSecret(fields)
	}
	if common := f.job.CommonMetadata; common != nil {
		mergeStrings(metadata, "labels", common.Labels)
		mergeStrings(metadata, "annotations", common.Annotations)
		if data, err = json.Marshal(fields); err != nil {
			return Object{}, err
		}
	}
	object.JSON = data
	return object, nil
}

// checkDecrypted keeps ciphertext from replacing a Secret's working value.
func (f finisher) checkDecrypted(secret map[string]any) error {
	switch {
	case f.job.Application != nil && (secret["sops"] != nil || decrypt.EncryptedField(secret) != ""):
		return errors.New("it is encrypted with SOPS, which only a Kustomization decrypts")
	case secret["sops"] != nil && f.decrypter == nil:
		return errors.New("it is encrypted with SOPS; set spec.decryption")
	case secret["sops"] != nil:
		return errors.New("it has a sops field with no mac, so it cannot be decrypted; encrypt it again")
	}
	switch field := decrypt.EncryptedField(secret); {
	case field == "":
		return nil
	case f.decrypter == nil:
		return fmt.Errorf("%s is encrypted with SOPS; set spec.decryption", field)
	default:
		return fmt.Errorf("%s is still encrypted with SOPS: its sops metadata is missing, or it is in a place that is not decrypted; to apply it as it is, annotate the Secret with %s: %s",
			field, kustomizev1.DecryptKey, disabled)
	}
}

func (f finisher) identify(fields map[string]any) (object Object, metadata map[string]any, err error) {
	metadata, _ = fields["metadata"].(map[string]any)
	for _, part := range []struct {
		name     string
		value    any
		into     *string
		optional bool
	}{
		{"apiVersion", fields["apiVersion"], &object.APIVersion, false},
		{"kind", fields["kind"], &object.Kind, false},
		{"metadata.name", metadata["name"], &object.Name, true},
		{"metadata.namespace", metadata["namespace"], &object.Namespace, true},
	} {
		text, isText := part.value.(string)
		switch {
		case part.value != nil && !isText:
			return Object{}, nil, fmt.Errorf("%s must be a string; put it in quotes", part.name)
		case text == "" && !part.optional:
			return Object{}, nil, fmt.Errorf("%s is missing", part.name)
		}
		*part.into = text
	}
	// An Application's hook may be marked by Helm's annotation, which its caller translates and then checks.
	if generateName, _ := metadata["generateName"].(string); object.Name == "" && (f.job.Application == nil || generateName == "") {
		err = checkNameless(metadata)
	}
	return object, metadata, err
}

func mergeStrings(metadata map[string]any, name string, extra map[string]string) {
	if len(extra) == 0 {
		return
	}
	merged, _ := metadata[name].(map[string]any)
	if merged == nil {
		merged = map[string]any{}
	}
	for key, value := range extra {
		merged[key] = value
	}
	metadata[name] = merged
}
