package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	pb "github.com/winchcd/winch/dashboard/api/v1"
)

// first returns a stream's first message.
func first[T any](stream *connect.ServerStreamForClient[T], err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if !stream.Receive() {
		return nil, stream.Err()
	}
	return stream.Msg(), nil
}

func TestEveryRouteForEveryRole(t *testing.T) {
	f := newFixture(t)
	_, err := f.repo.Publish("A pod", map[string]string{
		"shop/pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: shop}, spec: {containers: [{name: shop, image: shop}]}}",
	})
	f.Must(err)
	app, pod := f.kustomization("shop"), &pb.Ref{Kind: "Pod", Namespace: f.NS, Name: "shop"}
	other := &fixture{Objects: f.Objects}
	other.NS = env.Namespace(t)
	callers := []*caller{
		callerWith("anonymous", ""), callerWith("forger", "not-a-token"), other.account("tenant", "admin"),
		f.account("viewer", "viewer"), f.account("operator", "operator"), f.account("admin", "admin"),
	}
	admin := callers[len(callers)-1]
	f.awaitsApproval(admin, app)
	_, err = admin.Sync(t.Context(), &pb.SyncRequest{Ref: app})
	f.Must(err)
	f.Becomes("Pod", "shop", "shop", "metadata", "name")
	for _, c := range callers[3:] {
		f.lists(c, "shop")
	}

	// An outcome is for each of callers, in order. "empty" is an answer that says nothing of the application, and "idle" the controller's refusal.
	const (
		listing = "unauthenticated unauthenticated empty ok ok ok"
		reading = "unauthenticated unauthenticated permission_denied ok ok ok"
		acting  = "unauthenticated unauthenticated permission_denied permission_denied ok ok"
	)
	type route struct {
		name, outcomes string
		call           func(context.Context, *caller) (proto.Message, error)
	}
	routes := []route{
		{"GetSession", "empty empty empty ok ok ok", func(ctx context.Context, c *caller) (proto.Message, error) {
			return c.GetSession(ctx, &pb.GetSessionRequest{})
		}},
		{"ListApplications", listing, func(ctx context.Context, c *caller) (proto.Message, error) {
			return c.ListApplications(ctx, &pb.ListApplicationsRequest{})
		}},
		{"WatchApplications", listing, func(ctx context.Context, c *caller) (proto.Message, error) {
			return first(c.WatchApplications(ctx, &pb.WatchApplicationsRequest{}))
		}},
		{"WatchComponents", listing, func(ctx context.Context, c *caller) (proto.Message, error) {
			return first(c.WatchComponents(ctx, &pb.WatchComponentsRequest{}))
		}},
		{"ListClusters", listing, func(ctx context.Context, c *caller) (proto.Message, error) {
			response, err := c.ListClusters(ctx, &pb.ListClustersRequest{})
			if clusters := response.GetClusters(); len(clusters) != 1 || clusters[0].Applications > 0 {
				return app, err
			}
			return response, err
		}},
		{"GetApplication", reading, func(ctx context.Context, c *caller) (proto.Message, error) {
			return c.GetApplication(ctx, &pb.GetApplicationRequest{Ref: app})
		}},
		{"WatchApplication", reading, func(ctx context.Context, c *caller) (proto.Message, error) {
			stream, err := c.WatchApplication(ctx, &pb.WatchApplicationRequest{Ref: app})
			if err != nil {
				return nil, err
			}
			defer stream.Close()
			// An empty message, which keeps the stream alive, may come before the first view.
			for stream.Receive() {
				if stream.Msg().GetDetail() != nil {
					return stream.Msg(), nil
				}
			}
			return nil, stream.Err()
		}},
		{"GetResource", reading, func(ctx context.Context, c *caller) (proto.Message, error) {
			return c.GetResource(ctx, &pb.GetResourceRequest{Application: app, Resource: pod})
		}},
		{"FollowLogs", reading, func(ctx context.Context, c *caller) (proto.Message, error) {
			_, err := first(c.FollowLogs(ctx, &pb.FollowLogsRequest{Application: app, Pod: pod}))
			return app, err
		}},
		{"GetDiff", reading, func(ctx context.Context, c *caller) (proto.Message, error) {
			_, err := c.GetDiff(ctx, &pb.GetDiffRequest{Ref: app})
			return app, err
		}},
		{"Sync", acting, func(ctx context.Context, c *caller) (proto.Message, error) {
			_, err := c.Sync(ctx, &pb.SyncRequest{Ref: app})
			return app, err
		}},
		{"Rollback", acting, func(ctx context.Context, c *caller) (proto.Message, error) {
			_, err := c.Rollback(ctx, &pb.RollbackRequest{Ref: app, To: 1})
			return app, err
		}},
		{"Terminate", strings.ReplaceAll(acting, "ok", "idle"), func(ctx context.Context, c *caller) (proto.Message, error) {
			return c.Terminate(ctx, &pb.TerminateRequest{Ref: app})
		}},
		{"Reconcile", acting, func(ctx context.Context, c *caller) (proto.Message, error) {
			_, err := c.Reconcile(ctx, &pb.ReconcileRequest{Ref: app})
			return app, err
		}},
		{"SetSuspended", strings.Replace(acting, "ok", "permission_denied", 1), func(ctx context.Context, c *caller) (proto.Message, error) {
			_, err := c.SetSuspended(ctx, &pb.SetSuspendedRequest{Ref: app, Suspended: true})
			return app, err
		}},
	}
	methods := pb.File_dashboard_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		if name := string(methods.Get(i).Name()); !slices.ContainsFunc(routes, func(r route) bool { return r.name == name }) {
			t.Errorf("%s has no row", name)
		}
	}
	for _, r := range routes {
		for i, want := range strings.Fields(r.outcomes) {
			response, err := r.call(t.Context(), callers[i])
			got := outcome(err)
			if err == nil && !strings.Contains(fmt.Sprint(response), f.NS) {
				got = "empty"
			} else if err != nil && strings.Contains(err.Error(), "no sync is running") {
				got = "idle"
			}
			if got != want {
				t.Errorf("%s as %s: got %s (%v), want %s", r.name, callers[i].name, got, err, want)
			}
		}
	}
}

func TestWhetherAnApplicationExistsIsToldOnlyToItsReaders(t *testing.T) {
	f := newFixture(t)
	viewer, stranger := f.account("viewer", "viewer"), f.account("stranger", "")
	f.commit("shop", "1")
	f.awaitsApproval(viewer, f.kustomization("shop"))
	for _, c := range []struct {
		*caller
		ref  *pb.Ref
		want string
	}{
		{viewer, &pb.Ref{Kind: "kustomization", Namespace: f.NS, Name: "shop"}, "ok"},
		{viewer, &pb.Ref{Kind: "Kustomization", Namespace: f.NS, Name: "absent"}, "not_found"},
		{stranger, &pb.Ref{Kind: "Kustomization", Namespace: f.NS, Name: "absent"}, "permission_denied"},
		{viewer, &pb.Ref{Kind: "Kustomization", Namespace: f.NS, Name: "../secrets/x"}, "invalid_argument"},
		{viewer, &pb.Ref{Kind: "GitRepository", Namespace: f.NS, Name: "repo"}, "invalid_argument"},
		{viewer, nil, "invalid_argument"},
	} {
		_, err := c.GetApplication(t.Context(), &pb.GetApplicationRequest{Ref: c.ref})
		f.Equal(fmt.Sprint(c.name, c.ref), outcome(err), c.want)
	}
}
