package applier

import (
	"slices"
	"testing"
)

func TestAFolderIsTouchedHoweverItIsSpelled(t *testing.T) {
	changed := map[string]bool{".": true, "apps": true, "apps/web": true, "apps/web/deploy.yaml": true}
	var got []string
	for _, key := range (Folders{
		{Name: "dotted"}: {"./apps/web/"}, {Name: "root"}: {""}, {Name: "second"}: {"apps/db", "/apps/web"},
		{Name: "sibling"}: {"apps/db"}, {Name: "prefix"}: {"apps/we"},
	}).within(changed) {
		got = append(got, key.Name)
	}
	if slices.Sort(got); !slices.Equal(got, []string{"dotted", "root", "second"}) {
		t.Errorf("touched: %v", got)
	}
}
