package build

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/decrypt"
)

// root is where Kustomize sees the artifact. No such folder exists. It is not
// "/", where a "../" too many would be swallowed instead of refused.
const root = "/winch-artifact"

var errUnsupported = errors.New("a render may only read files")

func absolute(name string) string { return path.Join(root, name) }

// Kustomize joins and compares paths with the system's separator, and this package with slashes.
func slashed(name string) string                { return path.Clean(filepath.ToSlash(name)) }
func confirmed(dir string) filesys.ConfirmedDir { return filesys.ConfirmedDir(filepath.FromSlash(dir)) }

// files is Kustomize's file system. It holds the artifact and the clones of
// remote bases, and checks, decodes and decrypts each file as it is read.
type files struct {
	job       Job
	host      Host
	remote    *remote
	decrypter *decrypt.Decrypter
	secrets   *Secrets

	// uses says what kustomization files want of each path or URL.
	uses map[string]use
	// topName is the kustomization file being built, and topFile its content
	// with the overlay.
	topName string
	topFile []byte
	// programName is the Jsonnet entrypoint, which Kustomize reads as programOutput.
	programName   string
	programOutput []byte
	// nameless maps the mark in each temporary name to the generateName before it.
	nameless map[string]string
	// patches maps the text of each inline patch to its position.
	patches map[string]string
	// origins maps "Kind/name" to the file that it was read from.
	origins       map[string]string
	objects       int
	schemaIsFresh bool
	// failure is the first error that must end the render.
	failure error
	// duplicateKey is fatal only if it survives the build.
	duplicateKey error
	// comma is the error for a name that has one, in case Kustomize panics over it.
	comma string
}

func newFiles(job Job, host Host, decrypter *decrypt.Decrypter, secrets *Secrets) *files {
	f := &files{
		job: job, host: host, decrypter: decrypter, secrets: secrets,
		uses: map[string]use{}, origins: map[string]string{}, nameless: map[string]string{}, patches: map[string]string{},
	}
	f.remote = &remote{files: f}
	return f
}

func (f *files) fail(err error) error {
	if f.failure == nil {
		f.failure = err
	}
	return err
}

// display rewrites the paths in a message as the user knows them.
func (f *files) display(message string) string {
	message = temporaryMark.ReplaceAllString(f.remote.display(message), "")
	return strings.NewReplacer(root+"/", "", root, ".", filepath.FromSlash(root+"/"), "", filepath.FromSlash(root), ".").Replace(message)
}

// inArtifact converts one of Kustomize's paths to one of the artifact.
func inArtifact(name string) (string, bool) {
	name = slashed(name)
	if name == root {
		return ".", true
	}
	return strings.CutPrefix(name, root+"/")
}

func (f *files) outside(name string) error {
	return f.fail(fmt.Errorf("path %s is outside the source", f.display(name)))
}

func (f *files) stat(name string) (artifact.Kind, error) {
	if relative, ok := inArtifact(name); ok {
		return f.host.Stat(relative)
	}
	if f.remote.holds(name) {
		return f.remote.stat(name)
	}
	return artifact.Missing, f.outside(name)
}

// read returns a file as it is stored.
func (f *files) read(name string) ([]byte, error) {
	var kind artifact.Kind
	var data []byte
	var err error
	switch relative, ok := inArtifact(name); {
	case f.failure != nil:
		return nil, f.failure
	case ok:
		kind, data, err = f.host.Read(relative)
	case f.remote.holds(name):
		kind, data, err = f.remote.read(name)
	default:
		return nil, f.outside(name)
	}
	switch {
	case err != nil:
		return nil, f.fail(err)
	case kind == artifact.Missing:
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case kind == artifact.Folder:
		return nil, fmt.Errorf("%s is a folder", name)
	}
	return data, nil
}

// TooLarge is the error for a file past Job.MaxFileSize.
func TooLarge(name string, limit int64) error {
	return fmt.Errorf("%s is larger than the limit of %d bytes (--max-manifest-size)", name, limit)
}

func (f *files) ReadFile(name string) ([]byte, error) {
	name = slashed(name)
	if isKustomization(name) && path.Dir(name) == path.Dir(f.topName) {
		if name != f.topName {
			return nil, fs.ErrNotExist
		}
		// Kustomize reads it once, at the start. A later read wants it as data.
		if content := f.topFile; content != nil {
			f.topFile = nil
			return content, nil
		}
	}
	data, err := f.readOrTakeOutput(name)
	if err != nil {
		return nil, err
	}
	if data, err = f.prepare(name, data); err != nil {
		return nil, f.fail(fmt.Errorf("%s: %w", f.display(name), err))
	}
	return data, nil
}

func (f *files) readOrTakeOutput(name string) ([]byte, error) {
	if name != f.programName {
		return f.read(name)
	}
	f.programName = ""
	return f.programOutput, nil
}

func (f *files) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = slashed(name)
	switch kind, err := f.stat(name); {
	case err != nil:
		return "", "", f.fail(err)
	case kind == artifact.Folder:
		return confirmed(name), "", nil
	case kind == artifact.File:
		return confirmed(path.Dir(name)), path.Base(name), nil
	}
	return "", "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}

func (f *files) IsDir(name string) bool {
	kind, _ := f.stat(name)
	return kind == artifact.Folder
}

func (f *files) Exists(name string) bool {
	kind, _ := f.stat(name)
	return kind != artifact.Missing
}

// RemoveAll is how Kustomize drops a clone. The host does that, since it must
// also clean up after a worker that was killed.
func (f *files) RemoveAll(string) error { return nil }

// A build calls none of the rest.

func (f *files) Create(string) (filesys.File, error)  { return nil, f.fail(errUnsupported) }
func (f *files) Open(string) (filesys.File, error)    { return nil, f.fail(errUnsupported) }
func (f *files) Mkdir(string) error                   { return f.fail(errUnsupported) }
func (f *files) MkdirAll(string) error                { return f.fail(errUnsupported) }
func (f *files) ReadDir(string) ([]string, error)     { return nil, f.fail(errUnsupported) }
func (f *files) Glob(string) ([]string, error)        { return nil, f.fail(errUnsupported) }
func (f *files) WriteFile(string, []byte) error       { return f.fail(errUnsupported) }
func (f *files) Walk(string, filepath.WalkFunc) error { return f.fail(errUnsupported) }
