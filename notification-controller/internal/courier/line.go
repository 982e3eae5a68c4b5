package courier

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/expression"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/notification-controller/internal/provider"
)

const (
	readTimeout       = 30 * time.Second
	expressionTimeout = time.Second
	// senderLife bounds what a Sender gathers: it remembers each short-lived token, in order to mask it.
	senderLife = 24 * time.Hour
)

// settingsError is a fault in a Provider or its Secrets.
type settingsError struct{ error }

// line is a connection to one Provider, for one caller at a time.
type line struct {
	*Couriers
	refs *refwatch.Reader

	// readMu spans a read of the Provider, so that no change falls between the read and its record.
	readMu   sync.Mutex
	lastRead *notificationv1beta3.Provider

	// built is what sender and statusExpr were made from.
	built      inputs
	builtAt    time.Time
	sender     provider.Sender
	statusExpr *expression.Expression
}

// newLine's changed is called when a Secret that it read changes.
func (c *Couriers) newLine(changed func()) *line {
	return &line{Couriers: c, refs: c.mgr.Refs.Reader(changed)}
}

// send makes one attempt, with the Provider as it is now.
func (l *line) send(ctx context.Context, parcel *Parcel) (string, error) {
	l.refs.Begin(false)
	defer l.refs.End()
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	target, err := l.readProvider(reading, parcel.Alert)
	if err != nil {
		return "", err
	}
	if target == nil || target.Spec.Suspend {
		return "", errWithdrawn
	}
	role, err := provider.RoleOf(target.Spec.Type)
	if err != nil {
		return "", &provider.Error{Message: err.Error(), Permanent: true}
	}
	if err := l.prepare(reading, target); err != nil {
		return "", settingsError{err}
	}
	notice := parcel.Notice
	if role == provider.CommitStatuses {
		if notice.StatusID, err = l.statusID(ctx, parcel, target); err != nil {
			return "", &provider.Error{Message: "spec.commitStatusExpr: " + err.Error(), Permanent: true}
		}
	}
	ctx, cancel = context.WithTimeout(ctx, target.Timeout())
	defer cancel()
	return l.sender(ctx, &notice)
}

func (l *line) readProvider(ctx context.Context, alert *notificationv1beta3.Alert) (*notificationv1beta3.Provider, error) {
	l.readMu.Lock()
	defer l.readMu.Unlock()
	target, err := l.Find(ctx, alert)
	if err == nil {
		l.lastRead = target
	}
	return target, err
}

// isBehind reports whether the last attempt had an older Provider than target. Any goroutine may call it.
func (l *line) isBehind(target *notificationv1beta3.Provider) bool {
	l.readMu.Lock()
	defer l.readMu.Unlock()
	return l.lastRead != nil && (l.lastRead.UID != target.UID || l.lastRead.Generation < target.Generation)
}

func (l *line) prepare(ctx context.Context, target *notificationv1beta3.Provider) error {
	in, err := readInputs(ctx, l.refs, target)
	if err != nil || (l.sender != nil && time.Since(l.builtAt) < senderLife && reflect.DeepEqual(in, l.built)) {
		return err
	}
	l.sender = nil
	settings, route, err := in.parse()
	if err != nil {
		return err
	}
	if l.statusExpr, err = compileStatusExpr(target); err != nil {
		return err
	}
	settings.Transport, settings.HideAnswers = l.connections.Impatient(route), l.options.hideAnswers
	settings.TLS, settings.Proxy = route.TLS, route.Proxy
	settings.Identity = func(ctx context.Context) (cloud.Identity, error) {
		return l.options.clouds.Identity(ctx, l.refs, target.Namespace, target.Spec.ServiceAccountName, route.Proxy)
	}
	l.built, l.builtAt = in, time.Now()
	l.sender, err = provider.New(settings)
	return err
}

// Check finds what is wrong with a Provider's spec alone. Its Secrets may come later.
func Check(target *notificationv1beta3.Provider) error {
	if _, err := provider.RoleOf(target.Spec.Type); err != nil {
		return err
	}
	_, err := compileStatusExpr(target)
	return err
}

func compileStatusExpr(target *notificationv1beta3.Provider) (*expression.Expression, error) {
	if target.Spec.CommitStatusExpr == "" {
		return nil, nil
	}
	compiled, err := expression.Compile(target.Spec.CommitStatusExpr, "event", "alert", "provider")
	if err != nil {
		return nil, fmt.Errorf("spec.commitStatusExpr: %w", err)
	}
	return compiled, nil
}

// statusID names a commit status. The default tells apart the clusters that report on one repository.
func (l *line) statusID(ctx context.Context, parcel *Parcel, target *notificationv1beta3.Provider) (string, error) {
	if l.statusExpr == nil {
		object := parcel.Notice.InvolvedObject
		cluster, _, _ := strings.Cut(string(target.UID), "-")
		return strings.ToLower(object.Kind + "/" + object.Name + "/" + cluster), nil
	}
	variables := map[string]any{}
	for name, value := range map[string]any{"event": &parcel.Notice.Payload, "alert": parcel.Alert, "provider": target} {
		var err error
		if variables[name], err = runtime.DefaultUnstructuredConverter.ToUnstructured(value); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, expressionTimeout)
	defer cancel()
	id, err := expression.As[string](ctx, l.statusExpr, variables)
	if err == nil && strings.TrimSpace(id) == "" {
		err = errors.New("its result is empty")
	}
	return id, err
}
