package detail

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/internal/preview"
)

func refusal(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, errors.New(tidy(fmt.Sprintf(format, args...))))
}

// failure gives a code to an error, which must hold no secret of the application's.
func failure(err error) error {
	if _, coded := errors.AsType[*connect.Error](err); coded || err == nil {
		return err
	}
	code := connect.CodeFailedPrecondition
	switch {
	case apierrors.IsForbidden(err) || preview.LacksRights(err.Error()):
		code = connect.CodePermissionDenied
	case errors.Is(err, context.Canceled):
		code = connect.CodeCanceled
	case errors.Is(err, context.DeadlineExceeded):
		code = connect.CodeDeadlineExceeded
	}
	return refusal(code, "%v", err)
}

// forbidden makes a refusal by a project or a flag count as one by RBAC does.
func forbidden(err error) error {
	if err == nil {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error(),
	}}
}

// onPanic is deferred by each goroutine, which the server's own recovery cannot reach. The error omits the panic's value, which may be secret.
func onPanic(report func(error)) {
	if cause := recover(); cause != nil {
		report(refusal(connect.CodeInternal, "internal error (%T)", cause))
	}
}
