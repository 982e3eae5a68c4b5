package takeover

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// checkBackup keeps an earlier run's backup, which may be the only copy of Argo CD's CRDs.
func checkBackup(folder string) error {
	entries, err := os.ReadDir(folder)
	switch {
	case len(entries) > 0:
		return fmt.Errorf("--backup: %s is not empty: name another folder", folder)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("--backup: %w", err)
	}
	return nil
}

// writeBackup is for its owner's eyes alone, since Helm values may hold passwords.
func writeBackup(folder string, crds, objects []*unstructured.Unstructured) error {
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		err = errors.Join(writeManifests(filepath.Join(folder, "crds.yaml"), crds), writeManifests(filepath.Join(folder, "objects.yaml"), objects))
	}
	if err != nil {
		return fmt.Errorf("--backup: %w", err)
	}
	return nil
}

func writeManifests(name string, objects []*unstructured.Unstructured) error {
	var content bytes.Buffer
	for _, object := range objects {
		object = object.DeepCopy()
		// A restored Application whose owner has a new UID would be collected, and its finalizer would delete its workloads.
		for _, field := range []string{"uid", "resourceVersion", "generation", "managedFields", "ownerReferences"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		fmt.Fprintf(&content, "---\n%s", document)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = content.WriteTo(file)
	return errors.Join(err, file.Sync(), file.Close())
}
