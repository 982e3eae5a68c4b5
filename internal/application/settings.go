package application

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/refwatch"
)

// The control namespace's ConfigMaps that say how objects are treated.
const (
	ArgoConfigMap   = "argocd-cm"
	HealthConfigMap = "winch-health"
)

const (
	healthKey = "healthCheckExprs"

	methodKey         = "application.resourceTrackingMethod"
	labelKey          = "application.instanceLabelKey"
	installationKey   = "installationID"
	compareKey        = "resource.compareoptions"
	customizationsKey = "resource.customizations"
	ignorePrefix      = customizationsKey + ".ignoreDifferences."
)

// Settings are what all Applications have in common. They are safe for concurrent use.
type Settings struct {
	tracking    plan.Tracking
	ignore      plan.DifferenceRules
	judge       *health.Judge
	fingerprint string
}

// lastSettings saves compiling the same expressions for every pass of every Application.
var lastSettings atomic.Pointer[Settings]

// ReadSettings reads the two ConfigMaps, either of which may be absent. Its error is a lifecycle.Failure.
func ReadSettings(ctx context.Context, controlNamespace string, refs *refwatch.Reader) (*Settings, error) {
	data := map[string]map[string]string{ArgoConfigMap: {}, HealthConfigMap: {}}
	for name, texts := range data {
		found, err := refs.Common(ctx, controlNamespace, name)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, lifecycle.Fail(meta.FailedReason, err)
		}
		for key, value := range found {
			texts[key] = string(value)
		}
	}
	settings, err := ParseSettings(data[ArgoConfigMap], data[HealthConfigMap])
	if err != nil {
		return nil, lifecycle.Fail(argov1.InvalidSpecReason, err)
	}
	return settings, nil
}

// ParseSettings takes the data of ArgoConfigMap and HealthConfigMap. Either may be nil.
func ParseSettings(argo, healthRules map[string]string) (*Settings, error) {
	argo = maps.Collect(maps.All(argo))
	maps.DeleteFunc(argo, func(key, _ string) bool {
		return !strings.HasPrefix(key, ignorePrefix) && !slices.Contains([]string{methodKey, labelKey, installationKey, compareKey, customizationsKey}, key)
	})
	s := &Settings{fingerprint: fingerprintOf(argo, healthRules)}
	if last := lastSettings.Load(); last != nil && last.fingerprint == s.fingerprint {
		return last, nil
	}
	if err := cmp.Or(s.readTracking(argo), s.readIgnored(argo)); err != nil {
		return nil, err
	}
	var rules []meta.HealthCheckExpr
	for _, key := range slices.Sorted(maps.Keys(healthRules)) {
		if key != healthKey {
			return nil, fmt.Errorf("%s: the only key that is read is %s", keyOf(HealthConfigMap, key), healthKey)
		} else if err := yaml.UnmarshalStrict([]byte(healthRules[key]), &rules); err != nil {
			return nil, fmt.Errorf("%s: %w", keyOf(HealthConfigMap, key), err)
		}
	}
	var err error
	if s.judge, err = health.ForApplications(keyOf(HealthConfigMap, healthKey), rules); err != nil {
		return nil, err
	}
	lastSettings.Store(s)
	return s, nil
}

func keyOf(configMap, key string) string { return "ConfigMap " + configMap + ": " + key }

func (s *Settings) readTracking(argo map[string]string) error {
	s.tracking = plan.Tracking{
		Method:       plan.TrackingMethod(strings.TrimSpace(argo[methodKey])),
		LabelKey:     cmp.Or(strings.TrimSpace(argo[labelKey]), argov1.TrackingLabel),
		Installation: argo[installationKey],
	}
	if !slices.Contains([]plan.TrackingMethod{"", plan.ByAnnotation, plan.ByLabel, plan.ByAnnotationAndLabel}, s.tracking.Method) {
		return fmt.Errorf("%s must be annotation, label or annotation+label, not %q", keyOf(ArgoConfigMap, methodKey), s.tracking.Method)
	} else if len(validation.IsQualifiedName(s.tracking.LabelKey)) > 0 {
		return fmt.Errorf("%s: %q is not the key of a label", keyOf(ArgoConfigMap, labelKey), s.tracking.LabelKey)
	}
	return nil
}

func (s *Settings) readIgnored(argo map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(argo)) {
		if target, ignores := strings.CutPrefix(key, ignorePrefix); ignores {
			if target == "all" {
				target = "*_*"
			}
			if err := s.addIgnored(key, strings.ReplaceAll(target, "_", "/"), argo[key]); err != nil {
				return err
			}
		}
	}
	// Before 2.1, all kinds were in one key.
	var older map[string]struct{ IgnoreDifferences string }
	if err := yaml.Unmarshal([]byte(argo[customizationsKey]), &older); err != nil {
		return fmt.Errorf("%s: %w", keyOf(ArgoConfigMap, customizationsKey), err)
	}
	for _, target := range slices.Sorted(maps.Keys(older)) {
		if err := s.addIgnored(customizationsKey+": "+target+".ignoreDifferences", target, older[target].IgnoreDifferences); err != nil {
			return err
		}
	}
	var compare struct{ IgnoreAggregatedRoles bool }
	if err := yaml.Unmarshal([]byte(argo[compareKey]), &compare); err != nil {
		return fmt.Errorf("%s: %w", keyOf(ArgoConfigMap, compareKey), err)
	} else if compare.IgnoreAggregatedRoles {
		return s.addIgnored(compareKey, "rbac.authorization.k8s.io/ClusterRole", `jqPathExpressions: ["select(.aggregationRule) | .rules"]`)
	}
	return nil
}

// addIgnored takes the fields to ignore in a target, which is GROUP/KIND or KIND.
func (s *Settings) addIgnored(key, target, text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	var fields struct {
		JSONPointers          []string `json:"jsonPointers"`
		JQPathExpressions     []string `json:"jqPathExpressions"`
		ManagedFieldsManagers []string `json:"managedFieldsManagers"`
	}
	if err := yaml.UnmarshalStrict([]byte(text), &fields); err != nil {
		return fmt.Errorf("%s: %w", keyOf(ArgoConfigMap, key), err)
	}
	group, kind, grouped := strings.Cut(target, "/")
	if !grouped {
		group, kind = "", target
	}
	rule, err := plan.ParseDifferenceRule(keyOf(ArgoConfigMap, key), argov1.IgnoreDifference{
		Group: group, Kind: kind,
		JSONPointers: fields.JSONPointers, JQPathExpressions: fields.JQPathExpressions, ManagedFieldsManagers: fields.ManagedFieldsManagers,
	})
	s.ignore = append(s.ignore, rule)
	return err
}
