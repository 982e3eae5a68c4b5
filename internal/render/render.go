// Package render turns the files of an artifact into Kubernetes objects: plain
// YAML, Kustomize or Jsonnet, then SOPS decryption and variable substitution.
// Renders run in child processes, and are reused while all that they read is unchanged.
package render

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render/build"
	"github.com/winchcd/winch/internal/render/keyring"
	"github.com/winchcd/winch/internal/render/substitute"
)

// ErrPathNotFound means that Request.Path is missing, is not a folder, or
// leaves the artifact.
var ErrPathNotFound = errors.New("path not found in the source")

type (
	// Overlay is merged into the top-level kustomization file.
	Overlay = build.Overlay
	// Substitution holds the variables of post-build substitution.
	Substitution = substitute.Spec
	// Object is a rendered object. It is shared, and must not be changed.
	Object = build.Object
)

// Request says what to render.
type Request struct {
	// Path is a folder of the artifact. Empty means its root.
	Path string
	// Jsonnet, if set, yields the objects in place of the folder's YAML files.
	Jsonnet        *kustomizev1.Jsonnet
	Overlay        Overlay
	CommonMetadata *meta.CommonMetadata
	Substitution   *Substitution
	Decryption     *Decryption
	// Salt keys the digest. It should hold the UIDs of the Secrets that variables
	// came from, which only those who may read the Secrets can know. It also tells
	// apart the same objects for two clusters.
	Salt string
	// Schemas may be nil.
	Schemas SchemaSource `json:"-"`
}

// Decryption turns SOPS decryption on.
type Decryption struct {
	// Keys is the data of the decryption Secret.
	Keys map[string][]byte
	// VaultAddresses are the servers that may be sent the controller's own Vault token.
	VaultAddresses []string
	// Account, if set, replaces the process's own cloud identity. AccountFingerprint stands for it in deciding on reuse.
	Account            keyring.Account `json:"-"`
	AccountFingerprint string
}

// SchemaSource returns the cluster's OpenAPI v3 JSON for a group version, or
// nil if it has none. It is asked only when a substituted value changed type in
// a kind that is neither built in nor defined in the same render.
type SchemaSource func(ctx context.Context, gv schema.GroupVersion) ([]byte, error)

// Source is an artifact that is opened only if needed.
type Source struct {
	Digest string
	Open   func(context.Context) (*artifact.Artifact, error)
}

// Result is a finished render. Its objects and secrets are shared with later
// results for the same key, and must not be changed.
type Result struct {
	Objects []Object
	// Digest is sha256:<hex> of the objects as YAML. It is keyed by the salt and
	// the SOPS data keys, if any, so that it cannot confirm a guess at a secret
	// value. Every process computes the same one.
	Digest string
	// Reused says that nothing had to be built.
	Reused bool
	// Secrets holds what was decrypted, came from a Secret variable, or is a
	// rendered Secret's value.
	Secrets *redact.Values
}

// Renderer renders for any number of consumers at once.
type Renderer struct {
	opts Options
	pool *pool

	mu   sync.Mutex
	last map[string]*record
}

// New returns a Renderer. Workers start on demand, as copies of this program,
// which must therefore call RunIfWorker.
func New(opts Options) *Renderer {
	opts = opts.withDefaults()
	return &Renderer{opts: opts, pool: newPool(opts), last: map[string]*record{}}
}

// Close stops all workers, failing the renders in progress.
func (r *Renderer) Close() { r.pool.close() }

// Forget drops a consumer's last render, so that its next starts from scratch.
func (r *Renderer) Forget(key string) { r.remember(key, nil) }

func (r *Renderer) remember(key string, rec *record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec == nil {
		delete(r.last, key)
	} else {
		r.last[key] = rec
	}
}

func (r *Renderer) recall(key string) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last[key]
}

// Render returns the objects for the consumer named by key, within ctx's
// deadline. Its errors hold no secret values.
func (r *Renderer) Render(ctx context.Context, key string, source Source, req Request) (*Result, error) {
	request, err := fingerprint(req)
	if err != nil {
		return nil, err
	}
	last := r.recall(key)
	if last != nil && last.request != request {
		last = nil
	}
	if last != nil && source.Digest != "" && last.source == source.Digest {
		if last.schemasUnchanged(ctx, req.Schemas, onlyUnknown) {
			return last.reuse(), nil
		}
		last = nil
	}

	files, err := source.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening the source: %w", err)
	}
	defer files.Release()
	if last != nil && last.files.Fits(files) && last.schemasUnchanged(ctx, req.Schemas, everySchema) {
		moved := *last
		moved.source = source.Digest
		r.remember(key, &moved)
		return last.reuse(), nil
	}

	host := &host{reads: r.Track(files), req: req, opts: r.opts}
	defer host.close()
	result, err := r.build(ctx, host, req)
	if err != nil {
		return nil, err
	}
	if host.fetchedRemote {
		r.Forget(key)
	} else {
		r.remember(key, &record{source: source.Digest, request: request, inputs: host.inputs(), result: *result})
	}
	return result, nil
}

func (r *Renderer) build(ctx context.Context, host *host, req Request) (*Result, error) {
	dir, err := host.reads.Folder(req.Path)
	if err != nil {
		return nil, err
	}
	done, err := r.pool.run(ctx, toWorker{Job: &build.Job{
		Path:           dir,
		Jsonnet:        req.Jsonnet,
		Salt:           req.Salt,
		Overlay:        req.Overlay,
		CommonMetadata: req.CommonMetadata,
		Substitution:   req.Substitution,
		Decrypt:        req.Decryption != nil,
		MaxFileSize:    r.opts.MaxFileSize,
		MaxObjects:     r.opts.MaxObjects,
	}}, host.answer)
	if err != nil {
		return nil, fmt.Errorf("rendering %s: %w", dir, err)
	}
	if done.Failure != "" {
		return nil, errors.New(done.Failure)
	}
	host.incompleteSchemas = done.Output.IncompleteSchemas
	return &Result{Objects: done.Output.Objects, Digest: fmt.Sprintf("sha256:%x", done.Output.Sum), Secrets: redact.New(done.Secrets...)}, nil
}
