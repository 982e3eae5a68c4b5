package preview

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
)

// Render is a finished render. It holds secret values.
type Render struct {
	// Revision is empty for a working copy.
	Revision, Digest string
	Manifests        []plan.Manifest
	// Objects holds the Manifests, decoded.
	Objects []diff.Object

	known diff.Render
}

// Masker returns a Masker that knows only this render.
func (r *Render) Masker() *diff.Masker { return diff.NewMasker(diff.Provenance{Desired: r.known}) }

func newRender(digest string, manifests []plan.Manifest, secrets *redact.Values) (*Render, error) {
	r := &Render{Digest: digest, Manifests: manifests, known: diff.Render{Objects: map[inventory.ID]diff.Object{}, Secrets: secrets}}
	for _, manifest := range manifests {
		var object diff.Object
		if err := json.Unmarshal(manifest.JSON, &object); err != nil {
			return nil, mask(secrets, fmt.Errorf("%s: %w", manifest.ID, err))
		}
		r.Objects = append(r.Objects, object)
		// An object of a cluster-scoped kind loses the namespace that it was rendered with.
		id := manifest.ID
		r.known.Objects[id] = object
		id.Namespace = ""
		r.known.Objects[id] = object
	}
	return r, nil
}

func mask(secrets *redact.Values, err error) error {
	return errors.New(diff.NewMasker(diff.Provenance{Desired: diff.Render{Secrets: secrets}}).Text(err.Error()))
}
