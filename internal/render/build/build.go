// Package build turns the files of an artifact into objects. It is the part of
// a render that runs in a worker: it changes process-wide state, cannot be
// cancelled, and reaches the world only through a Host.
package build

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/decrypt"
	"github.com/winchcd/winch/internal/render/substitute"
)

// Job is one render.
type Job struct {
	// Path is a folder of the artifact.
	Path           string
	Jsonnet        *kustomizev1.Jsonnet
	Salt           string
	Overlay        Overlay
	CommonMetadata *meta.CommonMetadata
	Substitution   *substitute.Spec
	Decrypt        bool
	MaxFileSize    int64
	MaxObjects     int
	// Application, if set, takes the place of all but the path and the limits.
	Application *Application
}

// Overlay is merged into the top-level kustomization file.
type Overlay struct {
	Namespace, NamePrefix, NameSuffix string
	Patches                           []meta.Patch
	Images                            []meta.Image
	Components                        []string
	IgnoreMissingComponents           bool
	BuildMetadata                     []string
}

// Object is a rendered object. It is shared, and must not be changed.
// Name is empty for a hook that has only metadata.generateName.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	JSON                              []byte
}

// Output is what a job made.
type Output struct {
	Objects []Object
	// Sum is the SHA-256 of the objects as one YAML stream. With a salt or SOPS
	// data keys, it is the HMAC of that under them.
	Sum []byte
	// IncompleteSchemas are the cluster's documents that lacked a kind of the objects.
	IncompleteSchemas []schema.GroupVersion
}

// Host gives a job all of its inputs, and so knows what the output depends on.
type Host interface {
	// Stat, List and Read take paths of the artifact.
	Stat(path string) (artifact.Kind, error)
	List(path string) ([]artifact.Child, error)
	Read(path string) (artifact.Kind, []byte, error)
	// AllowRemote must be called before anything is fetched.
	AllowRemote() (RemoteAccess, error)
	// Schema returns the cluster's OpenAPI v3 document, or nil.
	Schema(schema.GroupVersion) ([]byte, error)
	// Unwrap returns the plain form of a SOPS data key.
	Unwrap(request []byte) ([]byte, error)
}

// Run does a job. It adds the secret values that it meets to secrets, and
// leaves it to the caller to scrub them from an error.
func Run(job Job, host Host, secrets *Secrets) (*Output, error) {
	if job.Application != nil && job.Application.Directory != nil {
		return newFiles(job, host, nil, secrets).readDirectory(*job.Application.Directory)
	}
	var decrypter *decrypt.Decrypter
	if job.Decrypt {
		decrypter = decrypt.New(host.Unwrap, secrets.Rendered)
	}
	fieldTypes := substitute.NewTypes(host.Schema)
	substituter, err := substitute.New(job.Substitution, fieldTypes, secrets.Rendered)
	if err != nil {
		return nil, fmt.Errorf("post-build substitution: %w", err)
	}

	files := newFiles(job, host, decrypter, secrets)
	resources, err := files.kustomize()
	if errors.Is(err, errCustomSchema) {
		// Kustomize's schema is global, and what a custom one yields depends on
		// what was loaded before. So such a build starts afresh and cleans up.
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
		files = newFiles(job, host, decrypter, secrets)
		files.schemaIsFresh = true
		resources, err = files.kustomize()
	}
	if err != nil {
		return nil, err
	}
	finisher := finisher{files: files, substituter: substituter, types: fieldTypes}
	return finisher.finish(resources)
}

var errCustomSchema = errors.New("the build sets its own OpenAPI schema")

func (f *files) kustomize() (_ []*resource.Resource, err error) {
	defer f.recoverComma(&err)
	defer f.remote.intercept()()
	dir := absolute(f.job.Path)
	empty, err := f.prepareTop(dir)
	if err != nil || empty {
		return nil, f.explain(err)
	}
	built, err := krusty.MakeKustomizer(&krusty.Options{
		LoadRestrictions: types.LoadRestrictionsNone,
		PluginConfig:     types.DisabledPluginConfig(),
		Reorder:          krusty.ReorderOptionUnspecified,
	}).Run(f, dir)
	if err = f.explain(err); err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

// Kustomize tries each resource as a file and then as a folder, and reports
// both failures at every level. These match the half that misleads.
var (
	triedAsFile   = regexp.MustCompile(`(accumulating resources: )?accumulation err='accumulating resources from '[^']*': ([^']* is a folder|URL is a git repository)': `)
	triedAsFolder = regexp.MustCompile(`(?s)accumulating resources: accumulation err='(.*)': must build at directory: .*`)
)

// explain picks the most telling error. Kustomize drops or buries those of its
// file system, so one that was recorded goes first, even after a success.
func (f *files) explain(err error) error {
	if f.failure != nil {
		return f.failure
	}
	if err == nil {
		return nil
	}
	message := err.Error()
	if unsupported := unsupportedBy(message); unsupported != nil && f.job.Application != nil {
		return unsupported
	}
	switch {
	case strings.Contains(message, "no 'git' program on path"):
		return fmt.Errorf("remote base %s is not a file that can be downloaded, and cloning it needs the git program, which is not installed", f.remote.latest)
	case strings.Contains(message, "must specify --enable-helm"):
		return errors.New("helmCharts: Helm chart inflation is disabled; use a HelmRelease")
	}
	// What follows this is whole objects, which may be Secrets.
	message, _, _ = strings.Cut(message, "**** Too many possible referral targets")
	message = triedAsFile.ReplaceAllString(f.withoutPatches(message), "")
	message = triedAsFolder.ReplaceAllString(message, "$1")
	return fmt.Errorf("kustomize build of %s: %s", f.job.Path, f.display(message))
}
