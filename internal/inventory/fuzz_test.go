package inventory

import (
	"slices"
	"strings"
	"testing"
)

func FuzzAKeyNamesItsObject(f *testing.F) {
	f.Add("apps", "Deployment", "shop", "web")
	f.Add("", "Namespace", "", "shop")
	f.Add("example.com", "Widget", "shop", "_a__b:c_")
	for _, name := range []string{"system:a:b", "a__b", "a_b:c", ":", "a_:b", "a__b:c"} {
		f.Add(rbacGroup, "ClusterRole", "", name)
	}
	f.Fuzz(func(t *testing.T, group, kind, namespace, name string) {
		if kind == "" || name == "" || strings.Contains(group+kind+namespace, "_") {
			t.Skip("no API server has such an object")
		}
		id := ID{Group: group, Kind: kind, Namespace: namespace, Name: name}
		parsed, err := Parse(id.Key())
		if err != nil {
			t.Fatal(err)
		}
		for _, candidate := range parsed {
			if candidate.Key() != id.Key() || candidate.GroupKind() != id.GroupKind() || candidate.Namespace != namespace {
				t.Errorf("%q is read as %#v", id.Key(), candidate)
			}
		}
		// Twelve underscores have at most 233 readings.
		bounded := strings.Count(id.Key(), "_")-3 <= 12 || !strings.Contains(name, "_") || !strings.Contains(name, ":")
		if bounded && !slices.Contains(parsed, id) || len(parsed) > maxReadings {
			t.Errorf("%q is read as %#v", id.Key(), parsed)
		}
	})
}

// Status can be edited, and what is in it may be deleted.
func FuzzAStoredKeyIsKeptAndNamesOneObject(f *testing.F) {
	for _, key := range []string{"shop_web_apps_Deployment", "_a__b_" + rbacGroup + "_Role", "shop___Secret", "shop_a__", "a_b", "", "____"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if kept := FromStatus(Set{key: "v1"}.Status()); len(kept) != 1 || kept[key] != "v1" {
			t.Errorf("%q is stored as %q", key, kept)
		}
		parsed, err := Parse(key)
		if (err == nil) == (len(parsed) == 0) {
			t.Errorf("got %#v and the error %v", parsed, err)
		}
		for _, id := range parsed {
			if id.Name == "" || id.Kind == "" || !strings.Contains(key, ":") && id.Key() != key {
				t.Errorf("%q is read as %#v", key, id)
			}
		}
	})
}
