// Package inventory names the objects that an applier is responsible for, in
// the form that Flux stores.
package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

const rbacGroup = "rbac.authorization.k8s.io"

// ID identifies an object in a cluster, whatever its API version.
type ID struct{ Group, Kind, Namespace, Name string }

// IDOf returns the ID of an object.
func IDOf(object *unstructured.Unstructured) ID {
	kind := object.GroupVersionKind()
	return ID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// IDOfResource returns the ID of an entry in an Application's status.
func IDOfResource(r argov1.Resource) ID {
	return ID{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// DefinedBy returns the kind that a CRD defines.
func DefinedBy(crd *unstructured.Unstructured) (kind schema.GroupKind) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return kind
}

// GroupKind returns the object's kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// IsNamespace reports whether the object is a Namespace.
func (id ID) IsNamespace() bool { return id.Group == "" && id.Kind == "Namespace" }

// IsSecret reports whether the object is a Secret.
func (id ID) IsSecret() bool { return id.Group == "" && id.Kind == "Secret" }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (id ID) IsCRD() bool {
	return id.Group == "apiextensions.k8s.io" && id.Kind == "CustomResourceDefinition"
}

// String returns Kind/namespace/name, as messages show it.
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + "/" + id.Name
	}
	return id.Kind + "/" + id.Namespace + "/" + id.Name
}

// Key returns the stored form, <namespace>_<name>_<group>_<kind>.
func (id ID) Key() string {
	name := id.Name
	if id.Group == rbacGroup {
		name = strings.ReplaceAll(name, ":", "__")
	}
	return id.Namespace + "_" + name + "_" + id.Group + "_" + id.Kind
}

// Parse returns the objects that a key may stand for, the likeliest first. There are
// several when an RBAC name holds "__", which is also how its ":" is stored.
func Parse(key string) ([]ID, error) {
	// Only the name can hold an underscore.
	parts := strings.Split(key, "_")
	last := len(parts) - 1
	if last < 3 {
		return nil, fmt.Errorf("inventory entry %q is not <namespace>_<name>_<group>_<kind>", key)
	}
	literal := ID{Namespace: parts[0], Name: strings.Join(parts[1:last-1], "_"), Group: parts[last-1], Kind: parts[last]}
	if literal.Name == "" || literal.Kind == "" {
		return nil, fmt.Errorf("inventory entry %q has no name or no kind", key)
	}
	if literal.Group != rbacGroup || !strings.Contains(literal.Name, "__") {
		return []ID{literal}, nil
	}
	var ids []ID
	for _, name := range readings(literal.Name) {
		id := literal
		id.Name = name
		ids = append(ids, id)
	}
	return ids, nil
}

// maxReadings is enough for a name with eight colons. Their number doubles with each, and each may cost a request.
const maxReadings = 256

// readings returns the names that are stored alike. Past maxReadings, it has only those with every "__" or none as a colon.
func readings(stored string) []string {
	names := []string{stored}
	for i := len(stored) - 2; i >= 0; i-- {
		var decoded []string
		for _, name := range names {
			if strings.HasPrefix(name[i:], "__") {
				decoded = append(decoded, name[:i]+":"+name[i+2:])
			}
		}
		if names = append(decoded, names...); len(names) > maxReadings {
			return []string{strings.ReplaceAll(stored, "__", ":"), stored}
		}
	}
	return names
}

// ranks holds the kinds that go before (negative) and after all others.
var ranks = func() map[string]int {
	ranks := map[string]int{}
	for i, kind := range ssa.ReconcileOrder.First {
		ranks[kind] = i - len(ssa.ReconcileOrder.First)
	}
	for i, kind := range ssa.ReconcileOrder.Last {
		ranks[kind] = i + 1
	}
	return ranks
}()

// Compare orders objects as they are applied. They are deleted in reverse.
func Compare(a, b ID) int {
	return cmp.Or(
		cmp.Compare(ranks[a.Kind], ranks[b.Kind]), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
	)
}

// Set maps the keys of objects to the API versions that they were applied in.
type Set map[string]string

// FromStatus reads a stored inventory, which may be nil.
func FromStatus(stored *meta.Inventory) Set {
	set := Set{}
	if stored != nil {
		for _, entry := range stored.Entries {
			set[entry.ID] = entry.Version
		}
	}
	return set
}

// Status returns the stored form, in apply order.
func (s Set) Status() *meta.Inventory {
	ids := make(map[string]ID, len(s))
	entries := make([]meta.InventoryEntry, 0, len(s))
	for key, version := range s {
		if parsed, err := Parse(key); err == nil {
			ids[key] = parsed[0]
		}
		entries = append(entries, meta.InventoryEntry{ID: key, Version: version})
	}
	slices.SortFunc(entries, func(a, b meta.InventoryEntry) int {
		return cmp.Or(Compare(ids[a.ID], ids[b.ID]), cmp.Compare(a.ID, b.ID))
	})
	return &meta.Inventory{Entries: entries}
}

// IDs returns the objects that the set names, in apply order.
func (s Set) IDs() []ID {
	ids := make([]ID, 0, len(s))
	for key := range s {
		if parsed, err := Parse(key); err == nil {
			ids = append(ids, parsed[0])
		}
	}
	slices.SortFunc(ids, Compare)
	return ids
}

// With returns the entries of both sets. The versions of other win.
func (s Set) With(other Set) Set {
	union := make(Set, len(s)+len(other))
	maps.Copy(union, s)
	maps.Copy(union, other)
	return union
}

// Within returns the entries that other has in any version. The versions of s stay.
func (s Set) Within(other Set) Set {
	shared := Set{}
	for key := range other {
		if version, found := s[key]; found {
			shared[key] = version
		}
	}
	return shared
}

// Without returns the entries that other does not have in any version.
func (s Set) Without(other Set) Set {
	rest := Set{}
	for key, version := range s {
		if _, found := other[key]; !found {
			rest[key] = version
		}
	}
	return rest
}
