// Package alert decides which events go to which Provider, and in what form.
package alert

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/notification-controller/internal/courier"
	"github.com/winchcd/winch/notification-controller/internal/intake"
	"github.com/winchcd/winch/notification-controller/internal/serve"
	"github.com/winchcd/winch/notification-controller/internal/warn"
)

// +kubebuilder:rbac:groups=notification.toolkit.fluxcd.io,resources=alerts,verbs=get;list;watch
// +kubebuilder:rbac:groups=notification.toolkit.fluxcd.io,resources=alerts/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// sourceIndex finds Alerts by the kinds and namespaces of their sources.
const sourceIndex = "spec.eventSources"

func sourceKey(kind, namespace string) string { return kind + "/" + namespace }

// Options are the flags of alerting.
type Options struct {
	NoCrossNamespace bool

	delivery              courier.Options
	address, dashboardURL string
	rateLimitInterval     time.Duration
}

// BindFlags adds the flags that only alerting has.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	o.delivery.BindFlags(flags)
	flags.StringVar(&o.address, "events-addr", ":9090", "The address that takes the other controllers' events.")
	flags.StringVar(&o.dashboardURL, "dashboard-url", "", "The dashboard's URL, which messages then link to.")
	flags.DurationVar(&o.rateLimitInterval, "rate-limit-interval", 5*time.Minute, "How long an event that repeats an earlier one is not sent.")
}

func (o *Options) validate() error {
	dashboard, err := url.Parse(o.dashboardURL)
	if o.dashboardURL != "" && (err != nil || !access.IsHTTP(dashboard) ||
		dashboard.User != nil || dashboard.RawQuery+dashboard.Fragment != "") {
		return errors.New("--dashboard-url must be an http:// or https:// URL with no credentials, query or fragment")
	}
	return nil
}

// Alerts is the state of alerting.
type Alerts struct {
	mgr      *manager.Manager
	options  *Options
	warner   *warn.Warner
	couriers *courier.Couriers
	failures *failures

	mu    sync.Mutex
	rules map[types.NamespacedName]*rule
	// tested holds the id of each Alert's last test, which its cached status may not show yet.
	tested map[types.NamespacedName]string
}

// Setup adds the event server, and the controllers of Alerts and Providers, to mgr.
func Setup(ctx context.Context, mgr *manager.Manager, options *Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	a := &Alerts{
		mgr: mgr, options: options, warner: warn.New(mgr.Events.Record),
		rules: map[types.NamespacedName]*rule{}, tested: map[types.NamespacedName]string{},
	}
	var err error
	if a.couriers, err = courier.New(mgr, &options.delivery, a.warner); err != nil {
		return err
	}
	a.failures = &failures{
		alerts: map[types.NamespacedName]*followed{},
		send: func(r *rule, event *events.Payload, done func(bool)) {
			parcel := a.parcel(r.Alert, event)
			parcel.Done = done
			a.couriers.Send(parcel)
		},
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &notificationv1beta3.Alert{}, sourceIndex, func(object client.Object) (keys []string) {
		for _, source := range object.(*notificationv1beta3.Alert).Spec.EventSources {
			keys = append(keys, sourceKey(source.Kind, cmp.Or(source.Namespace, object.GetNamespace())))
		}
		return keys
	})
	if err != nil {
		return err
	}
	server := serve.Server{
		Address: options.address, Metric: "gotk_event_http_request_duration_seconds",
		Handler: intake.New(mgr.Elected(), a.route, options.rateLimitInterval),
	}
	return errors.Join(a.watch(), server.Add(ctx, mgr))
}

// ruleOf compiles an Alert once for each version of it. alert may be the cache's own.
func (a *Alerts) ruleOf(alert *notificationv1beta3.Alert) *rule {
	key := client.ObjectKeyFromObject(alert)
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.rules[key]; known == nil || known.ResourceVersion != alert.ResourceVersion {
		a.rules[key] = compile(alert.DeepCopy(), a.options.NoCrossNamespace)
	}
	return a.rules[key]
}

func (a *Alerts) forget(key types.NamespacedName) {
	a.failures.forget(key)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.rules, key)
	delete(a.tested, key)
}
