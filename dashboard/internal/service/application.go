package service

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime/schema"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/access"
	"github.com/winchcd/winch/dashboard/internal/catalog"
	"github.com/winchcd/winch/dashboard/internal/detail"
	"github.com/winchcd/winch/dashboard/internal/view"
	"github.com/winchcd/winch/internal/inspect"
)

// subject lends the application's own view to a caller who has the right. Any other sees what their own rights show.
func (s *Service) subject(ctx context.Context, ref *pb.Ref, right access.Right) (*target, detail.Subject, error) {
	t, err := s.open(ctx, ref)
	if err != nil {
		return nil, detail.Subject{}, err
	}
	subject := detail.Subject{Object: t.raw, Viewer: t.rights.Config}
	if !s.options.Delegated {
		return t, subject, nil
	}
	lent, err := t.rights.Has(ctx, right, t.Entry)
	if lent {
		subject.Own = s.options.Config
	}
	return t, subject, err
}

func abilitiesOn(ctx context.Context, t *target) (*pb.Abilities, error) {
	operate, err := t.rights.Has(ctx, access.Operate, t.Entry)
	if err != nil {
		return nil, err
	}
	suspend, err := t.rights.Has(ctx, access.Suspend, t.Entry)
	return &pb.Abilities{Operate: operate, Suspend: suspend}, err
}

func (s *Service) compose(t *target, abilities *pb.Abilities, seen *detail.View) *pb.ApplicationDetail {
	app := s.catalog.Entry(t.Kind, seen.Object).Application
	composed := &pb.ApplicationDetail{
		Application: app, Abilities: abilities, Causes: seen.Causes, Nodes: seen.Nodes, Warnings: seen.Warnings, RollbackObstacle: view.Obstacle(app, true),
	}
	// The row says so if it cannot be decoded.
	if d, err := inspect.Describe(seen.Object); err == nil {
		composed.Syncs, composed.Differences = view.Syncs(d), view.Differences(d)
	}
	return composed
}

// GetApplication implements the API.
func (s *Service) GetApplication(ctx context.Context, request *pb.GetApplicationRequest) (*pb.GetApplicationResponse, error) {
	t, subject, err := s.subject(ctx, request.Ref, access.Inspect)
	if err != nil {
		return nil, err
	}
	abilities, err := abilitiesOn(ctx, t)
	if err != nil {
		return nil, err
	}
	seen, err := s.detail.Look(ctx, subject)
	if err != nil {
		return nil, err
	}
	return &pb.GetApplicationResponse{Detail: s.compose(t, abilities, seen)}, nil
}

// relay passes on what produce makes. Before each sign of life, it makes sure that the caller still has what the stream began with.
func relay[T any](
	ctx context.Context, s *Service, began detail.Subject, recheck func() (detail.Subject, error),
	produce func(context.Context, func(T) error) error, send func(T) error,
) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	items, ended := make(chan T), make(chan error, 1)
	go func() {
		// The server's own recovery cannot reach this goroutine.
		defer func() {
			if cause := recover(); cause != nil {
				ended <- refusal(connect.CodeInternal, "internal error (%T)", cause)
			}
		}()
		ended <- produce(ctx, func(item T) error {
			select {
			case items <- item:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	}()
	ticks := time.NewTicker(s.options.Recheck)
	defer ticks.Stop()
	for {
		var item T
		select {
		case err := <-ended:
			return err
		case item = <-items:
		case <-ticks.C:
			if now, err := recheck(); err != nil {
				return err
			} else if now.Own != began.Own || now.Object.GetUID() != began.Object.GetUID() {
				return refusal(connect.CodeAborted, "your rights, or the application, have changed: call again")
			}
		}
		if err := send(item); err != nil {
			return err
		}
	}
}

// WatchApplication implements the API.
func (s *Service) WatchApplication(ctx context.Context, request *pb.WatchApplicationRequest, out *connect.ServerStream[pb.WatchApplicationResponse]) error {
	var t *target
	var abilities *pb.Abilities
	check := func() (subject detail.Subject, err error) {
		if t, subject, err = s.subject(ctx, request.Ref, access.Inspect); err == nil {
			abilities, err = abilitiesOn(ctx, t)
		}
		return subject, err
	}
	subject, err := check()
	if err != nil {
		return err
	}
	var latest *detail.View
	var sent *pb.ApplicationDetail
	watch := func(ctx context.Context, show func(*detail.View) error) error {
		return s.detail.Watch(ctx, subject, show)
	}
	return relay(ctx, s, subject, check, watch, func(seen *detail.View) error {
		if seen != nil {
			latest = seen
		}
		if latest != nil {
			if composed := s.compose(t, abilities, latest); !proto.Equal(composed, sent) {
				sent = composed
				return out.Send(&pb.WatchApplicationResponse{Detail: composed})
			}
		}
		if seen != nil {
			return nil
		}
		return out.Send(&pb.WatchApplicationResponse{})
	})
}

// GetResource implements the API.
func (s *Service) GetResource(ctx context.Context, request *pb.GetResourceRequest) (*pb.GetResourceResponse, error) {
	_, subject, err := s.subject(ctx, request.Application, access.Inspect)
	if err != nil {
		return nil, err
	}
	return s.detail.Resource(ctx, subject, request.Resource)
}

// FollowLogs implements the API.
func (s *Service) FollowLogs(ctx context.Context, request *pb.FollowLogsRequest, out *connect.ServerStream[pb.FollowLogsResponse]) error {
	check := func() (detail.Subject, error) {
		t, subject, err := s.subject(ctx, request.Application, access.Logs)
		if err == nil && subject.Own == nil {
			// The API server asks only when a log is opened.
			err = mayReadLog(ctx, t, request.Pod)
		}
		return subject, err
	}
	subject, err := check()
	if err != nil {
		return err
	}
	follow := func(ctx context.Context, show func([]string) error) error {
		return s.detail.Logs(ctx, subject, request, show)
	}
	return relay(ctx, s, subject, check, follow, func(lines []string) error { return out.Send(&pb.FollowLogsResponse{Lines: lines}) })
}

func mayReadLog(ctx context.Context, t *target, pod *pb.Ref) error {
	if t.Application.Cluster != catalog.Local.Name {
		// Its credentials for that cluster are read as the user.
		return nil
	}
	allowed, err := t.rights.May(ctx, "get", schema.GroupResource{Resource: "pods/log"}, pod.GetNamespace(), pod.GetName())
	if err == nil && !allowed {
		return refusal(connect.CodePermissionDenied, "%s has neither the verb logs on %s, nor the right to get pods/log in namespace %s", t.rights.Name, t, pod.GetNamespace())
	}
	return err
}

// GetDiff implements the API.
func (s *Service) GetDiff(ctx context.Context, request *pb.GetDiffRequest) (*pb.GetDiffResponse, error) {
	_, subject, err := s.subject(ctx, request.Ref, access.Inspect)
	if err != nil {
		return nil, err
	}
	return s.detail.Diff(ctx, subject, request)
}
