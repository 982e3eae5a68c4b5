package artifact

import "path"

// ChangedSince returns the paths that differ from an earlier artifact's, and every folder above one.
func (a *Artifact) ChangedSince(earlier *Artifact) map[string]bool {
	changed := map[string]bool{}
	for name, n := range a.tree.nodes {
		// A removal shows in its folder's listing.
		if n.Entry != earlier.Stat(name) {
			for ; !changed[name]; name = path.Dir(name) {
				changed[name] = true
			}
		}
	}
	return changed
}
