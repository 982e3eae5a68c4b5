package inventory

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/winchcd/winch/apis/meta"
)

func TestKeysAreFluxsAndReadBack(t *testing.T) {
	for key, id := range map[string]ID{
		"default_web__Service":                                {Kind: "Service", Namespace: "default", Name: "web"},
		"_apps__Namespace":                                    {Kind: "Namespace", Name: "apps"},
		"shop_api_apps_Deployment":                            {Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "api"},
		"_shop__reader_rbac.authorization.k8s.io_ClusterRole": {Group: rbacGroup, Kind: "ClusterRole", Name: "shop:reader"},
		"a_b_c_rbac.authorization.k8s.io_Role":                {Group: rbacGroup, Kind: "Role", Namespace: "a", Name: "b_c"},
		"a_b__c_rbac.authorization.k8s.io_Role":               {Group: rbacGroup, Kind: "Role", Namespace: "a", Name: "b__c"},
	} {
		if got := id.Key(); got != key {
			t.Errorf("the key of %s is %q, want %q", id, got, key)
		}
		if ids, err := Parse(key); err != nil || !slices.Contains(ids, id) {
			t.Errorf("%q reads as %v, %v; want %s among them", key, ids, err, id)
		}
	}
	for _, key := range []string{"", "a_b_c", "ns__apps_Deployment", "ns_name_apps_"} {
		if ids, err := Parse(key); err == nil {
			t.Errorf("%q reads as %v, want an error", key, ids)
		}
	}
}

func TestEveryNameThatSharesAKeyIsFound(t *testing.T) {
	for stored, want := range map[string][]string{
		"a___b":                  {"a:_b", "a_:b", "a___b"},
		"a__b__c":                {"a:b:c", "a:b__c", "a__b:c", "a__b__c"},
		"a____":                  {"a::", "a:__", "a_:_", "a__:", "a____"},
		strings.Repeat("a__", 9): {strings.Repeat("a:", 9), strings.Repeat("a__", 9)},
	} {
		ids, err := Parse("shop_" + stored + "_" + rbacGroup + "_Role")
		var names []string
		for _, id := range ids {
			names = append(names, id.Name)
		}
		if err != nil || !slices.Equal(names, want) {
			t.Errorf("%q reads as %q, %v; want %q", stored, names, err, want)
		}
	}
}

func TestTheStoredFormIsInApplyOrderAndKeepsWhatItCannotRead(t *testing.T) {
	want := []meta.InventoryEntry{
		{ID: "_shop__Namespace", Version: "v1"},
		{ID: "shop_api__Secret", Version: "v1"},
		{ID: "shop_api_apps_Deployment", Version: "v1"},
		{ID: "unreadable", Version: "v1"},
		{ID: "shop_web_helm.toolkit.fluxcd.io_HelmRelease", Version: "v2"},
		{ID: "_hook_admissionregistration.k8s.io_ValidatingWebhookConfiguration", Version: "v1"},
	}
	if diff := cmp.Diff(want, FromStatus(&meta.Inventory{Entries: want}).Status().Entries); diff != "" {
		t.Error(diff)
	}
}
