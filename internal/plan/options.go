package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

// SyncOption is the key of one of Argo CD's sync options.
type SyncOption string

// The sync options.
const (
	Prune                       SyncOption = "Prune"
	Delete                      SyncOption = "Delete"
	Validate                    SyncOption = "Validate"
	SkipDryRunOnMissingResource SyncOption = "SkipDryRunOnMissingResource"
	PruneLast                   SyncOption = "PruneLast"
	ServerSideApply             SyncOption = "ServerSideApply"
	Replace                     SyncOption = "Replace"
	Force                       SyncOption = "Force"
	CreateNamespace             SyncOption = "CreateNamespace"
	ApplyOutOfSyncOnly          SyncOption = "ApplyOutOfSyncOnly"
	RespectIgnoreDifferences    SyncOption = "RespectIgnoreDifferences"
	FailOnSharedResource        SyncOption = "FailOnSharedResource"
	PrunePropagationPolicy      SyncOption = "PrunePropagationPolicy"
	ClientSideApplyMigration    SyncOption = "ClientSideApplyMigration"
)

var (
	onOrOff      = []string{"true", "false"}
	optionValues = map[SyncOption][]string{
		Prune: {"true", "false", "confirm"}, Delete: {"true", "false", "confirm"},
		PrunePropagationPolicy: {"foreground", "background", "orphan"},

		Validate: onOrOff, SkipDryRunOnMissingResource: onOrOff, PruneLast: onOrOff, ServerSideApply: onOrOff,
		Replace: onOrOff, Force: onOrOff, CreateNamespace: onOrOff, ApplyOutOfSyncOnly: onOrOff,
		RespectIgnoreDifferences: onOrOff, FailOnSharedResource: onOrOff, ClientSideApplyMigration: onOrOff,
	}
)

// SyncOptions are the options that were given, with their values.
type SyncOptions map[SyncOption]string

// On reports whether an option was given as true.
func (o SyncOptions) On(option SyncOption) bool { return o[option] == "true" }

// ParseSyncOptions reads Key=value items. After an error it still returns those that it could read.
func ParseSyncOptions(items []string) (options SyncOptions, err error) {
	options = SyncOptions{}
	for _, item := range items {
		key, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		option := SyncOption(key)
		values, known := optionValues[option]
		switch earlier := options[option]; {
		case key == "" && value == "":
		case !known:
			err = fmt.Errorf("%q is not a sync option; those are %v", item, slices.Sorted(maps.Keys(optionValues)))
		case !slices.Contains(values, value):
			err = fmt.Errorf("%q is not a sync option; %s takes %s", item, option, strings.Join(values, ", "))
		case earlier != "" && earlier != value:
			err = fmt.Errorf("the sync option %s is given as both %s and %s", option, earlier, value)
		default:
			options[option] = value
		}
	}
	return options, err
}

func optionsOf(object *unstructured.Unstructured) (SyncOptions, error) {
	text := annotation(object, meta.SyncOptionsAnnotation)
	if text == "" {
		return nil, nil
	}
	return ParseSyncOptions(commaList(text))
}

// Option returns the value of a sync option for an Application's object, or "" if neither gives it.
func (p *Policy) Option(object *unstructured.Unstructured, option SyncOption) string {
	if p.Application == nil {
		return ""
	}
	// Desired reports a mistake in a manifest, and one made by hand on a live object must stop nothing.
	if own, _ := optionsOf(object); own[option] != "" {
		return own[option]
	}
	return p.Application.Options[option]
}

// PrunesLast reports whether a stale object is to stay until all that its Application holds is healthy.
func (p *Policy) PrunesLast(live *unstructured.Unstructured) bool {
	return p.Option(live, PruneLast) == "true"
}

// IgnoresExtraneous reports whether a live object that left the sources leaves its Application Synced.
func IgnoresExtraneous(live *unstructured.Unstructured) bool {
	return slices.Contains(commaList(annotation(live, argov1.CompareOptionsAnnotation)), "IgnoreExtraneous")
}

func annotation(object *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", key)
	return value
}
