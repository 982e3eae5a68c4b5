package detail

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/render"
)

const defaultRenderTimeout = time.Minute

// Options repeat the controllers' settings. The zero value has their defaults.
type Options struct {
	ControlNamespace string
	// DefaultServiceAccount may be empty. An application with no account is then read as the dashboard, as it is applied as its controller.
	DefaultServiceAccount string
	NoCrossNamespaceRefs  bool
	// ExternalArtifacts admits those that no ArtifactGenerator makes.
	ExternalArtifacts   bool
	LenientSubstitution bool
	AgeSecret           types.NamespacedName
	OverrideManagers    []string
	Helm                helmrelease.Options

	Render        render.Options
	RenderTimeout time.Duration
	Artifacts     artifact.Options
	// InPod is true if the Services of the cluster can be reached directly.
	InPod bool
}

// BindFlags adds the flags of the options, but for ControlNamespace.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	o.InPod = os.Getenv("KUBERNETES_SERVICE_HOST") != ""
	flags.StringVar(&o.DefaultServiceAccount, "default-service-account", "", "The controllers' flag: the ServiceAccount of an application that names none.")
	flags.BoolVar(&o.NoCrossNamespaceRefs, "no-cross-namespace-refs", false, "The controllers' flag: refuse a reference to a source in another namespace.")
	flags.BoolVar(&o.LenientSubstitution, "lenient-substitution", false, "Make undefined variables empty, as kustomize-controller does with StrictPostBuildSubstitutions=false.")
	flags.StringArrayVar(&o.OverrideManagers, "override-manager", nil, "The controllers' flag: a field manager, by prefix, whose edits are undone as kubectl's are. Repeatable.")
	flags.Func("sops-age-secret", "kustomize-controller's flag: the Secret with age keys for Kustomizations that name none, as NAMESPACE/NAME.", o.setAgeSecret)
	flags.Func("feature-gates", "The controllers' "+strings.Join(slices.Sorted(maps.Keys(o.gates())), ", ")+", as NAME=true,...", o.setGates)
	flags.DurationVar(&o.RenderTimeout, "render-timeout", defaultRenderTimeout, "How long a render and its comparison may take, including the wait for a turn.")
	o.Render.BindFlags(flags)
	o.Artifacts.BindFlags(flags)
}

func (o *Options) setAgeSecret(value string) error {
	namespace, name, _ := strings.Cut(value, "/")
	if namespace == "" || name == "" || strings.Contains(name, "/") {
		return errors.New("it must be NAMESPACE/NAME")
	}
	o.AgeSecret = types.NamespacedName{Namespace: namespace, Name: name}
	return nil
}

func (o *Options) gates() map[string]*bool {
	return map[string]*bool{
		"UseHelm3Defaults": &o.Helm.Helm3Defaults, "AllowDNSLookups": &o.Helm.AllowDNS, "DisableChartDigestTracking": &o.Helm.NoDigestTracking,
		"ExternalArtifact": &o.ExternalArtifacts,
	}
}

func (o *Options) setGates(list string) (err error) {
	gates := o.gates()
	for entry := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' || c == ' ' }) {
		name, value, _ := strings.Cut(entry, "=")
		if gates[name] == nil {
			return fmt.Errorf("only %s change a render, not %q", strings.Join(slices.Sorted(maps.Keys(gates)), ", "), name)
		}
		if *gates[name], err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("%s must be true or false, not %q", name, value)
		}
	}
	return nil
}
