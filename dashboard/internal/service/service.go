// Package service answers the API's calls, each for the user who makes it.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/access"
	"github.com/winchcd/winch/dashboard/internal/catalog"
	"github.com/winchcd/winch/dashboard/internal/detail"
	"github.com/winchcd/winch/dashboard/internal/identity"
)

const (
	// DefaultRecheck is the interval of the API's signs of life.
	DefaultRecheck = 15 * time.Second
	// LargestRequest has room for the ids of all the objects that an application may have.
	LargestRequest = 2 << 20
)

// Options describe one dashboard.
type Options struct {
	Config *rest.Config
	// Delegated is true if it serves others, and false if Config is the user's own.
	Delegated bool
	Methods   []identity.Method
	Catalog   catalog.Options
	Detail    detail.Options
	// Recheck is how often a stream's session and rights are checked again.
	Recheck time.Duration
	Log     *slog.Logger
}

// Service implements pb.DashboardServiceHandler.
type Service struct {
	options   Options
	authority *access.Authority
	catalog   *catalog.Catalog
	detail    *detail.Reader
	// These two have the process's own rights.
	objects dynamic.Interface
	kube    kubernetes.Interface
	probes  probes
}

// Start returns once the catalog is filled. The service works until ctx ends, and the caller closes it.
func Start(ctx context.Context, options Options) (s *Service, err error) {
	options.Config = rest.CopyConfig(options.Config)
	options.Config.QPS, options.Config.WarningHandler, options.Detail.ControlNamespace = -1, rest.NoWarnings{}, options.Catalog.ControlNamespace
	s = &Service{options: options}
	if s.objects, err = dynamic.NewForConfig(options.Config); err != nil {
		return nil, err
	}
	if s.kube, err = kubernetes.NewForConfig(options.Config); err != nil {
		return nil, err
	}
	if s.catalog, err = catalog.Start(ctx, s.objects, options.Catalog); err != nil {
		return nil, err
	}
	s.authority = &access.Authority{Own: options.Config, Delegated: options.Delegated, Catalog: s.catalog, Memory: options.Recheck}
	s.detail = detail.New(options.Detail)
	return s, nil
}

// Close stops the render workers.
func (s *Service) Close() { s.detail.Close() }

// Handler returns the API, and the path below which it is served. The requests' contexts must come from identity.With.
func (s *Service) Handler() (string, http.Handler) {
	return pb.NewDashboardServiceHandler(s, connect.WithReadMaxBytes(LargestRequest), connect.WithCompressMinBytes(1024), connect.WithInterceptors(coder{}))
}

// GetSession is the one call that needs no sign-in.
func (s *Service) GetSession(ctx context.Context, _ *pb.GetSessionRequest) (*pb.GetSessionResponse, error) {
	user, err := identity.Caller(ctx)
	if err != nil {
		return nil, err
	}
	session := &pb.GetSessionResponse{Local: !s.options.Delegated}
	for _, method := range s.options.Methods {
		session.Methods = append(session.Methods, &pb.SignInMethod{Name: method.Name, Label: method.Label, Password: method.Password})
	}
	if user != nil {
		if session.User = (&pb.User{Name: user.Name, Groups: user.Groups}); !user.Expires.IsZero() {
			session.User.Expires = timestamppb.New(user.Expires)
		}
	}
	return session, nil
}

func (s *Service) caller(ctx context.Context) (*access.Rights, error) {
	user, err := identity.Caller(ctx)
	if err != nil {
		return nil, err
	} else if user == nil || user.Name == "" {
		return nil, refusal(connect.CodeUnauthenticated, "sign in, or send a bearer token that the cluster accepts")
	}
	return s.authority.For(user)
}

// target is an application that the caller may read.
type target struct {
	*catalog.Entry
	raw    *unstructured.Unstructured
	rights *access.Rights
}

func (t *target) String() string { return t.Kind.Name + " " + t.NamespacedName.String() }

// open reads an application anew. Whoever may not read it does not learn whether it exists.
func (s *Service) open(ctx context.Context, ref *pb.Ref) (*target, error) {
	rights, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	kind, _ := catalog.KindNamed(ref.GetKind())
	if !kind.Applies || len(validation.IsDNS1123Label(ref.GetNamespace()))+len(validation.IsDNS1123Subdomain(ref.GetName())) > 0 {
		return nil, refusal(connect.CodeInvalidArgument, "give the kind, namespace and name of a Kustomization, a HelmRelease or an Application")
	}
	t := &target{Entry: &catalog.Entry{Kind: kind, NamespacedName: types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}}, rights: rights}
	var readErr error
	if t.raw, readErr = s.objects.Resource(kind.Resource).Namespace(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{}); readErr == nil {
		t.Entry = s.catalog.Entry(kind, t.raw)
	}
	switch allowed, err := rights.Has(ctx, access.View, t.Entry); {
	case err != nil:
		return nil, err
	case !allowed:
		return nil, refusal(connect.CodePermissionDenied, "%s may not read %s", rights.Name, t)
	case apierrors.IsNotFound(readErr):
		return nil, refusal(connect.CodeNotFound, "%s does not exist", t)
	}
	return t, readErr
}

func refusal(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// coder gives a code to each error that has none.
type coder struct{}

func (coder) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		return response, coded(err)
	}
}

func (coder) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		// A proxy that buffers would hold the updates back.
		conn.ResponseHeader().Set("X-Accel-Buffering", "no")
		return coded(next(ctx, conn))
	}
}

func (coder) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func coded(err error) error {
	if _, has := errors.AsType[*connect.Error](err); has || err == nil {
		return err
	}
	code := connect.CodeUnavailable
	switch {
	case apierrors.IsForbidden(err):
		code = connect.CodePermissionDenied
	case apierrors.IsNotFound(err):
		code = connect.CodeNotFound
	case apierrors.IsConflict(err):
		code = connect.CodeAborted
	case apierrors.IsInvalid(err):
		code = connect.CodeFailedPrecondition
	}
	return connect.NewError(code, err)
}
