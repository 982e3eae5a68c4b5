// Package workcopy turns a local working copy into what a source would serve.
package workcopy

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Location is a folder of a repository.
type Location struct {
	// Root is the repository's folder.
	Root string
	// Path leads from Root to what is rendered, with slashes.
	Path string
}

// Resolve returns a folder's absolute path, with links resolved.
func Resolve(dir string) (string, error) {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err == nil && !isFolder(resolved) {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	return resolved, err
}

// Locate takes dir as the folder that stands for specPath, or as the repository's root.
func Locate(dir, specPath string) (Location, error) {
	resolved, err := Resolve(dir)
	if err != nil {
		return Location{}, err
	}
	specPath = path.Clean(strings.TrimLeft(specPath, "/"))
	if specPath == "." {
		return Location{resolved, specPath}, nil
	}

	checkout := EnclosingCheckout(resolved)
	above, isSpecPath := strings.CutSuffix(resolved, string(filepath.Separator)+filepath.FromSlash(specPath))
	// A checkout may be named like spec.path, and nothing above it belongs to it.
	isSpecPath = isSpecPath && above != "" && len(above) >= len(checkout)
	holdsSpecPath := isFolder(filepath.Join(resolved, filepath.FromSlash(specPath)))
	switch {
	case isSpecPath && (!holdsSpecPath || above == checkout):
		return Location{above, specPath}, nil
	case isSpecPath:
		return Location{}, fmt.Errorf("%s may be spec.path %q or the repository's root: run `git init` in the root to settle it", dir, specPath)
	case holdsSpecPath:
		return Location{resolved, specPath}, nil
	case checkout == resolved:
		return Location{}, fmt.Errorf("%s is the root of a checkout, which has no folder %q (spec.path)", dir, specPath)
	case checkout == "":
		return Location{resolved, "."}, nil
	}
	relative, err := filepath.Rel(checkout, resolved)
	return Location{checkout, filepath.ToSlash(relative)}, err
}

// EnclosingCheckout returns the root of the Git checkout that holds an absolute path, or "".
func EnclosingCheckout(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
