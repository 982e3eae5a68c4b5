// Package courier delivers notices. Each Provider has a queue of its own, so one that is down delays no other.
package courier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/internal/outbox"
	"github.com/winchcd/winch/notification-controller/internal/provider"
	"github.com/winchcd/winch/notification-controller/internal/warn"
)

// +kubebuilder:rbac:groups=notification.toolkit.fluxcd.io,resources=providers,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets;serviceaccounts,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,verbs=create

const (
	longestRetry = 30 * time.Second
	// flushTimeout leaves room in a pod's grace period.
	flushTimeout = 5 * time.Second
)

var errWithdrawn = errors.New("the Provider is suspended or gone")

// Options are the flags of delivery.
type Options struct {
	clouds                  cloud.Accounts
	queueLength, queueBytes int
	patience                time.Duration
	hideAnswers             bool
}

// BindFlags adds the flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	o.clouds.BindFlags(flags)
	flags.IntVar(&o.queueLength, "provider-queue-length", 20000, "How many notifications may wait for one Provider.")
	flags.IntVar(&o.queueBytes, "provider-queue-bytes", 32<<20, "How many bytes of notifications may wait for one Provider.")
	flags.DurationVar(&o.patience, "provider-retry-for", 30*time.Minute, "How long a notification is tried again before it is dropped.")
	flags.BoolVar(&o.hideAnswers, "hide-provider-answers", false,
		"Report only the status that a service answered, so that tenants cannot read from services in the cluster.")
}

// Parcel is a notice and the Alert that sends it.
type Parcel struct {
	Alert  *notificationv1beta3.Alert
	Notice provider.Notice
	// Done, if set, hears whether a queued parcel was delivered or given up.
	Done func(delivered bool)
}

// done has a goroutine, since a parcel can be dropped within a call of Send.
func (p *Parcel) done(delivered bool) {
	if p.Done != nil {
		go p.Done(delivered)
	}
}

func (p *Parcel) provider() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Alert.Namespace, Name: p.Alert.Spec.ProviderRef.Name}
}

func (p *Parcel) subject() string {
	object := p.Notice.InvolvedObject
	return fmt.Sprintf("%s/%s/%s", object.Kind, object.Namespace, object.Name)
}

// Couriers is safe for concurrent use.
type Couriers struct {
	mgr         *manager.Manager
	options     *Options
	warner      *warn.Warner
	connections access.Pool

	mu     sync.Mutex
	routes map[types.NamespacedName]*route
}

// route is one Provider's queue, and the line that only its worker uses.
type route struct {
	*outbox.Queue[*Parcel]
	line *line
}

// New returns Couriers that mgr gives a moment to finish at shutdown.
func New(mgr *manager.Manager, options *Options, warner *warn.Warner) (*Couriers, error) {
	if options.queueLength < 1 || options.queueBytes < 1 || options.patience < 0 {
		return nil, errors.New("--provider-queue-length and --provider-queue-bytes must be at least 1, and --provider-retry-for not negative")
	}
	c := &Couriers{mgr: mgr, options: options, warner: warner, routes: map[types.NamespacedName]*route{}}
	return c, errors.Join(
		options.clouds.Start(mgr.GetConfig(), mgr.Gates[cloud.Gate]),
		registerQueueLengths(c),
		// Work that needs the lead stops after the servers that feed it.
		mgr.Add(flusher{c}),
	)
}

// Send queues a parcel. It does not block.
func (c *Couriers) Send(parcel *Parcel) {
	key := parcel.provider()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes[key] == nil {
		c.routes[key] = c.newRoute(key)
	}
	c.routes[key].Add(parcel, parcel.subject(), parcel.Notice.Size())
}

// SendNow makes one attempt, ahead of the queue, and returns the service's answer.
func (c *Couriers) SendNow(ctx context.Context, parcel *Parcel) (string, error) {
	l := c.newLine(func() {})
	defer l.refs.Close()
	return l.send(ctx, parcel)
}

// Changed has what waits for a Provider tried again at once, unless the last try already had this spec.
// Word of a change can come after a try that saw it, and must not cut a Retry-After short.
func (c *Couriers) Changed(target *notificationv1beta3.Provider) {
	c.mu.Lock()
	r := c.routes[types.NamespacedName{Namespace: target.Namespace, Name: target.Name}]
	c.mu.Unlock()
	if r != nil && r.line.isBehind(target) {
		r.Wake()
	}
}

// Forget drops the queue of a Provider that is gone.
func (c *Couriers) Forget(key types.NamespacedName) {
	c.mu.Lock()
	r := c.routes[key]
	delete(c.routes, key)
	c.mu.Unlock()
	if r != nil {
		r.Close()
		r.line.refs.Close()
		deleteMetrics(key)
	}
}

func (c *Couriers) newRoute(key types.NamespacedName) *route {
	r, counts := new(route), countsOf(key)
	r.line = c.newLine(func() { r.Wake() })
	r.Queue = outbox.New(outbox.Config[*Parcel]{
		MaxItems: c.options.queueLength, MaxBytes: c.options.queueBytes, Patience: c.options.patience,
		FirstRetry: min(c.mgr.Options.MinRetryDelay, longestRetry), LongestRetry: min(c.mgr.Options.MaxRetryDelay, longestRetry),
		Send: func(ctx context.Context, parcel *Parcel) outbox.Attempt {
			_, err := r.line.send(ctx, parcel)
			return c.judge(parcel, err, counts)
		},
		Dropped: func(parcel *Parcel, cause error) { c.dropped(parcel, cause, counts) },
	})
	return r
}

// judge counts and reports an attempt, and says whether to make another.
func (c *Couriers) judge(parcel *Parcel, err error, counts counts) outbox.Attempt {
	if err == nil {
		counts.sent.Inc()
	}
	if withdrawn := errors.Is(err, errWithdrawn); withdrawn || err == nil || errors.Is(err, provider.ErrSkipped) {
		parcel.done(!withdrawn)
		return outbox.Attempt{}
	}
	counts.failed.Inc()
	attempt, reason := outbox.Attempt{Err: err, Retry: true}, notificationv1beta3.DispatchFailedReason
	if failure, is := errors.AsType[*provider.Error](err); is {
		attempt.Retry, attempt.After, attempt.Suspect = !failure.Permanent, failure.RetryAfter, failure.Suspect
	} else if _, is := errors.AsType[settingsError](err); is {
		// Someone may yet mend it, and a Secret often arrives after its Provider.
		reason = notificationv1beta3.InvalidConfigReason
	}
	// To be paced is no failure, unless it ends in a drop.
	if attempt.After == 0 {
		outcome := "will be tried again"
		if !attempt.Retry {
			outcome = "is dropped"
		}
		c.warn(parcel, reason, outcome, err)
	}
	return attempt
}

func (c *Couriers) dropped(parcel *Parcel, cause error, counts counts) {
	parcel.done(false)
	failure, _ := errors.AsType[*provider.Error](cause)
	switch {
	case errors.Is(cause, outbox.ErrClosed):
	case errors.Is(cause, outbox.ErrFull):
		counts.dropped.WithLabelValues("full").Inc()
		c.warn(parcel, notificationv1beta3.DroppedReason, "is dropped",
			fmt.Errorf("its queue is past --provider-queue-length (%d) or --provider-queue-bytes (%d)", c.options.queueLength, c.options.queueBytes))
	case failure != nil && failure.Permanent:
		counts.dropped.WithLabelValues("refused").Inc()
	default:
		counts.dropped.WithLabelValues("expired").Inc()
		c.warn(parcel, notificationv1beta3.DroppedReason, "is dropped", fmt.Errorf("it still fails after --provider-retry-for (%s): %w", c.options.patience, cause))
	}
}

func (c *Couriers) warn(parcel *Parcel, reason, outcome string, cause error) {
	c.warner.Warn(parcel.Alert, reason, fmt.Sprintf("The notification about %s %s", parcel.subject(), outcome),
		fmt.Errorf("Provider '%s': %w", parcel.provider().Name, cause)) //nolint:staticcheck // A kind's name has a capital.
}

// Find returns an Alert's Provider from the cache, or nil if there is none. It must not be modified.
func (c *Couriers) Find(ctx context.Context, alert *notificationv1beta3.Alert) (*notificationv1beta3.Provider, error) {
	found := new(notificationv1beta3.Provider)
	err := c.mgr.GetCache().Get(ctx, types.NamespacedName{Namespace: alert.Namespace, Name: alert.Spec.ProviderRef.Name}, found)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

func (c *Couriers) snapshot() map[types.NamespacedName]*route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.routes)
}

type flusher struct{ *Couriers }

// Start waits for shutdown, and then briefly for the queues, which live in memory alone.
func (f flusher) Start(ctx context.Context) error {
	<-ctx.Done()
	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	routes := f.snapshot()
	for r := range maps.Values(routes) {
		r.Drain(flush)
	}
	for key, r := range routes {
		if left := r.Len(); left > 0 {
			log.Log.Info("Dropped notifications at shutdown", "namespace", key.Namespace, "provider", key.Name, "count", left)
		}
	}
	return nil
}
