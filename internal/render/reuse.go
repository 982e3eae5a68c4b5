package render

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

type hash = [sha256.Size]byte

// record is a result with all that it depends on. It is never changed.
type record struct {
	source  string
	request hash
	inputs
	result Result
}

// inputs are the answers that a render got from its host.
type inputs struct {
	files   Footprint
	schemas map[schema.GroupVersion]hash
	// incompleteSchemas lacked a kind that the render looked for.
	incompleteSchemas []schema.GroupVersion
}

func (r *record) reuse() *Result {
	result := r.result
	result.Reused = true
	return &result
}

// Which schemas to ask the cluster for again. A pass with nothing new asks only
// for those that lacked a kind, since a CRD may have been installed meanwhile.
const (
	onlyUnknown = false
	everySchema = true
)

func (in inputs) schemasUnchanged(ctx context.Context, source SchemaSource, all bool) bool {
	for gv, was := range in.schemas {
		if !all && !slices.Contains(in.incompleteSchemas, gv) {
			continue
		}
		if now, err := source.get(ctx, gv); err != nil || sha256.Sum256(now) != was {
			return false
		}
	}
	return true
}

func (s SchemaSource) get(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	if s == nil {
		return nil, nil
	}
	return s(ctx, gv)
}

// fingerprint covers the spec, the variables and the keys.
func fingerprint(req Request) (hash, error) {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(req); err != nil {
		return hash{}, fmt.Errorf("fingerprinting the request: %w", err)
	}
	if req.Substitution != nil {
		// JSON writes all invalid UTF-8 alike, and a Secret may hold any bytes.
		_, _ = fmt.Fprintf(h, "%q", req.Substitution.Variables)
	}
	return hash(h.Sum(nil)), nil
}
