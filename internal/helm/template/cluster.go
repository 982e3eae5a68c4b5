package template

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/internal/redact"
)

// offlineKubeVersion is assumed without a cluster. It goes with the client libraries.
const offlineKubeVersion = "v1.37.0"

// with returns the capabilities in Helm's terms, as they will be once the CRDs are applied.
func (c *Capabilities) with(crds []*object) (*chartutil.Capabilities, error) {
	c = cmp.Or(c, &Capabilities{KubeVersion: offlineKubeVersion, APIVersions: chartutil.DefaultVersionSet})
	parsed, err := chartutil.ParseKubeVersion(c.KubeVersion)
	if err != nil {
		return nil, fmt.Errorf("the cluster's version: %w", err)
	}
	all := chartutil.DefaultCapabilities.Copy()
	all.KubeVersion = chartutil.KubeVersion{Version: c.KubeVersion, Major: cmp.Or(c.Major, parsed.Major), Minor: cmp.Or(c.Minor, parsed.Minor)}
	all.APIVersions = slices.Concat(c.APIVersions, servedBy(crds))
	slices.Sort(all.APIVersions)
	all.APIVersions = slices.Compact(all.APIVersions)
	return all, nil
}

// checkKubeVersion does not take a vendor's suffix, as in v1.34.1-gke.100, for a pre-release.
func checkKubeVersion(wanted, actual string) error {
	plain, _, _ := strings.Cut(actual, "-")
	if wanted == "" || chartutil.IsCompatibleRange(wanted, actual) || chartutil.IsCompatibleRange(wanted, plain) {
		return nil
	}
	return fmt.Errorf("it requires kubeVersion %s, and the cluster runs Kubernetes %s", wanted, actual)
}

type lookupQuestion struct{ APIVersion, Kind, Namespace, Name string }

type lookupAnswer struct {
	// JSON is empty if nothing was found.
	JSON []byte
	// Unserved means that the cluster has no such kind.
	Unserved bool
}

// answer is the parent's half of a lookup.
func (l Lookup) answer(ctx context.Context, question any) (any, error) {
	if l == nil {
		return lookupAnswer{}, nil
	}
	q := question.(lookupQuestion)
	found, err := l(ctx, q.APIVersion, q.Kind, q.Namespace, q.Name)
	switch {
	case apimeta.IsNoMatchError(err):
		return lookupAnswer{Unserved: true}, nil
	case apierrors.IsNotFound(err), err == nil && len(found) == 0:
		return lookupAnswer{}, nil
	case err != nil:
		return nil, err
	}
	encoded, err := json.Marshal(found)
	return lookupAnswer{JSON: encoded}, err
}

// cluster is the child's half of a lookup.
type cluster struct {
	ask          func(any) (any, error)
	capabilities *chartutil.Capabilities
	secrets      *redact.Values
	// shown, if set, is what templates get in place of capabilities.
	shown any
}

// newEngine sets a private field, because Helm offers either a source of lookups or DNS, and never both.
func newEngine(provider engine.ClientProvider, allowDNS bool) engine.Engine {
	e := engine.Engine{EnableDNS: allowDNS}
	field := reflect.ValueOf(&e).Elem().FieldByName("clientProvider")
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(&provider))
	return e
}

// GetClientFor implements engine.ClientProvider. The parent knows which kinds have namespaces.
func (c *cluster) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return lookupClient{cluster: c, question: lookupQuestion{APIVersion: apiVersion, Kind: kind}}, true, nil
}

func (c *cluster) lookup(q lookupQuestion) (map[string]any, error) {
	reply, err := c.ask(q)
	if err != nil {
		return nil, err
	}
	answer := reply.(lookupAnswer)
	if answer.Unserved && !c.capabilities.APIVersions.Has(q.APIVersion) {
		return nil, fmt.Errorf("the cluster does not serve %s", q.APIVersion)
	}
	if len(answer.JSON) == 0 {
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonNotFound}}
	}
	var found map[string]any
	if err := kubejson.Unmarshal(answer.JSON, &found); err != nil {
		return nil, err
	}
	if q.Kind == "Secret" {
		items, _ := found["items"].([]any)
		for _, item := range slices.Concat(items, []any{found}) {
			c.secrets.AddSecret(asTable(item))
		}
	}
	return found, nil
}

// lookupClient has the methods that Helm's lookup calls.
type lookupClient struct {
	dynamic.NamespaceableResourceInterface
	cluster  *cluster
	question lookupQuestion
}

func (l lookupClient) Namespace(namespace string) dynamic.ResourceInterface {
	l.question.Namespace = namespace
	return l
}

func (l lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	l.question.Name = name
	found, err := l.cluster.lookup(l.question)
	return &unstructured.Unstructured{Object: found}, err
}

func (l lookupClient) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := l.cluster.lookup(l.question)
	list := &unstructured.UnstructuredList{Object: found}
	items, _ := found["items"].([]any)
	for _, item := range items {
		list.Items = append(list.Items, unstructured.Unstructured{Object: asTable(item)})
	}
	return list, err
}
