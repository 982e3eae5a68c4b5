package precheck

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/manager"
)

// commandLine is what a controller takes beyond what they all do. A test holds it to the controllers' --help.
type commandLine struct {
	// shared binds the flags that come from a package that the CLI can import, and flags names the rest.
	shared       func(*pflag.FlagSet)
	flags, gates string
}

func applierFlags(flags *pflag.FlagSet)   { new(applier.Options).BindFlags(flags) }
func connectorFlags(flags *pflag.FlagSet) { new(connect.Connector).BindFlags(flags) }

const (
	commonGates  = "DisableConfigWatchers ObjectLevelWorkloadIdentity "
	applierGates = commonGates + "AdditiveCELDependencyCheck ExternalArtifact "
)

var commandLines = map[string]commandLine{
	sourceController: {connectorFlags, `storage-path storage-addr storage-adv-addr artifact-digest-algo artifact-retention-ttl artifact-retention-records
		max-source-size max-source-files max-signatures sigstore-tuf-mirror sigstore-tuf-root no-cross-namespace-refs max-generated-artifacts
		max-merge-size helm-index-max-size helm-chart-max-size helm-chart-file-max-size`, commonGates},
	kustomizeController: {applierFlags, "custom-apply-stage-kinds sops-age-secret default-decryption-service-account sops-vault-address",
		applierGates + "StrictPostBuildSubstitutions DisableFailFastBehavior"},
	helmController: {applierFlags, "", applierGates + "UseHelm3Defaults DefaultToRetryOnFailure DisableChartDigestTracking AllowDNSLookups"},
	"notification-controller": {func(*pflag.FlagSet) {}, `dashboard-url rate-limit-interval receiverAddr receiver-max-body-size receiver-burst-window
		provider-queue-length provider-queue-bytes provider-retry-for hide-provider-answers no-cross-namespace-refs export-http-path-metrics
		default-service-account token-cache-max-size token-cache-max-duration`, commonGates},
	imageController: {connectorFlags, "update-settle-time no-cross-namespace-refs max-source-size max-source-files", commonGates + "GitForcePushBranch GitAllBranchReferences"},
}

func flagsOf(name string) (flags *pflag.FlagSet, inert []string, validate func() error) {
	return manager.Flags(manager.Component{Name: name, DefaultConcurrency: 1, BindFlags: func(flags *pflag.FlagSet) {
		commandLines[name].shared(flags)
		for flag := range strings.FieldsSeq(commandLines[name].flags) {
			flags.String(flag, "", "")
		}
	}})
}

// word is one of a container's args, and its field.
type word struct{ field, text string }

type argument struct{ field, name, value string }

// parseArguments takes a word after a bare flag for its value, since no controller has other operands.
func parseArguments(words []word) (args []argument) {
	bare := false
	for _, w := range words {
		if strings.HasPrefix(w.text, "-") {
			name, value, valued := strings.Cut(strings.TrimLeft(w.text, "-"), "=")
			if bare = !valued; bare {
				value = "true"
			}
			args = append(args, argument{w.field, name, value})
		} else if bare {
			args[len(args)-1].value, bare = w.text, false
		}
	}
	return args
}

// value returns the last that a flag was given, or "".
func (c *controller) value(flag string) (value string) {
	for _, a := range c.args {
		if a.name == flag {
			value = a.value
		}
	}
	return value
}

func (c *controller) isOn(flag string) bool {
	on, _ := strconv.ParseBool(c.value(flag))
	return on
}

// gates yields the names and values in a --feature-gates.
func (a argument) gates(yield func(name, value string) bool) {
	for pair := range strings.SplitSeq(a.value, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if a.name != "feature-gates" || !yield(strings.TrimSpace(name), strings.TrimSpace(value)) {
			return
		}
	}
}

func (c *controller) gate(name string, otherwise bool) bool {
	for _, a := range c.args {
		for given, value := range a.gates {
			if on, err := strconv.ParseBool(value); given == name && err == nil {
				otherwise = on
			}
		}
	}
	return otherwise
}

// consequences says what follows from a flag or gate that Winch accepts and ignores, where anything does.
var consequences = map[string]string{
	"watch-configs-label-selector":   "every referenced Secret and ConfigMap is watched, unless the feature gate DisableConfigWatchers is on",
	"http-timeout":                   "a download ends with the object's timeout",
	"OOMWatch":                       "a render that takes more than --render-max-memory is killed instead",
	"CancelHealthCheckOnNewRevision": "a new render always ends the wait on an old one",
	"DetectDrift":                    "set spec.driftDetection.mode on each HelmRelease",
	"CorrectDrift":                   "set spec.driftDetection.mode on each HelmRelease",
}

func checkArguments(c *controller) {
	flags, inert, validate := flagsOf(c.name)
	ignored := func(a argument, what, name string) {
		c.add(Differs, a.field, "%s%s is accepted by Winch's %s, and has no effect: %s", what, name, c.name, cmp.Or(consequences[name], "it can be removed"))
	}
	for _, a := range c.args {
		// The value is not quoted, since an address may hold a password.
		switch open := isOpen(a.value) || strings.Contains(a.value, "$("); {
		case flags.Lookup(a.name) == nil:
			c.add(Unsupported, a.field, "Winch's %s has no flag --%s, and would not start: remove it", c.name, a.name)
		case a.name == "sops-vault-configmap":
			c.add(Unsupported, a.field, "--%s has no effect, so nothing would sign in to Vault: put sops.vault-token in each decryption Secret", a.name)
		case slices.Contains(inert, a.name):
			ignored(a, "--", a.name)
		case open:
		case flags.Set(a.name, a.value) != nil:
			c.add(Invalid, a.field, "Winch's %s does not take this value for --%s, and would not start", c.name, a.name)
		default:
			for name, value := range a.gates {
				if _, err := strconv.ParseBool(value); err != nil {
					c.add(Invalid, a.field, "the feature gate %s must be true or false", name)
				} else if !slices.Contains(strings.Fields(commandLines[c.name].gates), name) {
					ignored(a, "the feature gate ", name)
				}
			}
		}
	}
	if err := validate(); err != nil {
		at := slices.IndexFunc(c.args, func(a argument) bool { return strings.Contains(err.Error(), "--"+a.name+" ") })
		c.add(Invalid, c.args[max(at, 0)].field, "Winch's %s would not start: %v", c.name, err)
	}
}
