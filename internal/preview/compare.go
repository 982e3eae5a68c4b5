package preview

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
)

const concurrency = 8

// Comparison is what a sync of a render would do. Only its IDs can hold secret values.
type Comparison struct {
	Revision, Digest string
	Items            []Item
	// Hooks names the render's hooks, which are not compared.
	Hooks []string
	// Steps is the order of a sync.
	Steps []Step
	// Revises is true if Helm makes a revision, even when no object differs.
	Revises bool
	// Empty is true if the render has no objects, and is held for that.
	Empty bool
}

// Item is one object that differs.
type Item struct {
	diff.Entry
	ID inventory.ID
	// Forbidden is true if the user may not compare it.
	Forbidden bool
	// Masked is ID with its secret values masked.
	Masked inventory.ID
	// Fields are JSON Pointers to what differs. Manager is who else last wrote one of them, if anyone did, and Time is when.
	Fields  []string
	Manager string
	Time    time.Time
}

// preview asks the engine for the differences in detail.
func (s *Session) preview(ctx context.Context, r *Render, config apply.Config, request apply.PreviewRequest) ([]apply.Difference, error) {
	config.Concurrency, config.Protected, request.Detail = concurrency, func(inventory.ID) string { return "" }, true
	config.Policy.OverrideManagers = slices.Concat(config.Policy.OverrideManagers, s.OverrideManagers)
	applier, err := apply.New(live.Blind(), config)
	if err != nil {
		return nil, err
	}
	defer applier.Close()
	differences, err := applier.Preview(ctx, request)
	if err != nil {
		return nil, mask(r.known.Secrets, err)
	}
	return differences, nil
}

// present masks what a dry run found. It asks for the provenance only if something differs.
func (s *Session) present(ctx context.Context, r *Render, differences []apply.Difference, provenance func() diff.Provenance) (*Comparison, error) {
	masker := r.Masker()
	if len(differences) > 0 {
		masker = diff.NewMasker(provenance())
	}
	changes := make([]diff.Change, len(differences))
	for i, d := range differences {
		changes[i] = s.change(ctx, d)
	}
	entries, err := masker.Entries(changes)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Revision: r.Revision, Digest: r.Digest, Empty: len(plan.Resources(r.Manifests)) == 0}
	for i, d := range differences {
		item := Item{Entry: entries[i], ID: d.ID, Forbidden: isRefusedByRBAC(d.Err), Masked: maskID(masker, d.ID), Manager: d.Manager, Time: d.Time}
		for _, pointer := range d.Fields {
			item.Fields = append(item.Fields, maskPointer(masker, pointer))
		}
		c.Items = append(c.Items, item)
	}
	c.Steps = stepsOf(masker, r.Manifests)
	c.Hooks = namesOf(masker, slices.DeleteFunc(slices.Clone(r.Manifests), func(m plan.Manifest) bool { return m.Hook == nil || len(m.Hook.Phases) == 0 }))
	return c, nil
}

func maskID(masker *diff.Masker, id inventory.ID) inventory.ID {
	id.Namespace, id.Name = masker.Text(id.Namespace), masker.Text(id.Name)
	return id
}

// maskPointer goes key by key, since a secret with a slash in it is escaped there.
func maskPointer(masker *diff.Masker, pointer string) string {
	keys := strings.Split(pointer, "/")
	for i, key := range keys {
		if plain := pointerEscapes.Replace(key); masker.Text(plain) != plain {
			keys[i] = redact.Mask
		}
	}
	return strings.Join(keys, "/")
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// isRefusedByRBAC tells a lack of rights from a refusal by admission, which shares its status code and would meet the controller too.
func isRefusedByRBAC(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && apierrors.IsForbidden(err) && LacksRights(status.Status().Message)
}

// LacksRights finds RBAC's refusal in a message, even one whose error has lost its type to masking.
func LacksRights(message string) bool { return rbacRefusal.MatchString(message) }

var rbacRefusal = regexp.MustCompile(`is forbidden: [Uu]ser "`)

func (s *Session) change(ctx context.Context, d apply.Difference) diff.Change {
	change := diff.Change{ID: d.ID, Kind: d.Kind, Note: d.Message, Err: d.Err}
	if d.Live != nil {
		change.Live = d.Live.Object
	} else if d.Err != nil {
		change.Live = s.read(ctx, d.ID)
	}
	if d.Merged != nil {
		change.Desired = d.Merged.Object
	}
	return change
}

// read returns a live object, or nil. A refusal may quote its values, and they can be masked only if they are known.
func (s *Session) read(ctx context.Context, id inventory.ID) diff.Object {
	if s.host != nil && s.host.Permit(id) != nil {
		return nil
	}
	resource, err := s.target.ResolveAny(ctx, id.GroupKind().WithVersion("v1"))
	if err != nil {
		return nil
	}
	object, err := resource.In(s.target.Watches, id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return object.Object
}

func namesOf(masker *diff.Masker, manifests []plan.Manifest) []string {
	var names []string
	for _, m := range manifests {
		name := m.ID.String()
		if m.Hook != nil {
			name += m.Hook.GenerateName
		}
		names = append(names, masker.Text(name))
	}
	return names
}
