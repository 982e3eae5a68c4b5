package plan

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/inventory"
)

// DifferenceRules name the fields whose differences do not make an Application OutOfSync.
type DifferenceRules []DifferenceRule

// DifferenceRule is one entry of ignoreDifferences.
type DifferenceRule struct {
	argov1.IgnoreDifference
	field    string
	pointers []Pointer
	queries  []func(map[string]any) ([]Pointer, error)
}

// ParseDifferenceRule compiles a rule. field is how errors, then and later, name it.
func ParseDifferenceRule(field string, given argov1.IgnoreDifference) (DifferenceRule, error) {
	rule := DifferenceRule{IgnoreDifference: given, field: field}
	for _, pattern := range []string{given.Group, given.Kind} {
		if _, err := path.Match(pattern, ""); err != nil {
			return rule, fmt.Errorf("%s: %q is neither a name nor a glob", field, pattern)
		}
	}
	for _, text := range given.JSONPointers {
		pointer, err := parsePointer(text)
		if err != nil {
			return rule, fmt.Errorf("%s.jsonPointers: %w", field, err)
		}
		rule.pointers = append(rule.pointers, pointer)
	}
	for _, text := range given.JQPathExpressions {
		query, err := JQPaths(text)
		if err != nil {
			return rule, fmt.Errorf("%s.jqPathExpressions: %w", field, err)
		}
		rule.queries = append(rule.queries, query)
	}
	return rule, nil
}

func (rules DifferenceRules) of(object *unstructured.Unstructured) (matching DifferenceRules) {
	id := inventory.IDOf(object)
	for _, rule := range rules {
		group, _ := path.Match(rule.Group, id.Group)
		kind, _ := path.Match(rule.Kind, id.Kind)
		if group && kind && (rule.Name == "" || rule.Name == id.Name) && (rule.Namespace == "" || rule.Namespace == id.Namespace) {
			matching = append(matching, rule)
		}
	}
	return matching
}

// trusts reports whether a manager's fields are ignored on an object.
func (rules DifferenceRules) trusts(object *unstructured.Unstructured, manager string) bool {
	return slices.ContainsFunc(rules.of(object), func(rule DifferenceRule) bool { return slices.Contains(rule.ManagedFieldsManagers, manager) })
}

// pointers returns the ignored fields of one form of an object. Each form is asked
// for itself, since a list item may have another index in it. live says who holds what.
func (rules DifferenceRules) pointers(object, live *unstructured.Unstructured) ([]Pointer, error) {
	var found []Pointer
	for _, rule := range rules.of(live) {
		found = append(found, rule.pointers...)
		for _, query := range rule.queries {
			selected, err := query(object.Object)
			if err != nil {
				return nil, fmt.Errorf("%s.jqPathExpressions: %w", rule.field, err)
			}
			found = append(found, selected...)
		}
		for _, entry := range live.GetManagedFields() {
			if slices.Contains(rule.ManagedFieldsManagers, entry.Manager) {
				found = append(found, pointersOf(entry, object, true)...)
			}
		}
	}
	// The rest of these is not content, and some of it says which object this is.
	var content []Pointer
	for _, pointer := range found {
		for _, field := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
			if within := (Pointer{"metadata", field}); pointer.within(within) {
				content = append(content, pointer)
			} else if within.within(pointer) {
				content = append(content, within)
			}
		}
		if !slices.Contains([]string{"metadata", "apiVersion", "kind", "status"}, pointer[0]) {
			content = append(content, pointer)
		}
	}
	return content, nil
}

// spare changes body so that applying it leaves some fields as they are in live.
// inBody and inLive are where each of the two has them.
func (p *Policy) spare(body, live *unstructured.Unstructured, inBody, inLive []Pointer) {
	if len(inBody)+len(inLive) == 0 {
		return
	}
	held, applied := map[string]bool{}, map[string]bool{}
	for _, entry := range live.GetManagedFields() {
		if !isArgos(entry) {
			for _, pointer := range pointersOf(entry, live, false) {
				held[pointer.String()] = true
				applied[pointer.String()] = applied[pointer.String()] || entry.Operation == metav1.ManagedFieldsOperationApply
			}
		}
	}
	var omit []Pointer
	for _, pointer := range inBody {
		// A field of a list item that is new keeps its value, since the item may need it.
		there, aligned := pointer.align(body.Object, live.Object)
		if _, isLive := there.get(live.Object); pointer.isItem(body.Object) || (aligned && !isLive) {
			omit = append(omit, pointer)
		}
	}
	for _, pointer := range inLive {
		// Sharing a field with another applier would make its next change a conflict.
		here, aligned := pointer.align(live.Object, body.Object)
		wanted, _ := here.get(body.Object)
		if current, _ := pointer.get(live.Object); aligned && applied[pointer.String()] && !pointer.isItem(live.Object) && !reflect.DeepEqual(wanted, current) {
			omit = append(omit, here)
		}
	}
	removeAll(body.Object, omit)

	// List items are put back from the front, so that each finds its index.
	inLive = slices.SortedFunc(slices.Values(inLive), func(a, b Pointer) int {
		return slices.CompareFunc(a, b, func(x, y string) int {
			if len(x) != len(y) {
				return len(x) - len(y)
			}
			return slices.Compare([]byte(x), []byte(y))
		})
	})
	for i, pointer := range inLive {
		if _, isLive := pointer.get(live.Object); !isLive || (i > 0 && slices.Equal(pointer, inLive[i-1])) {
			continue
		}
		here, aligned := pointer.align(live.Object, body.Object)
		if _, sent := here.get(body.Object); (aligned && sent) || !held[pointer.String()] {
			pointer.graft(body.Object, live.Object)
		}
	}
}

func (p Pointer) isItem(root any) bool {
	parent, _ := p[:len(p)-1].get(root)
	_, inList := parent.([]any)
	return inList
}

// align returns the pointer to the same field in another form of the object, unless that lacks a list item on the way.
func (p Pointer) align(from, to any) (Pointer, bool) {
	aligned := slices.Clone(p)
	for i, token := range p {
		if items, isList := from.([]any); isList {
			index := counterpart(items, token, to, i < len(p)-1)
			if index < 0 {
				return p, false
			}
			aligned[i] = strconv.Itoa(index)
		}
		from, _ = child(from, token)
		to, _ = child(to, aligned[i])
	}
	return aligned, true
}

// counterpart returns the index in others of the item that token names, or -1.
// An item that has nothing to be known by is found by its position, or not at all.
func counterpart(items []any, token string, others any, byPosition bool) int {
	list, _ := others.([]any)
	index, err := strconv.Atoi(token)
	if err != nil || index < 0 || index >= len(items) {
		return -1
	}
	for _, key := range []string{"mountPath", "name", "containerPort", "port"} {
		if identity, known := child(items[index], key); known {
			return nth(list, key, identity, len(withKey(items[:index], key, identity)))
		}
	}
	if byPosition && index < len(list) {
		return index
	}
	return -1
}

// withKey returns the indexes of the items whose key has that value. An empty key stands for the item itself.
func withKey(items []any, key string, identity any) (indexes []int) {
	for i, item := range items {
		if reflect.DeepEqual(identityOf(item, key), identity) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func identityOf(item any, key string) any {
	if key != "" {
		item, _ = child(item, key)
	}
	return item
}

func nth(items []any, key string, identity any, n int) int {
	if indexes := withKey(items, key, identity); n < len(indexes) {
		return indexes[n]
	}
	return -1
}

// graft returns node with the value that live has at the pointer. It adds a list item only as a whole.
func (p Pointer) graft(node, live any) any {
	if len(p) == 0 {
		return runtime.DeepCopyJSONValue(live)
	}
	below, _ := child(live, p[0])
	if liveItems, isList := live.([]any); isList {
		items, _ := node.([]any)
		if i := counterpart(liveItems, p[0], items, len(p) > 1); i >= 0 {
			items[i] = p[1:].graft(items[i], below)
		} else if index, _ := strconv.Atoi(p[0]); len(p) == 1 {
			return slices.Insert(items, min(index, len(items)), runtime.DeepCopyJSONValue(below))
		}
		return node
	}
	fields, _ := node.(map[string]any)
	grafted := p[1:].graft(fields[p[0]], below)
	if grafted == nil {
		return node
	} else if fields == nil {
		fields = map[string]any{}
	}
	fields[p[0]] = grafted
	return fields
}
