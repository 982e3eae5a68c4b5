package diff

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/redact"
)

// A value is masked whole, since the text around a secret may give it away. These tell that it changed.
const (
	maskedOld = redact.Mask + " (old)"
	maskedNew = redact.Mask + " (new)"
)

// field is one place in an object. A side that lacks it is nil.
type field struct {
	live, desired any
	// rendered and applied are from the renders. The server may respell a secret, as 0.5 to 500m.
	rendered, applied any
	// path is the keys that lead here.
	path []string
	// secret is true at and below a place that is masked whatever it holds.
	secret bool
}

// masking is the masking of one object. Both sides are walked together, so
// that what is equal stays equal and what differs still differs.
type masking struct {
	*Masker
	id inventory.ID
	// compared is true if the object has both sides.
	compared bool
	// confidential is true if the object is known to hold a secret.
	confidential bool
	// unexplained is true if the live object may hold secrets that are not known.
	unexplained bool
	// rendered holds the object's values in either render.
	rendered map[string]bool
	hidden   []string
	// doubts, if set, chooses further values to hide among those that both sides have.
	doubts func(field) bool
}

// mask returns masked copies of both sides, and the values that it hid.
func (m *Masker) mask(id inventory.ID, live, desired Object) (maskedLive, maskedDesired any, hidden []string) {
	w, root := m.begin(id, live, desired)
	maskedLive, maskedDesired = w.walk(root)
	return maskedLive, maskedDesired, w.hidden
}

func (m *Masker) begin(id inventory.ID, live, desired Object) (*masking, field) {
	root := field{live: orNil(live), desired: orNil(desired), rendered: orNil(m.from.Desired.Objects[id]), applied: orNil(m.from.Applied.Objects[id])}
	w := &masking{
		Masker: m, id: id, compared: live != nil && desired != nil, rendered: map[string]bool{},
		confidential: id.IsSecret() || m.holdsSecret([]any{root.live, root.desired, root.rendered, root.applied}),
		unexplained:  m.from.SecretInputs && (!m.from.Exact || root.applied == nil),
	}
	eachLeaf([]any{root.rendered, root.applied}, func(text string) { w.rendered[text] = true })
	return w, root
}

func orNil(object Object) any {
	if object == nil {
		return nil
	}
	return object
}

func (w *masking) walk(f field) (live, desired any) {
	if f.live != nil && f.desired != nil && shape(f.live) != shape(f.desired) {
		onlyLive, onlyDesired := f, f
		onlyLive.desired, onlyDesired.live = nil, nil
		live, _ = w.walk(onlyLive)
		_, desired = w.walk(onlyDesired)
		return live, desired
	}
	either := f.desired
	if either == nil {
		either = f.live
	}
	switch shape(either) {
	case reflect.Map:
		return w.walkMap(f)
	case reflect.Slice:
		return w.walkList(f)
	default:
		return w.leaf(f)
	}
}

func shape(value any) reflect.Kind {
	switch value.(type) {
	case Object:
		return reflect.Map
	case []any:
		return reflect.Slice
	}
	return reflect.String
}

func (w *masking) leaf(f field) (live, desired any) {
	if len(f.path) == 1 && (f.path[0] == "apiVersion" || f.path[0] == "kind") {
		return f.live, f.desired
	}
	hideDesired := f.secret || w.holdsSecret([]any{f.desired, f.rendered})
	hideLive := hideDesired || w.holdsSecret([]any{f.live, f.applied})
	if f.live == f.desired {
		hideLive = hideLive || w.doubts != nil && w.doubts(f)
		return w.hide(f.live, hideLive, redact.Mask), w.hide(f.desired, hideLive, redact.Mask)
	}
	// A value that no render has may be a secret of the past.
	if !w.rendered[fmt.Sprint(f.live)] && (w.unexplained || w.confidential && f.desired == nil) {
		hideLive = true
	}
	if !w.compared {
		return w.hide(f.live, hideLive, redact.Mask), w.hide(f.desired, hideDesired, redact.Mask)
	}
	return w.hide(f.live, hideLive, maskedOld), w.hide(f.desired, hideDesired, maskedNew)
}

func (w *masking) hide(value any, hide bool, mask string) any {
	if value == nil || !hide {
		return value
	}
	w.hidden = append(w.hidden, fmt.Sprint(value))
	return mask
}

func (w *masking) walkMap(f field) (live, desired any) {
	before, _ := f.live.(Object)
	after, _ := f.desired.(Object)
	rendered, _ := f.rendered.(Object)
	applied, _ := f.applied.(Object)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)

	maskedBefore, maskedAfter := Object{}, Object{}
	shown := map[string]bool{}
	for _, key := range slices.Compact(keys) {
		child := field{live: before[key], desired: after[key], rendered: rendered[key], applied: applied[key], path: append(slices.Clip(f.path), key)}
		child.secret = f.secret || w.isSecretPlace(child)
		l, d := w.walk(child)

		name := key
		if len(f.path) > 0 && w.isTainted(key) {
			name = w.Text(key)
		}
		for base, n := name, 2; shown[name]; n++ {
			name = fmt.Sprintf("%s (%d)", base, n)
		}
		shown[name] = true
		if _, found := before[key]; found {
			maskedBefore[name] = l
		}
		if _, found := after[key]; found {
			maskedAfter[name] = d
		}
	}
	return ifPresent(f.live, maskedBefore), ifPresent(f.desired, maskedAfter)
}

func (w *masking) isSecretPlace(f field) bool {
	switch {
	case len(f.path) == 1:
		return w.id.IsSecret() && (f.path[0] == "data" || f.path[0] == "stringData")
	case len(f.path) != 3 || f.path[0] != "metadata" || f.path[1] != "annotations":
		return false
	}
	// Like kubectl, other tools keep a copy of the object in an annotation of their own.
	foreign := f.rendered == nil && f.applied == nil && f.live != nil
	return f.path[2] == corev1.LastAppliedConfigAnnotation || foreign && (w.confidential || w.unexplained)
}

func (w *masking) walkList(f field) (live, desired any) {
	before, _ := f.live.([]any)
	after, _ := f.desired.([]any)
	maskedBefore, maskedAfter := make([]any, len(before)), make([]any, len(after))
	item := func(side []any, i int) field {
		return field{rendered: counterpart(side, i, f.rendered), applied: counterpart(side, i, f.applied), path: f.path, secret: f.secret}
	}
	// Items with no name may have moved, so their position says nothing where one is secret.
	byPosition := len(before) == len(after) && !w.holdsSecret([]any{f.desired, f.rendered, f.applied})
	paired := make([]bool, len(before))
	for i, partner := range pair(before, after, byPosition) {
		child := item(after, i)
		child.desired = after[i]
		if partner < 0 {
			_, maskedAfter[i] = w.walk(child)
			continue
		}
		child.live, paired[partner] = before[partner], true
		maskedBefore[partner], maskedAfter[i] = w.walk(child)
	}
	for i := range before {
		if !paired[i] {
			child := item(before, i)
			child.live = before[i]
			maskedBefore[i], _ = w.walk(child)
		}
	}
	return ifPresent(f.live, maskedBefore), ifPresent(f.desired, maskedAfter)
}

// pair returns, for each item of after, the index of the same item in before, or -1.
func pair(before, after []any, byPosition bool) []int {
	partners := slices.Repeat([]int{-1}, len(after))
	taken := make([]bool, len(before))
	for _, same := range []func(i, j int) bool{
		func(i, j int) bool { return reflect.DeepEqual(after[i], before[j]) },
		func(i, j int) bool { return nameOf(after[i]) != "" && nameOf(after[i]) == nameOf(before[j]) },
		func(i, j int) bool { return byPosition && i == j && nameOf(after[i]) == "" && nameOf(before[j]) == "" },
	} {
		for i := range after {
			for j := 0; j < len(before) && partners[i] < 0; j++ {
				if !taken[j] && same(i, j) {
					partners[i], taken[j] = j, true
				}
			}
		}
	}
	return partners
}

// counterpart returns the item of a render's list that side[i] came from, if it can be told.
func counterpart(side []any, i int, render any) any {
	list, _ := render.([]any)
	for _, item := range list {
		if name := nameOf(item); name != "" && name == nameOf(side[i]) || reflect.DeepEqual(item, side[i]) {
			return item
		}
	}
	if len(list) == len(side) && nameOf(side[i]) == "" {
		return list[i]
	}
	return nil
}

func nameOf(item any) string {
	fields, _ := item.(Object)
	name, _ := fields["name"].(string)
	return name
}

func ifPresent(side, masked any) any {
	if side == nil {
		return nil
	}
	return masked
}
