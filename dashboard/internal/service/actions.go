package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/winchcd/winch/apis/meta"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/access"
	"github.com/winchcd/winch/dashboard/internal/catalog"
	"github.com/winchcd/winch/dashboard/internal/identity"
	"github.com/winchcd/winch/dashboard/internal/view"
	"github.com/winchcd/winch/internal/ask"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/text"
)

const (
	fieldManager  = "winch-dashboard"
	actionTimeout = 30 * time.Second
	longestName   = 253
	answerWait    = 10 * time.Second
	answerPoll    = 100 * time.Millisecond
)

// action is one write to an application.
type action struct {
	// name is in the record, as in "asked to sync it".
	name, reason string
	right        access.Right
	patch        func(*target) (ask.Patch, error)
}

// act writes as the caller, so that RBAC and admission decide, and the cluster's audit log has their name.
// The write is locked to the very object that was judged.
func (s *Service) act(ctx context.Context, ref *pb.Ref, a action) (t *target, err error) {
	user, err := identity.Caller(ctx)
	if err != nil {
		return nil, err
	}
	// A caller who leaves must not cut a write off from its record.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), actionTimeout)
	defer cancel()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if t, err = s.open(ctx, ref); err != nil {
			return err
		}
		config, err := t.rights.Grant(ctx, a.right, t.Entry)
		if err != nil {
			return err
		} else if config == nil {
			return refusal(connect.CodePermissionDenied, "%s may not %s %s", t.rights.Name, a.name, t)
		}
		patch, err := a.patch(t)
		if err != nil {
			return err
		}
		return send(ctx, config, t.Kind, t.NamespacedName, patch.Only("resourceVersion", t.raw.GetResourceVersion()))
	})
	if user == nil {
		return t, err
	}
	log := s.options.Log.With("user", user.Name, "action", a.name, "kind", text.Cut(ref.GetKind(), longestName),
		"namespace", text.Cut(ref.GetNamespace(), longestName), "name", text.Cut(ref.GetName(), longestName))
	if err != nil {
		log.InfoContext(ctx, "Action refused", "error", err.Error())
		return t, err
	}
	log.InfoContext(ctx, "Action taken")
	if err := s.record(ctx, t, a); err != nil {
		log.ErrorContext(ctx, "Could not record the action in an Event", "error", err.Error())
	}
	return t, nil
}

func send(ctx context.Context, config *rest.Config, kind catalog.Kind, name types.NamespacedName, patch ask.Patch) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.Resource(kind.Resource).Namespace(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

// record leaves an Event on the application.
func (s *Service) record(ctx context.Context, t *target, a action) error {
	now := metav1.Now()
	_, err := s.kube.CoreV1().Events(t.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: t.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: t.raw.GetAPIVersion(), Kind: t.Kind.Name, Namespace: t.Namespace, Name: t.Name, UID: t.raw.GetUID()},
		Type:           corev1.EventTypeNormal, Reason: a.reason, Message: fmt.Sprintf("%s asked to %s it", t.rights.Name, a.name),
		Source: corev1.EventSource{Component: fieldManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	return err
}

// request makes a sync request, and returns the sync that the controller answers with.
func (s *Service) request(ctx context.Context, ref *pb.Ref, a action, wanted meta.SyncRequest) (int64, error) {
	var request meta.SyncRequest
	a.patch = func(t *target) (ask.Patch, error) {
		request = wanted
		app, terminates := t.Application, request.Action == meta.ActionTerminate
		if obstacle := view.Obstacle(app, request.Action == meta.ActionRollback); obstacle != "" && (!terminates || app.Suspended) {
			return nil, refusal(connect.CodeFailedPrecondition, "%s", obstacle)
		}
		// A digest covers what is rendered, and not what is pruned, or where it all goes.
		if request.Generation != 0 && request.Generation != app.Generation {
			return nil, refusal(connect.CodeFailedPrecondition, "The spec has changed meanwhile, so nothing was requested: look at the diff again")
		}
		if request.Action == meta.ActionSync && request.Revision == "" && request.Digest == "" {
			if request.Revision, request.Digest = app.TargetRevision, app.TargetDigest; request.Digest == "" {
				return nil, refusal(connect.CodeFailedPrecondition, "There is no render to approve: %s", app.Message)
			}
		}
		return ask.Sync(&request, t.rights.Name)
	}
	t, err := s.act(ctx, ref, a)
	if err != nil {
		return 0, err
	}
	return s.answerTo(ctx, t, request.ID)
}

func (s *Service) answerTo(ctx context.Context, t *target, id string) (sync int64, err error) {
	var refused error
	// Whatever goes wrong now, the request stands.
	_ = wait.PollUntilContextTimeout(ctx, answerPoll, answerWait, true, func(ctx context.Context) (bool, error) {
		raw, err := s.objects.Resource(t.Kind.Resource).Namespace(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		d, err := inspect.Describe(raw)
		if err != nil {
			return false, err
		}
		answer := cmp.Or(d.Delivery.LastSyncRequest, &meta.SyncRequestStatus{})
		if answer.ID != id {
			return false, nil
		}
		if sync = answer.Sync; answer.Refusal != "" {
			refused = refusal(connect.CodeFailedPrecondition, "The controller refused: %s", answer.Refusal)
		}
		return true, nil
	})
	return sync, refused
}

// Sync implements the API.
func (s *Service) Sync(ctx context.Context, r *pb.SyncRequest) (*pb.SyncResponse, error) {
	id, err := s.request(ctx, r.Ref, action{name: "sync", reason: "SyncRequested", right: access.Operate},
		meta.SyncRequest{Action: meta.ActionSync, Generation: r.Generation, Revision: r.Revision, Digest: r.Digest, Prune: r.Prune, Resources: r.Resources})
	return &pb.SyncResponse{Sync: id}, err
}

// Rollback implements the API.
func (s *Service) Rollback(ctx context.Context, r *pb.RollbackRequest) (*pb.RollbackResponse, error) {
	id, err := s.request(ctx, r.Ref, action{name: "roll back", reason: "RollbackRequested", right: access.RollBack},
		meta.SyncRequest{Action: meta.ActionRollback, Generation: r.Generation, To: r.To, Digest: r.Digest, Prune: r.Prune})
	return &pb.RollbackResponse{Sync: id}, err
}

// Terminate implements the API.
func (s *Service) Terminate(ctx context.Context, r *pb.TerminateRequest) (*pb.TerminateResponse, error) {
	id, err := s.request(ctx, r.Ref, action{name: "end the sync of", reason: "TerminationRequested", right: access.Operate},
		meta.SyncRequest{Action: meta.ActionTerminate})
	return &pb.TerminateResponse{Sync: id}, err
}

// Reconcile implements the API.
func (s *Service) Reconcile(ctx context.Context, r *pb.ReconcileRequest) (*pb.ReconcileResponse, error) {
	token := time.Now().Format(time.RFC3339Nano)
	t, err := s.act(ctx, r.Ref, action{name: "reconcile", reason: "ReconcileRequested", right: access.Operate, patch: func(t *target) (ask.Patch, error) {
		if t.Application.Suspended {
			return nil, refusal(connect.CodeFailedPrecondition, "It is suspended")
		}
		return ask.Annotating(meta.RequestedAtAnnotation, token), nil
	}})
	// An Application has its own sources polled.
	if err != nil || t.Application.Project != "" {
		return &pb.ReconcileResponse{}, err
	}
	for _, source := range t.Application.Sources {
		if kind, known := catalog.KindNamed(source.Kind); known {
			failure := send(ctx, t.rights.Config, kind, types.NamespacedName{Namespace: source.Namespace, Name: source.Name}, ask.Annotating(meta.RequestedAtAnnotation, token))
			if !apierrors.IsForbidden(failure) && !apierrors.IsNotFound(failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	return &pb.ReconcileResponse{}, err
}

// SetSuspended implements the API.
func (s *Service) SetSuspended(ctx context.Context, r *pb.SetSuspendedRequest) (*pb.SetSuspendedResponse, error) {
	a := action{name: "resume", reason: "ResumeRequested", right: access.Suspend}
	if r.Suspended {
		a.name, a.reason = "suspend", "SuspendRequested"
	}
	a.patch = func(t *target) (ask.Patch, error) { return ask.Suspension(t.Kind.Name, r.Suspended), nil }
	_, err := s.act(ctx, r.Ref, a)
	return &pb.SetSuspendedResponse{}, err
}
