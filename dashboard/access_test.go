package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func TestASyncIsPinnedToItsDiffAndRecordedWithItsUser(t *testing.T) {
	f := newFixture(t)
	operator := f.account("operator", "operator")
	f.commit("shop", "1")
	app := f.kustomization("shop")
	f.awaitsApproval(operator, app)
	reviewed, err := operator.GetDiff(t.Context(), &pb.GetDiffRequest{Ref: app})
	f.Must(err)
	f.commit("shop", "2")
	f.await(operator, app, "a newer render", func(d *pb.ApplicationDetail) bool { return d.Application.TargetDigest != reviewed.Digest })
	_, err = operator.Sync(t.Context(), &pb.SyncRequest{Ref: app, Revision: reviewed.Revision, Digest: reviewed.Digest})
	f.refused(err, connect.CodeFailedPrecondition, "The controller refused")
	f.Patch("Kustomization", "shop", "test", "spec: {force: true}")
	_, err = operator.Sync(t.Context(), &pb.SyncRequest{Ref: app, Generation: reviewed.Generation})
	f.refused(err, connect.CodeFailedPrecondition, "spec has changed")
	f.Absent("ConfigMap", "shop")

	requests := env.Requests(t, dashboardUser)
	reviewed, err = operator.GetDiff(t.Context(), &pb.GetDiffRequest{Ref: app})
	f.Must(err)
	started, err := operator.Sync(t.Context(), &pb.SyncRequest{Ref: app, Revision: reviewed.Revision, Digest: reviewed.Digest})
	f.Must(err)
	f.Becomes("ConfigMap", "shop", "2", "data", "value")
	sync := f.await(operator, app, "a sync that succeeded", func(d *pb.ApplicationDetail) bool { return len(d.Syncs) > 0 && d.Syncs[0].Returnable }).Syncs[0]
	f.Equal("the history", []any{sync.Id, sync.Approver, sync.Subject}, []any{started.Sync, operator.name, "Set 2"})

	var events corev1.EventList
	f.Must(env.Client.List(t.Context(), &events, client.InNamespace(f.NS), client.MatchingFields{"reason": "SyncRequested"}))
	f.Equal("the events", []any{len(events.Items), events.Items[0].Message}, []any{2, operator.name + " asked to sync it"})
	testenv.Eventually(t, func() error {
		return testenv.Want(slices.ContainsFunc(requests(), func(e controlplane.AuditEntry) bool {
			return e.Verb == "patch" && e.Resource == "kustomizations" && e.Impersonated == operator.name
		}), "the user's name in the cluster's audit log")
	})
	if line := fmt.Sprintf(`"msg":"Action taken","user":%q,"action":"sync"`, operator.name); !strings.Contains(shared.Logs(), line) {
		t.Errorf("the log lacks %s", line)
	}
}

func TestARequestThatWaitsIsRefusedUnderAnotherSpec(t *testing.T) {
	f := newFixture(t)
	operator := f.account("operator", "operator")
	f.commit("shop", "1")
	app := f.kustomization("shop")
	seen := f.awaitsApproval(operator, app)
	// As if the controller had been down between the request and the edit.
	f.Patch("Kustomization", "shop", "test", fmt.Sprintf(`spec: {force: true}
metadata: {annotations: {winch.dev/approver: admin,
  winch.dev/sync-request: '{"id": "a", "action": "Sync", "revision": %q, "digest": %q, "generation": %d}'}}`, seen.TargetRevision, seen.TargetDigest, seen.Generation))
	f.Becomes("Kustomization", "shop", "the spec has changed since the diff was made", "status", "lastSyncRequest", "refusal")
	f.Absent("ConfigMap", "shop")
}

func TestARoleForOneApplication(t *testing.T) {
	f := newFixture(t)
	f.commit("shop", "1")
	f.commit("bank", "1")
	shop, bank := f.kustomization("shop"), f.kustomization("bank")
	ann := f.account("ann", "")
	f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: shop}, rules: [
  {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], resourceNames: [shop], verbs: [get, inspect, patch, approve]}]}`)
	f.bind("ann", "Role", "shop")
	f.lists(ann, "shop")
	f.awaitsApproval(ann, shop)
	diff, err := ann.GetDiff(t.Context(), &pb.GetDiffRequest{Ref: shop})
	f.Must(err)
	f.Equal("whether the diff has the value", slices.Contains(diff.Differences[0].Lines, `+  value: "1"`), true)
	_, err = ann.Sync(t.Context(), &pb.SyncRequest{Ref: shop})
	f.Must(err)
	_, err = ann.Sync(t.Context(), &pb.SyncRequest{Ref: bank})
	f.refused(err, connect.CodePermissionDenied, "may not read")
	f.Equal("whether the attempt is logged", strings.Contains(shared.Logs(), fmt.Sprintf(`"msg":"Action refused","user":%q`, ann.name)), true)
	_, err = first(ann.FollowLogs(t.Context(), &pb.FollowLogsRequest{Application: shop, Pod: &pb.Ref{Kind: "Pod", Namespace: f.NS, Name: "any"}}))
	f.refused(err, connect.CodePermissionDenied, "the verb logs")
}

func TestAProjectsRolesGrantTheSame(t *testing.T) {
	f := newFixture(t)
	f.commit("shop", "1")
	viewer, operator, admin, confused := f.account("viewer", ""), f.account("operator", ""), f.account("admin", ""), f.account("confused", "")
	declare := func(name, project string) *pb.Ref {
		f.declare(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: "@ns@-%s", namespace: argocd},
  spec: {project: %q, source: {repoURL: "@repo@", path: shop}, destination: {name: in-cluster, namespace: "@ns@"}}}`, name, project))
		return &pb.Ref{Kind: "Application", Namespace: control, Name: f.NS + "-" + name}
	}
	project := func(roles string) {
		f.declare(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@", namespace: argocd},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], roles: [` + roles + `]}}`)
	}
	project(`{name: all, groups: ["system:serviceaccounts:@ns@"],
    policies: ["p, proj:@ns@:all, applications, get, */*, allow", "p, proj:@ns@:all, applications, *, @ns@/*-hidden, deny"]},
  {name: operator, groups: ["system:serviceaccount:@ns@:operator"],
    policies: ["p,proj:@ns@:operator,applications,sync,@ns@/*,allow", "p, proj:@ns@:operator, applications, rollback, @ns@/*, deny"]},
  {name: admin, groups: ["system:serviceaccount:@ns@:admin"], policies: ["p, proj:@ns@:admin, applications, *, @ns@/*, allow"]},
  {name: confused, groups: ["system:serviceaccount:@ns@:confused"], policies: ["p, proj:@ns@:confused, applications, get, @ns@/*, Deny"]}`)
	shop := declare("shop", f.NS)
	declare("hidden", f.NS)
	declare("foreign", "default")
	for _, c := range []*caller{viewer, operator, admin} {
		f.lists(c, "@ns@-shop")
	}
	f.lists(confused)

	seen := f.awaitsApproval(viewer, shop)
	diff, err := viewer.GetDiff(t.Context(), &pb.GetDiffRequest{Ref: shop})
	f.Must(err)
	f.Equal("the diff", []any{len(diff.Differences), diff.Digest}, []any{1, seen.TargetDigest})
	_, err = viewer.Sync(t.Context(), &pb.SyncRequest{Ref: shop})
	f.refused(err, connect.CodePermissionDenied, "may not sync")
	_, err = operator.Sync(t.Context(), &pb.SyncRequest{Ref: shop, Generation: seen.Generation + 1})
	f.refused(err, connect.CodeFailedPrecondition, "spec has changed")
	started, err := operator.Sync(t.Context(), &pb.SyncRequest{Ref: shop, Generation: seen.Generation})
	f.Must(err)
	f.await(viewer, shop, "the operator's sync", func(d *pb.ApplicationDetail) bool {
		return len(d.Syncs) > 0 && d.Syncs[0].Approver == operator.name && d.Application.Sync == "Synced"
	})
	_, err = operator.Rollback(t.Context(), &pb.RollbackRequest{Ref: shop, To: started.Sync})
	f.refused(err, connect.CodePermissionDenied, "may not roll back")
	_, err = operator.SetSuspended(t.Context(), &pb.SetSuspendedRequest{Ref: shop, Suspended: true})
	f.refused(err, connect.CodePermissionDenied, "may not suspend")
	_, err = admin.SetSuspended(t.Context(), &pb.SetSuspendedRequest{Ref: shop, Suspended: true})
	f.Must(err)
	_, err = operator.Sync(t.Context(), &pb.SyncRequest{Ref: shop})
	f.refused(err, connect.CodeFailedPrecondition, "suspended")

	project("")
	f.lists(admin)
}

func TestStreamsFollowChangesAndEndWithTheirRights(t *testing.T) {
	f := newFixture(t)
	viewer := f.account("viewer", "viewer")
	f.commit("shop", "1")
	shop := f.kustomization("shop")
	f.awaitsApproval(viewer, shop)
	f.lists(viewer, "shop")
	list, err := viewer.WatchApplications(t.Context(), &pb.WatchApplicationsRequest{})
	f.Must(err)
	defer list.Close()
	one, err := viewer.WatchApplication(t.Context(), &pb.WatchApplicationRequest{Ref: shop})
	f.Must(err)
	defer one.Close()
	next := func(what string, check func(*pb.WatchApplicationsResponse) bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if !list.Receive() {
				t.Fatalf("the stream ended before %s: %v", what, list.Err())
			}
			return testenv.Want(check(list.Msg()), "%s", what)
		})
	}
	next("the snapshot", func(m *pb.WatchApplicationsResponse) bool { return m.Snapshot && len(m.Changed) == 1 })
	f.Patch("Kustomization", "shop", "test", "spec: {suspend: true}")
	next("the suspension", func(m *pb.WatchApplicationsResponse) bool {
		return !m.Snapshot && len(m.Changed) == 1 && m.Changed[0].Suspended
	})

	f.Remove("RoleBinding", "viewer")
	next("the removal", func(m *pb.WatchApplicationsResponse) bool { return len(m.Removed) == 1 })
	testenv.Eventually(t, func() error { return testenv.Want(!one.Receive(), "the end of the application's stream") })
	// A removal between two reviews of one check looks like a change of rights, and the next call is refused.
	if err = one.Err(); connect.CodeOf(err) == connect.CodeAborted {
		_, err = viewer.GetApplication(t.Context(), &pb.GetApplicationRequest{Ref: shop})
	}
	f.refused(err, connect.CodePermissionDenied, "may not read")

	f.Remove("ServiceAccount", "viewer")
	testenv.Eventually(t, func() error { return testenv.Want(!list.Receive(), "the end of the list's stream") })
	f.refused(list.Err(), connect.CodeUnauthenticated, "sign in")
}
