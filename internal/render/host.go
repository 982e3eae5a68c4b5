package render

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/internal/render/build"
	"github.com/winchcd/winch/internal/render/keyring"
)

// RemoteBasesRefused is part of the error of a render that Options.NoRemoteBases stopped.
const RemoteBasesRefused = "remote bases are disabled (--no-remote-bases)"

// host answers a worker's questions during one render. A worker has no other
// way to the artifact, so what the host notes is all that the render read.
type host struct {
	reads *Reads
	req   Request
	opts  Options

	schemas           map[schema.GroupVersion]hash
	incompleteSchemas []schema.GroupVersion
	fetchedRemote     bool
	scratch           string
}

func (h *host) close() {
	if h.scratch != "" {
		_ = os.RemoveAll(h.scratch)
	}
}

func (h *host) inputs() inputs {
	return inputs{files: h.reads.Footprint(), schemas: h.schemas, incompleteSchemas: h.incompleteSchemas}
}

func (h *host) answer(ctx context.Context, q question) answer {
	var a answer
	var err error
	switch q.Verb {
	case askStat:
		a.Kind = h.reads.Stat(q.Path)
	case askList:
		a.Children = h.reads.List(q.Path)
	case askRead:
		a.Kind, a.Data, err = h.reads.Read(q.Path)
	case askRemote:
		a.Remote, err = h.allowRemote()
	case askSchema:
		a.Data, err = h.schema(ctx, q.GroupVersion)
	case askUnwrap:
		a.Data, err = h.unwrap(ctx, q.WrappedKey)
	default:
		err = fmt.Errorf("unknown question %d", q.Verb)
	}
	if err != nil {
		return answer{Failure: err.Error()}
	}
	return a
}

func (h *host) allowRemote() (build.RemoteAccess, error) {
	if h.opts.NoRemoteBases {
		return build.RemoteAccess{}, errors.New(RemoteBasesRefused)
	}
	h.fetchedRemote = true
	if h.scratch == "" {
		var err error
		if h.scratch, err = os.MkdirTemp("", "winch-remote-"); err != nil {
			return build.RemoteAccess{}, err
		}
	}
	// Kustomize names its clones with links resolved.
	scratch, err := filepath.EvalSymlinks(h.scratch)
	access := build.RemoteAccess{Scratch: filepath.ToSlash(scratch)}
	if git, err := exec.LookPath("git"); err == nil {
		access.Git = git
	}
	return access, err
}

func (h *host) schema(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	document, err := h.req.Schemas.get(ctx, gv)
	if h.schemas == nil {
		h.schemas = map[schema.GroupVersion]hash{}
	}
	h.schemas[gv] = sha256.Sum256(document)
	return document, err
}

// unwrap is done here because master keys and the controller's cloud identity
// stay out of the worker.
func (h *host) unwrap(ctx context.Context, request []byte) ([]byte, error) {
	if h.req.Decryption == nil {
		return nil, errors.New("decryption is off")
	}
	return keyring.New(h.req.Decryption.Keys, h.req.Decryption.VaultAddresses).As(h.req.Decryption.Account).Unwrap(ctx, request)
}
