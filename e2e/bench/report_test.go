package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winchcd/winch/internal/controlplane"
)

func TestOnlyAFailureOrAMissedRequestCountFailsTheRun(t *testing.T) {
	patch := controlplane.AuditEntry{User: "kustomize-controller", Verb: "patch", Resource: "kustomizations", Subresource: "status"}
	two := slices.Repeat([]controlplane.AuditEntry{patch}, 2)
	for name, test := range map[string]struct {
		row   row
		fails bool
		shows string
	}{
		"at the limit":    {row{requests: two, maxRequests: new(2)}, false, "met"},
		"over the limit":  {row{requests: two, maxRequests: new(1)}, true, "2  kustomize-controller patch kustomizations/status"},
		"none is allowed": {row{requests: two, maxRequests: new(0)}, true, "MISSED: requests"},
		"in time":         {row{time: 3 * time.Second, maxFloors: 2}, false, "1.500 floors"},
		"slow":            {row{time: 3 * time.Second, maxFloors: 1}, false, "MISSED: time"},
		"slow to show":    {row{time: 1100 * time.Millisecond, maxTime: time.Second}, false, "MISSED: time"},
		"no limit":        {row{time: time.Second, mib: 201}, false, "1.000 s, 201 MiB"},
		"failed":          {row{failure: errors.New("wrote")}, true, "FAILED"},
		"linear":          {grown(row{time: time.Second, mib: 50}, row{time: 10 * time.Second, mib: 60}), false, "met"},
		"superlinear":     {grown(row{time: time.Second, mib: 50}, row{time: 11 * time.Second, mib: 60}), false, "MISSED: growth of time\n"},
		"more requests":   {grown(row{requests: two}, row{requests: slices.Repeat(two, 11)}), false, "MISSED: growth of requests"},
		"slow at scale":   {grown(row{time: time.Second}, row{time: time.Second, maxFloorsAtScale: 0.3}), false, "MISSED: time"},
		"large":           {row{mib: 201, maxMiB: 200}, false, "MISSED: memory"},
	} {
		var out strings.Builder
		err := report(&out, 2*time.Second, []row{test.row}, false)
		if (err != nil) != test.fails || !strings.Contains(out.String(), test.shows) {
			t.Errorf("%s: got error %v and no %q in\n%s", name, err, test.shows, out.String())
		}
	}
}
