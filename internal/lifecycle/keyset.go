package lifecycle

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// KeySet holds the objects that some change should wake. It is safe for concurrent use, and its zero value is empty.
type KeySet struct {
	mu   sync.Mutex
	keys map[types.NamespacedName]bool
}

// Add puts key in the set.
func (s *KeySet) Add(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil {
		s.keys = map[types.NamespacedName]bool{}
	}
	s.keys[key] = true
}

// Remove takes key out, if it is there.
func (s *KeySet) Remove(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.keys, key)
}

// List returns the keys in no order, in a new slice.
func (s *KeySet) List() []types.NamespacedName {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.keys))
}
