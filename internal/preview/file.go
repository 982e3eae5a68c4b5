package preview

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/text"
)

// File is a YAML file that holds an applier. Without a cluster, its
// Secrets and ConfigMaps stand in for the cluster's.
type File struct {
	// Reader is nil: only Get is ever called.
	client.Reader

	name      string
	documents []document
	// missing lists what was asked for in vain.
	missing []string
}

type document struct {
	metav1.PartialObjectMetadata
	text []byte
}

// ReadFile reads a file of any number of documents.
func ReadFile(name string) (*File, error) {
	content, err := os.ReadFile(name) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	if content, err = text.Decode(content); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f := &File{name: name}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for number := 1; ; number++ {
		var d document
		if d.text, err = reader.Read(); errors.Is(err, io.EOF) {
			return f, nil
		}
		// The parser's message may quote a Secret's value.
		if err != nil || yaml.Unmarshal(d.text, &d.PartialObjectMetadata) != nil {
			return nil, fmt.Errorf("%s: document %d is not a Kubernetes object in valid YAML%s", name, number, lineOfFault(d.text))
		}
		f.documents = append(f.documents, d.objects()...)
	}
}

// objects returns the items of a List, as kubectl prints one, and any other document as it is.
func (d document) objects() []document {
	var list struct{ Items []json.RawMessage }
	if d.Kind != "List" || yaml.Unmarshal(d.text, &list) != nil {
		return []document{d}
	}
	items := make([]document, len(list.Items))
	for i, item := range list.Items {
		items[i].text = item
		_ = json.Unmarshal(item, &items[i].PartialObjectMetadata) // What is no object is never found.
	}
	return items
}

func lineOfFault(document []byte) string {
	var line int
	if _, err := yaml.YAMLToJSON(document); err != nil {
		if _, err := fmt.Sscanf(err.Error(), "yaml: line %d:", &line); err == nil {
			return fmt.Sprintf(": see its line %d", line)
		}
	}
	return ""
}

// Kustomization returns the one of that name. Unless insist is set, namespace is only a preference.
func (f *File) Kustomization(namespace, name string, insist bool) (*kustomizev1.Kustomization, error) {
	k := &kustomizev1.Kustomization{}
	err := f.find(k, kustomizev1.GroupVersion.WithKind("Kustomization").GroupKind(), namespace, name, insist)
	k.Status = kustomizev1.KustomizationStatus{}
	return k, err
}

// HelmRelease is as Kustomization.
func (f *File) HelmRelease(namespace, name string, insist bool) (*helmv2.HelmRelease, error) {
	hr := &helmv2.HelmRelease{}
	err := f.find(hr, helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind).GroupKind(), namespace, name, insist)
	if err == nil && (hr.Spec.Chart == nil) == (hr.Spec.ChartRef == nil) {
		err = fmt.Errorf("%s: HelmRelease %s must set exactly one of spec.chart and spec.chartRef: give the whole object, not a patch", f.name, name)
	}
	for i, from := range hr.Spec.ValuesFrom {
		if err == nil && from.Kind != "Secret" && from.Kind != "ConfigMap" {
			err = fmt.Errorf("%s: HelmRelease %s: spec.valuesFrom[%d].kind must be Secret or ConfigMap, not %q", f.name, name, i, from.Kind)
		}
	}
	hr.Status = helmv2.HelmReleaseStatus{}
	return hr, err
}

func (f *File) find(into client.Object, kind schema.GroupKind, namespace, name string, insist bool) error {
	found := slices.DeleteFunc(slices.Clone(f.documents), func(d document) bool { return d.GroupVersionKind().GroupKind() != kind || d.Name != name })
	if insist || len(found) > 1 {
		found = slices.DeleteFunc(found, func(d document) bool { return cmp.Or(d.Namespace, namespace) != namespace })
	}
	if len(found) != 1 {
		return fmt.Errorf("%s holds %d %ss of %s named %s/%s; it must hold one", f.name, len(found), kind.Kind, kind.Group, namespace, name)
	}
	if err := found[0].decode(into); err != nil {
		return fmt.Errorf("%s: %s %s: %w", f.name, kind.Kind, name, err)
	}
	into.SetNamespace(cmp.Or(into.GetNamespace(), namespace))
	return nil
}

// decode is as strict as the API server. The YAML library would overlook a field's case, and read the version 1.10 as "1.1".
func (d document) decode(into any) error {
	convert := yaml.YAMLToJSONStrict
	// That takes a key which overrides a merged one for a repeat.
	if bytes.Contains(d.text, []byte("<<:")) {
		convert = yaml.YAMLToJSON
	}
	asJSON, err := convert(d.text)
	if err != nil {
		return err
	}
	faults, err := strictjson.UnmarshalStrict(asJSON, into)
	return errors.Join(append(faults, err)...)
}

// Get reads a Secret or ConfigMap.
func (f *File) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := "ConfigMap"
	secret, isSecret := into.(*corev1.Secret)
	if isSecret {
		kind = "Secret"
	}
	at := slices.IndexFunc(f.documents, func(d document) bool {
		return d.APIVersion == "v1" && d.Kind == kind && d.Name == key.Name && cmp.Or(d.Namespace, key.Namespace) == key.Namespace
	})
	if at < 0 {
		f.missing = append(f.missing, kind+" "+key.String())
		return apierrors.NewNotFound(corev1.Resource(kind), key.Name)
	}
	// The YAML library would turn 004 into "4" to fit the type.
	asJSON, err := yaml.YAMLToJSON(f.documents[at].text)
	if err != nil || json.Unmarshal(asJSON, into) != nil {
		return fmt.Errorf("in %s, its values must be strings, and a Secret's data must be base64", f.name)
	}
	if isSecret {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		for name, value := range secret.StringData {
			secret.Data[name] = []byte(value)
		}
	}
	return nil
}
