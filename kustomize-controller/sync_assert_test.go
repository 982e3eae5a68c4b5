package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// send makes a request as the user jo, and returns its id.
func (f *fixture) send(name string, request meta.SyncRequest) string {
	f.Helper()
	request.ID = rand.Text()
	encoded, err := json.Marshal(request)
	f.Must(err)
	f.Patch("Kustomization", name, "kubectl-annotate",
		fmt.Sprintf(`metadata: {annotations: {%s: %q, %s: jo}}`, meta.SyncRequestAnnotation, encoded, meta.ApproverAnnotation))
	return request.ID
}

// ask makes a request, and returns the controller's refusal, if any.
func (f *fixture) ask(name string, request meta.SyncRequest) string {
	f.Helper()
	id := f.send(name, request)
	return f.await(name, func(k *kustomization) error {
		return testenv.Want(k.Status.LastSyncRequest != nil && k.Status.LastSyncRequest.ID == id, "an answer")
	}).Status.LastSyncRequest.Refusal
}

func (f *fixture) granted(name string, request meta.SyncRequest) {
	f.Helper()
	f.Equal("the refusal", f.ask(name, request), "")
}

func (f *fixture) refused(name string, request meta.SyncRequest, cause string) {
	f.Helper()
	if refusal := f.ask(name, request); !strings.Contains(refusal, cause) {
		f.Fatalf("the refusal is %q, want one with %q", refusal, cause)
	}
}

// approval returns a request for the render that status shows for revision.
func (f *fixture) approval(name, revision string) meta.SyncRequest {
	f.Helper()
	k := f.await(name, func(k *kustomization) error {
		return testenv.Want(k.Status.Sync != nil && k.Status.Sync.Revision == revision, "a comparison with %s", revision)
	})
	return meta.SyncRequest{Action: meta.ActionSync, Revision: revision, Digest: k.Status.Sync.Digest}
}

// noted waits for a condition that is present only while something is pending.
func (f *fixture) noted(name, conditionType, reason string, parts ...string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		note := apimeta.FindStatusCondition(k.Status.Conditions, conditionType)
		return testenv.Want(note != nil && note.Reason == reason && f.ContainsAll(note.Message, parts), "%s with %s and %q, not %+v", conditionType, reason, parts, note)
	})
}

func (f *fixture) prunePending(name string, parts ...string) *kustomization {
	f.Helper()
	return f.noted(name, meta.PrunePendingCondition, meta.PrunePendingReason, parts...)
}

// lists waits until status.sync.resources reads as given.
func (f *fixture) lists(name string, wanted ...string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		var got []string
		if k.Status.Sync != nil {
			for _, r := range k.Status.Sync.Resources {
				line := strings.Join(append([]string{string(r.Difference), r.Name, r.Manager}, r.Fields...), " ")
				if r.Healed {
					line += " healed"
				}
				got = append(got, strings.Join(strings.Fields(line), " "))
			}
		}
		return testenv.Want(fmt.Sprintf("%q", got) == f.Expand(fmt.Sprintf("%q", wanted)), "resources %q, not %q", wanted, got)
	})
}

func (f *fixture) healthIs(name string, state meta.HealthState, parts ...string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		return testenv.Want(k.Status.Health != nil && k.Status.Health.Status == state && f.ContainsAll(k.Status.Health.Message, parts),
			"health %s with %q, not %+v", state, parts, k.Status.Health)
	})
}

// syncsAre waits until the history, newest first, has these triggers and results.
func (f *fixture) syncsAre(name string, wanted ...string) *kustomization {
	f.Helper()
	return f.await(name, func(k *kustomization) error {
		var got []string
		for _, op := range k.Status.Syncs {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", op.Trigger, op.Result, op.Approver)))
		}
		return testenv.Want(fmt.Sprint(got) == fmt.Sprint(wanted), "syncs %q, not %q", wanted, got)
	})
}

// auditLog returns a controller's audit records about the test's namespace.
func (f *fixture) auditLog(c *controlplane.Controller) []map[string]any {
	f.Helper()
	logged, err := os.ReadFile(c.LogFile())
	f.Must(err)
	var records []map[string]any
	for line := range strings.Lines(string(logged)) {
		var record map[string]any
		if json.Unmarshal([]byte(line), &record) == nil && record["logger"] == "audit" && record["namespace"] == f.NS {
			records = append(records, record)
		}
	}
	return records
}

// child returns the manifest of a Kustomization for another to apply.
func (f *fixture) child(name, spec string) string {
	labels := ""
	if f.shard != "" {
		labels = shardLabel + ": " + f.shard
	}
	return fmt.Sprintf(`---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %s, namespace: "@ns@", labels: {%s}}
spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: repo}, %s}
`, name, labels, spec)
}
