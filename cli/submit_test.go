package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
)

func record(id int64, digest string, result meta.Result) meta.SyncRecord {
	return meta.SyncRecord{
		ID: id, Digest: digest, Result: result, Trigger: meta.TriggerAuto, Artifact: meta.ArtifactReference{Revision: oldRevision},
		StartedAt: metav1.Date(2026, time.March, int(id), 9, 0, 0, 0, time.UTC),
	}
}

func (a actor) answer(request meta.SyncRequest, sync meta.SyncRecord) {
	a.deliver(meta.Delivery{LastSyncRequest: &meta.SyncRequestStatus{ID: request.ID, Sync: sync.ID}, Syncs: []meta.SyncRecord{sync}})
}

// pendingSync starts a sync of a stage, whose artifact cannot be had, and returns its request.
func (s *stage) pendingSync(flags string) (*command, meta.SyncRequest) {
	s.kustomization.deliver(meta.Delivery{Sync: &meta.SyncStatus{Status: meta.OutOfSync, Revision: newRevision, Digest: "sha256:1"}})
	c := s.winch("sync ks app " + flags)
	return c, s.kustomization.syncRequest("")
}

func TestSyncPrintsEachStepOnce(t *testing.T) {
	s := newStage(t)
	c, request := s.pendingSync("")
	s.kustomization.deliver(meta.Delivery{LastSyncRequest: &meta.SyncRequestStatus{ID: "earlier", Refusal: "not ours"}})
	s.kustomization.report("", "False", "dependency 'db' is not ready", oldRevision)
	s.kustomization.writeStatus(fields{"lastSyncRequest": nil})

	sync := record(4, "sha256:1", meta.ResultRunning)
	sync.Phase, sync.Hooks = meta.PhasePreSync, []meta.HookRecord{{ID: "shop_migrate_batch_Job", Phase: meta.PhasePreSync, Result: meta.ResultRunning}}
	s.kustomization.answer(request, sync)
	sync.Hooks[0].Created = true
	s.kustomization.answer(request, sync)
	sync.Phase, sync.Wave, sync.Message, sync.Hooks[0].Result = meta.PhaseSync, 2, "waiting for web\x1b", meta.ResultSucceeded
	s.kustomization.answer(request, sync)
	sync.Result = meta.ResultSucceeded
	s.kustomization.answer(request, sync)
	c.succeeds("no answer yet: dependency 'db' is not ready\n" + `sync 4: phase PreSync, wave 0
sync 4: PreSync hook Job/shop/migrate: Running
sync 4: PreSync hook Job/shop/migrate: Succeeded
sync 4: phase Sync, wave 2: waiting for web�
` + s.kustomization.String() + ": sync 4 succeeded")
}

func TestSyncFailsWithTheCause(t *testing.T) {
	t.Parallel()
	for want, happen := range map[string]func(actor, meta.SyncRequest){
		"refused the request: a window is closed": func(a actor, r meta.SyncRequest) {
			a.deliver(meta.Delivery{LastSyncRequest: &meta.SyncRequestStatus{ID: r.ID, Refusal: "a window is closed"}})
		},
		"ended as Failed: HookFailed: exit 1": func(a actor, r meta.SyncRequest) {
			sync := record(1, "d", meta.ResultFailed)
			sync.Reason, sync.Message = meta.HookFailedReason, "exit 1"
			a.answer(r, sync)
		},
		"ended as Superseded": func(a actor, r meta.SyncRequest) { a.answer(r, record(1, "d", meta.ResultSuperseded)) },
		"another request replaced": func(a actor, _ meta.SyncRequest) {
			a.edit(`{"metadata":{"annotations":{"winch.dev/sync-request":"{}"}}}`)
		},
		"suspended before it answered, and will refuse": func(a actor, _ meta.SyncRequest) { a.edit(`{"spec":{"suspend":true}}`) },
		"was deleted": func(a actor, _ meta.SyncRequest) { check(a.t, env.Client.Delete(a.t.Context(), a.read())) },
	} {
		t.Run(want, func(t *testing.T) {
			s := newStage(t)
			c, request := s.pendingSync("")
			happen(s.kustomization, request)
			c.fails(want)
		})
	}
}

func TestNothingIsAskedOfASuspendedOrUnrenderedObject(t *testing.T) {
	s := newStage(t)
	s.winch("sync ks app").fails("no diff can be shown", "has no render to approve")
	s.winch("suspend ks app").succeeds()
	for _, line := range []string{"sync ks app", "sync ks app --terminate", "rollback ks app"} {
		s.winch(line).fails("is suspended")
	}
	s.kustomization.hasNoSyncRequest()
}

func TestAHeldDeletionCanBeReleasedOrTerminated(t *testing.T) {
	s := newStage(t)
	k := s.kustomization
	k.edit(`{"metadata":{"finalizers":["` + meta.Finalizer + `"]}}`)
	k.deliver(meta.Delivery{Inventory: inventory.Set{"shop_data__PersistentVolumeClaim": "v1"}.Status()})
	check(t, env.Client.Delete(t.Context(), k.read()))
	deleted := k.read().GetGeneration()
	s.winch("sync ks app").fails("is being deleted")
	s.winch("sync ks app --prune --dry-run").succeeds("nothing was requested")
	k.hasNoSyncRequest()

	c := s.winch("sync ks app --terminate")
	first := k.syncRequest("")
	k.answer(first, record(2, "d", meta.ResultTerminated))
	c.succeeds("sync 2 ended as Terminated")

	c = s.winch("sync ks app --prune")
	second := k.syncRequest(first.ID)
	k.edit(`{"metadata":{"finalizers":null}}`)
	contains(t, c.succeeds("its deletion is complete"), "PersistentVolumeClaim/shop/data")
	want := []meta.SyncRequest{{ID: first.ID, Action: meta.ActionTerminate}, {ID: second.ID, Action: meta.ActionSync, Generation: deleted, Prune: true}}
	if diff := cmp.Diff(want, []meta.SyncRequest{first, second}); diff != "" {
		t.Error(diff)
	}
}

func TestHistoryAndTheDefaultRollback(t *testing.T) {
	s := newStage(t)
	wantOutput(t, s.winch("history ks app").succeeds("has not synced yet"), "")
	syncs := []meta.SyncRecord{
		record(6, "c", meta.ResultRunning), record(5, "c", meta.ResultSucceeded), record(4, "x", meta.ResultSucceeded),
		record(3, "y", meta.ResultFailed), record(2, "b", meta.ResultSucceeded), record(1, "a", meta.ResultSucceeded),
	}
	syncs[2].Trigger, syncs[2].Approver, syncs[2].Resources = meta.TriggerManual, "ana", []string{"a_b__C"}
	syncs[3].Reason, syncs[3].Artifact.Author, syncs[3].Artifact.Subject = "HookFailed", "Zoë", "Add\ta job\x1b[2J"
	s.kustomization.deliver(meta.Delivery{Syncs: syncs})
	wantOutput(t, s.winch("history ks app").succeeds(), `
ID   STARTED                REVISION             TRIGGER          APPROVER   RESULT              AUTHOR   SUBJECT
6    2026-03-06T09:00:00Z   main@sha1:aaaaaaaa   Auto             -          Running             -        -
5    2026-03-05T09:00:00Z   main@sha1:aaaaaaaa   Auto             -          Succeeded           -        -
4    2026-03-04T09:00:00Z   main@sha1:aaaaaaaa   Manual,limited   ana        Succeeded           -        -
3    2026-03-03T09:00:00Z   main@sha1:aaaaaaaa   Auto             -          Failed:HookFailed   Zoë      Add a job�[2J
2    2026-03-02T09:00:00Z   main@sha1:aaaaaaaa   Auto             -          Succeeded           -        -
1    2026-03-01T09:00:00Z   main@sha1:aaaaaaaa   Auto             -          Succeeded           -        -
`)
	s.winch("rollback ks app --to 9").fails("has no sync 9")
	c := s.winch("rollback ks app")
	request := s.kustomization.syncRequest("")
	if diff := cmp.Diff(meta.SyncRequest{ID: request.ID, Action: meta.ActionRollback, Generation: 1, To: 2}, request); diff != "" {
		t.Error(diff)
	}
	s.kustomization.answer(request, record(7, "b", meta.ResultSucceeded))
	c.succeeds("no diff can be shown", "sync 7 succeeded")
}

func TestResourceSpellings(t *testing.T) {
	known := []inventory.ID{
		{Kind: "Service", Namespace: "a", Name: "web"}, {Kind: "Service", Namespace: "b", Name: "web"},
		{Group: "serving.knative.dev", Kind: "Service", Namespace: "b", Name: "web"},
		{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "shop:x:reader"},
	}
	for text, want := range map[string]string{
		"service/a/web":             "[a_web__Service]",
		":Service:b/web":            "[b_web__Service]",
		"ClusterRole/shop:x:reader": "[_shop__x__reader_rbac.authorization.k8s.io_ClusterRole]",
		"rbac.authorization.k8s.io:ClusterRole:shop:x:reader": "[_shop__x__reader_",
		"Service/b/web":  "any of :Service:b/web, serving.knative.dev:Service:b/web",
		"Service/a/shop": "names no object",
	} {
		s, err := parseSelector(text)
		check(t, err)
		if keys, err := selectResources([]selector{s, s}, known); !strings.Contains(fmt.Sprint(keys, err), want) {
			t.Errorf("%s: got %v, %v; want %s", text, keys, err, want)
		}
	}
}

func TestAnInterruptSaysWhatGoesOn(t *testing.T) {
	s := newStage(t)
	s.kustomization.deliver(meta.Delivery{Sync: &meta.SyncStatus{Status: meta.OutOfSync, Revision: newRevision, Digest: "sha256:1"}})
	c, press := s.onTerminal("sync ks app")
	press("y\n")
	first := s.kustomization.syncRequest("")
	c.says("requested by")
	press("\x03")
	c.fails("the request stands")

	c, press = s.onTerminal("sync ks app")
	press("y\n")
	s.kustomization.answer(s.kustomization.syncRequest(first.ID), record(1, "d", meta.ResultRunning))
	c.says("sync 1: started")
	press("\x03")
	c.fails("the sync carries on", "--terminate")
}
