package cluster

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudcluster"
	"github.com/winchcd/winch/internal/refwatch"
)

const trustFlag = "kubeconfig-trusted-address"

// cloudAudience matches the audiences of tokens that a cloud exchanges for its own credentials.
var cloudAudience = regexp.MustCompile(`(?i)^(sts|pods\.eks)\.amazonaws\.com|^api://AzureADTokenExchange|\.id\.goog$|//iam\.googleapis\.com/`)

// ConfigMapOptions say how far a ConfigMap that describes a cluster is trusted.
type ConfigMapOptions struct {
	DefaultServiceAccount string
	TrustedAddresses      []string
}

// BindFlags adds the options' flags.
func (o *ConfigMapOptions) BindFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.DefaultServiceAccount, "default-kubeconfig-service-account", "",
		"The ServiceAccount that signs in to a remote cluster whose ConfigMap names none, in place of the controller.")
	flags.StringArrayVar(&o.TrustedAddresses, trustFlag, nil,
		"An API server that may be sent whichever token a kubeConfig.configMapRef or a cluster Secret asks for. Repeatable.")
}

// Trusts reports whether an API server may be sent any token.
func (o ConfigMapOptions) Trusts(address string) bool {
	server := serverOf(address)
	return server != "" && slices.ContainsFunc(o.TrustedAddresses, func(trusted string) bool { return serverOf(trusted) == server })
}

// description is a ConfigMap's data.
type description struct {
	provider, cluster, address, ca, serviceAccount string
	audiences                                      []string
}

func readDescription(data map[string][]byte) (description, error) {
	entries := &access.Secret{Data: data}
	d := description{
		provider: entries.Word("provider"), cluster: entries.Word("cluster"), address: entries.Word("address"),
		ca: entries.Word("ca.crt"), serviceAccount: entries.Word("serviceAccountName"),
	}
	for line := range strings.Lines(entries.Text("audiences")) {
		if audience := strings.TrimSpace(line); audience != "" {
			d.audiences = append(d.audiences, audience)
		}
	}
	switch {
	case entries.Err != nil:
		return d, entries.Err
	case !slices.Contains([]string{cloud.AWS, cloud.Azure, cloud.GCP, cloud.Generic}, d.provider):
		return d, fmt.Errorf("provider must be aws, azure, gcp or generic, not %q", d.provider)
	case d.provider == cloud.Generic && d.address == "":
		return d, errors.New("provider generic needs address")
	case d.address == "" && d.cluster == "":
		return d, fmt.Errorf("provider %s needs cluster", d.provider)
	case d.address != "" && serverOf(d.address) == "":
		return d, errors.New("address must be an https:// URL, without a user, query or fragment")
	case d.ca != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(d.ca)):
		return d, errors.New("ca.crt holds no PEM certificate")
	}
	return d, nil
}

// cloudName is equal for two spellings of one cluster's name.
func (d description) cloudName() string {
	if d.provider == cloud.Azure {
		return strings.ToLower(d.cluster)
	}
	return d.cluster
}

// serverOf is equal for two spellings of one address, and empty for what is not an API server's.
func serverOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return ""
	}
	return strings.ToLower(access.HostPort(u)) + strings.TrimRight(u.EscapedPath(), "/")
}

// Resolve reads a ConfigMap, and refuses it if its author could get hold of a token that opens
// anything but the cluster that it describes. Until tokens expire, it makes no request.
func (o ConfigMapOptions) Resolve(ctx context.Context, broker *cloud.Broker, refs *refwatch.Reader, namespace, name string) (Federated, error) {
	data, err := refs.Get(ctx, refwatch.ConfigMap, namespace, name)
	if err != nil {
		return Federated{}, err
	}
	remote, err := o.resolve(ctx, broker, refs, namespace, data)
	if err != nil {
		return Federated{}, fmt.Errorf("ConfigMap '%s/%s': %w", namespace, name, err)
	}
	return remote, nil
}

func (o ConfigMapOptions) resolve(ctx context.Context, broker *cloud.Broker, refs *refwatch.Reader, namespace string, data map[string][]byte) (Federated, error) {
	d, err := readDescription(data)
	if err != nil {
		return Federated{}, err
	}
	if d.provider == cloud.Generic && d.audiences == nil {
		d.audiences = []string{d.address}
	}
	id, err := broker.Identity(ctx, refs, cloud.Request{
		Namespace: namespace, ServiceAccount: cmp.Or(d.serviceAccount, o.DefaultServiceAccount), Audiences: d.audiences,
	})
	if err != nil {
		return Federated{}, err
	}
	remote := Federated{identity: id, provider: d.provider, cluster: d.cluster, endpoint: cloudcluster.Endpoint{Address: d.address, CA: d.ca}}
	trusted := o.Trusts(d.address)
	switch {
	case d.provider == cloud.Generic && !trusted:
		err = d.checkAudiences(ctx, id)
	case d.provider != cloud.Generic && (!trusted || d.ca == "" && d.cluster != ""):
		remote.endpoint, err = d.lookUp(ctx, id, trusted)
		if !trusted {
			remote.cloudName = d.cloudName()
		}
	}
	if err == nil {
		// A failure is clearer here than inside the first request.
		_, err = remote.token(ctx)
	}
	return remote, err
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("%s, %w; --%s allows an address", fmt.Sprintf(format, args...), cloud.ErrRefused, trustFlag)
}

// checkAudiences takes it that the ConfigMap's author runs the server at address.
func (d description) checkAudiences(ctx context.Context, id cloud.Identity) error {
	isController, err := id.SpeaksForController(ctx)
	if err != nil {
		return err
	}
	local, err := id.LocalAudiences(ctx)
	if err != nil {
		return err
	}
	for _, audience := range d.audiences {
		switch {
		case slices.Contains(local, audience):
			return refuse("a token for the audience '%s' is valid for the local API server", audience)
		case cloudAudience.MatchString(audience):
			return refuse("a token for the audience '%s' signs in to a cloud", audience)
		case isController && audience != d.address:
			return refuse("the audience '%s' is not the address, and the token would be the controller's own", audience)
		}
	}
	return nil
}

// lookUp lets only the cloud say where its token may go, and which authority vouches for that host.
func (d description) lookUp(ctx context.Context, id cloud.Identity, trusted bool) (cloudcluster.Endpoint, error) {
	if d.cluster == "" {
		return cloudcluster.Endpoint{}, refuse("without cluster, %s cannot confirm the address", d.provider)
	}
	endpoints, err := cloudcluster.Endpoints(ctx, id, d.provider, d.cluster)
	if err != nil {
		return cloudcluster.Endpoint{}, err
	}
	for _, endpoint := range endpoints {
		if server := serverOf(endpoint.Address); server != "" && (d.address == "" || server == serverOf(d.address)) {
			return endpoint, nil
		}
	}
	if trusted {
		return cloudcluster.Endpoint{Address: d.address, CA: endpoints[0].CA}, nil
	}
	return cloudcluster.Endpoint{}, refuse("'%s' is not an address of cluster '%s'", d.address, d.cluster)
}
