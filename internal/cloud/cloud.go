// Package cloud gets short-lived credentials from AWS, Azure and Google Cloud,
// as the controller itself or as a ServiceAccount in an object's namespace.
//
// Nothing that a tenant writes sends a token outside its cloud. Whoever takes
// a credential from here must make sure that it goes only to that cloud's own hosts.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/refwatch"
)

// The values of a provider field.
const (
	AWS     = "aws"
	Azure   = "azure"
	GCP     = "gcp"
	Generic = "generic"
)

// Gate is the feature gate that lets objects act as ServiceAccounts.
const Gate = "ObjectLevelWorkloadIdentity"

// ErrGateOff means that an object is to act as a ServiceAccount, which the controller does not allow.
var ErrGateOff = errors.New("needs --feature-gates=" + Gate + "=true")

// ErrRefused marks a request that could hand a credential to someone other than its cloud.
var ErrRefused = errors.New("so no credentials are sent")

// Options bound the cache of tokens. The zero value keeps none.
type Options struct {
	CacheSize     int
	CacheDuration time.Duration
}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.CacheSize, "token-cache-max-size", 1000, "How many cloud tokens are kept. 0 keeps none.")
	flags.DurationVar(&o.CacheDuration, "token-cache-max-duration", time.Hour, "The longest that a cloud token is kept.")
}

// Broker hands out identities, and holds their tokens. A process has one.
type Broker struct {
	core           coreclient.CoreV1Interface
	authentication authenticationclient.AuthenticationV1Interface
	gateOn         bool
	cache          cache
	connections    access.Pool
}

// New returns a controller's Broker. gateOn is the value of Gate.
func New(options Options, config *rest.Config, gateOn bool) (*Broker, error) {
	if options.CacheSize < 0 || options.CacheDuration < 0 {
		return nil, errors.New("--token-cache-max-size and --token-cache-max-duration must not be negative")
	}
	core, coreErr := coreclient.NewForConfig(config)
	authentication, err := authenticationclient.NewForConfig(config)
	return &Broker{core: core, authentication: authentication, gateOn: gateOn, cache: cache{options: options}}, cmp.Or(coreErr, err)
}

// Ambient returns the identity of a process that has no Broker, such as the CLI.
func Ambient() Identity {
	return Identity{broker: &Broker{cache: cache{options: Options{CacheSize: 16, CacheDuration: time.Hour}}}}
}

// Request says whom an object acts as.
type Request struct {
	Namespace string
	// ServiceAccount is the one that the object names, or else the controller's
	// default. If it is empty, the object acts as the controller.
	ServiceAccount string
	// Proxy is the object's own, or nil.
	Proxy *url.URL
	// Audiences are those of KubernetesToken. They also replace the one that a cloud usually asks a ServiceAccount for.
	Audiences []string
}

// Identity is the controller or a ServiceAccount. It may be kept, and used
// concurrently. Two are equal if they act alike and may share tokens.
type Identity struct {
	broker  *Broker
	account account
	proxy   string
	// audiences has one on each line.
	audiences string
	// awsSTS, if set, replaces the STS endpoint that the region gives.
	awsSTS string
	// awsProfile and awsNextRole are those of WithAWSRole.
	awsProfile, awsNextRole string
}

// account is what counts of a ServiceAccount. The zero value is the controller.
type account struct {
	types.NamespacedName
	uid                      types.UID
	awsRole                  string
	azureClient, azureTenant string
	gcpAccount, gcpProvider  string
}

// Identity reads the ServiceAccount, if there is one, and asks no cloud for anything.
func (b *Broker) Identity(ctx context.Context, refs *refwatch.Reader, request Request) (Identity, error) {
	id := Identity{broker: b, audiences: strings.Join(request.Audiences, "\n")}
	if request.Proxy != nil {
		id.proxy = request.Proxy.String()
	}
	if request.ServiceAccount == "" {
		return id, nil
	}
	id.account.NamespacedName = types.NamespacedName{Namespace: request.Namespace, Name: request.ServiceAccount}
	if !b.gateOn {
		return Identity{}, fmt.Errorf("acting as %s %w", id, ErrGateOff)
	}
	found, err := refs.ServiceAccount(ctx, request.Namespace, request.ServiceAccount)
	if err != nil {
		return Identity{}, err
	}
	annotation := func(name string) string { return strings.TrimSpace(found.Annotations[name]) }
	a := &id.account
	a.uid, a.awsRole = found.UID, annotation(awsRoleAnnotation)
	a.azureClient, a.azureTenant = annotation(azureClientAnnotation), annotation(azureTenantAnnotation)
	a.gcpAccount, a.gcpProvider = annotation(gcpAccountAnnotation), annotation(gcpProviderAnnotation)
	return id, nil
}

// IsController reports whether no ServiceAccount was named.
func (id Identity) IsController() bool { return id.account.Name == "" }

// String is for messages. It leaves out the proxy, which may have a password.
func (id Identity) String() string {
	if id.IsController() {
		return "the process's own identity"
	}
	return fmt.Sprintf("ServiceAccount '%s'", id.account.NamespacedName)
}

// Fingerprint changes when the identity comes to mean someone else. It holds no secret.
func (id Identity) Fingerprint() string { return fmt.Sprintf("%#v", id.account) }
