package main

import (
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestASeedGivesOneBoundedStreamOfValidCommits(t *testing.T) {
	plain := layout{gitURL: "http://127.0.0.1/fleet.git", encrypt: func(text string) (string, error) { return text, nil }}
	f, twin := newFleet(1), newFleet(1)
	var subjects strings.Builder
	left := map[string]bool{}
	for range 200 {
		before := f.expect()
		subjects.WriteString(f.change() + "\n")
		twin.change()
		f.poison()
		twin.poison()
		files, err := plain.files(f)
		if again, _ := plain.files(twin); err != nil || !maps.Equal(files, again) {
			t.Fatalf("one seed gave two commits, or an error: %v", err)
		}
		for path, text := range files {
			if _, err := yaml.YAMLToJSONStrict([]byte(text)); err != nil {
				t.Fatalf("%s: %v\n%s", path, err, text)
			}
		}
		for _, a := range f.appliers {
			if owned, peers := len(f.ownedBy(a)), len(f.ofKind(a.kind)); owned < 1 || owned > maxOwned || peers < minOfKind || peers > maxOfKind {
				t.Fatalf("%s has %d objects, and is one of %d", a.name, owned, peers)
			}
		}
		after := f.expect()
		for id := range before {
			_, stays := after[id]
			left[id] = !stays
		}
		for id := range after {
			if left[id] {
				t.Fatalf("%s came back, so its UID may rightly change", id)
			}
		}
	}
	for _, verb := range []string{"edit", "remove", "from kustomization", "from application", "wave", "rename", "retire", "rotate", "upgrade"} {
		if !strings.Contains(subjects.String(), verb) {
			t.Errorf("no commit says %q", verb)
		}
	}
}
