package main

import (
	"testing"

	"github.com/winchcd/winch/internal/controlplane"
)

func TestARestartFailsOnAWriteToAManagedObject(t *testing.T) {
	type entry = controlplane.AuditEntry
	for name, test := range map[string]struct {
		request entry
		fails   bool
	}{
		"a read":                    {entry{Verb: "get", Resource: "services", Namespace: appNamespace, Name: "other"}, false},
		"a dry run":                 {entry{Verb: "patch", Resource: "services", Namespace: appNamespace, Name: "other", DryRun: true}, false},
		"a status":                  {entry{Verb: "patch", Group: "helm.toolkit.fluxcd.io", Resource: "helmreleases", Subresource: "status"}, false},
		"an event":                  {entry{Verb: "create", Resource: "events", Namespace: releaseNamespace}, false},
		"what the commit changed":   {entry{Verb: "patch", Resource: "configmaps", Namespace: appNamespace, Name: "changed"}, false},
		"what it left alone":        {entry{Verb: "patch", Resource: "services", Namespace: appNamespace, Name: "changed"}, true},
		"another app":               {entry{Verb: "patch", Resource: "configmaps", Namespace: appNamespace, Name: "other"}, true},
		"a release of the app name": {entry{Verb: "patch", Resource: "deployments", Namespace: releaseNamespace, Name: "changed"}, true},
		"a release's record":        {entry{Verb: "create", Resource: "secrets", Namespace: releaseNamespace}, true},
		"a delete":                  {entry{Verb: "delete", Resource: "configmaps", Namespace: appNamespace, Name: "changed"}, true},
	} {
		if err := (&audit{requests: []entry{test.request}}).wrote("changed"); (err != nil) != test.fails {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
