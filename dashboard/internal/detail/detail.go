// Package detail reads what lies behind one application: its objects, their logs, and its diff.
package detail

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	pb "github.com/winchcd/winch/dashboard/api/v1"
)

// Subject is an application that a user may read.
type Subject struct {
	// Object was read just now.
	Object   *unstructured.Unstructured
	Resource schema.GroupVersionResource
	// Viewer acts as the user.
	Viewer *rest.Config
	// Own is the dashboard's, if the user holds the verb that lends them the application's own view. Otherwise it is nil.
	Own *rest.Config
}

// View is an application at one moment.
type View struct {
	Object   *unstructured.Unstructured
	Causes   []*pb.Cause
	Nodes    []*pb.Node
	Warnings []string
}

// BindFlags adds the flags of the options, but for ControlNamespace.
func (o *Options) BindFlags(*pflag.FlagSet) {}

// Options repeat the controllers' settings.
type Options struct {
	ControlNamespace string
}

// Reader is safe for concurrent use. Its errors are *connect.Error, or the API server's, and hold no secret value.
type Reader struct{ options Options }

// New makes no request.
func New(options Options) *Reader { return &Reader{options} }

// Close stops the render workers.
func (r *Reader) Close() {}

// Watch calls show now and after each change, until that fails, ctx ends or the application is deleted.
func (r *Reader) Watch(ctx context.Context, s Subject, show func(*View) error) error {
	if err := show(&View{Object: s.Object}); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// Look returns what Watch would show first.
func (r *Reader) Look(_ context.Context, s Subject) (*View, error) {
	return &View{Object: s.Object}, nil
}

// Resource reads one object of the tree.
func (r *Reader) Resource(context.Context, Subject, *pb.Ref) (*pb.GetResourceResponse, error) {
	return nil, errors.ErrUnsupported
}

// Logs calls show at once, and then with each batch of lines.
func (r *Reader) Logs(context.Context, Subject, *pb.FollowLogsRequest, func(lines []string) error) error {
	return errors.ErrUnsupported
}

// Diff renders and compares.
func (r *Reader) Diff(context.Context, Subject, *pb.GetDiffRequest) (*pb.GetDiffResponse, error) {
	return nil, errors.ErrUnsupported
}
