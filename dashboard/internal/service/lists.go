package service

import (
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/catalog"
)

// Each pause follows a message, and gathers a burst of changes into the next. Components are always sent whole.
const (
	applicationsPause = 100 * time.Millisecond
	componentsPause   = 500 * time.Millisecond
)

type listOf func(*catalog.Snapshot) (entries []*catalog.Entry, warnings []string)

func applications(s *catalog.Snapshot) ([]*catalog.Entry, []string) {
	return s.Applications, s.ApplicationWarnings
}

func components(s *catalog.Snapshot) ([]*catalog.Entry, []string) {
	return s.Components, s.ComponentWarnings
}

func (s *Service) visible(ctx context.Context, snapshot *catalog.Snapshot, list listOf) ([]*catalog.Entry, []string, error) {
	rights, err := s.caller(ctx)
	if err != nil {
		return nil, nil, err
	}
	entries, warnings := list(snapshot)
	entries, err = rights.Filter(ctx, entries)
	return entries, warnings, err
}

// ListApplications implements the API.
func (s *Service) ListApplications(ctx context.Context, _ *pb.ListApplicationsRequest) (*pb.ListApplicationsResponse, error) {
	entries, warnings, err := s.visible(ctx, s.catalog.Snapshot(), applications)
	if err != nil {
		return nil, err
	}
	response := &pb.ListApplicationsResponse{Warnings: warnings}
	for _, e := range entries {
		response.Applications = append(response.Applications, e.Application)
	}
	return response, nil
}

// follow calls show with what the caller may see: at once, when that changes, and with changed false as a sign of life.
func (s *Service) follow(ctx context.Context, list listOf, pause time.Duration, show func(entries []*catalog.Entry, warnings []string, changed bool) error) error {
	recheck := time.NewTicker(s.options.Recheck)
	defer recheck.Stop()
	var shown []*catalog.Entry
	var warned []string
	for first, due := true, false; ; first = false {
		snapshot := s.catalog.Snapshot()
		entries, warnings, err := s.visible(ctx, snapshot, list)
		if err != nil {
			return err
		}
		if changed := first || !slices.Equal(entries, shown) || !slices.Equal(warnings, warned); changed || due {
			if err := show(entries, warnings, changed); err != nil {
				return err
			}
		}
		shown, warned, due = entries, warnings, false
		earliest := time.After(pause)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-recheck.C:
			due = true
		case <-snapshot.Outdated:
			<-earliest
		}
	}
}

// WatchApplications implements the API.
func (s *Service) WatchApplications(ctx context.Context, _ *pb.WatchApplicationsRequest, out *connect.ServerStream[pb.WatchApplicationsResponse]) error {
	type key struct{ kind, namespace, name string }
	var sent map[key]*catalog.Entry
	return s.follow(ctx, applications, applicationsPause, func(entries []*catalog.Entry, warnings []string, _ bool) error {
		update, now := &pb.WatchApplicationsResponse{Snapshot: sent == nil, Warnings: warnings}, make(map[key]*catalog.Entry, len(entries))
		for _, e := range entries {
			at := key{e.Kind.Name, e.Namespace, e.Name}
			if now[at] = e; sent[at] != e {
				update.Changed = append(update.Changed, e.Application)
			}
		}
		for at, e := range sent {
			if now[at] == nil {
				update.Removed = append(update.Removed, e.Application.Ref)
			}
		}
		sent = now
		return out.Send(update)
	})
}

// WatchComponents implements the API.
func (s *Service) WatchComponents(ctx context.Context, _ *pb.WatchComponentsRequest, out *connect.ServerStream[pb.WatchComponentsResponse]) error {
	return s.follow(ctx, components, componentsPause, func(entries []*catalog.Entry, warnings []string, changed bool) error {
		update := &pb.WatchComponentsResponse{Snapshot: changed, Warnings: warnings}
		for i := 0; changed && i < len(entries); i++ {
			update.Components = append(update.Components, entries[i].Component)
		}
		return out.Send(update)
	})
}
