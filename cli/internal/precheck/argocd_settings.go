package precheck

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/application"
)

const (
	useRBAC       = "Kubernetes RBAC decides, so bind winch-application-view, winch-application-edit, winch-approver or a role of your own"
	noSignIn      = "Argo CD's sign-in stops with its server; people use their kubeconfigs, or the sign-in of Winch's dashboard"
	impersonation = "application.sync.impersonation.enabled"
)

// settingRule judges the keys of argocd-cm that match one of its patterns.
type settingRule struct {
	patterns string
	// when is nil if every value counts. A key whose value does not count is not reported.
	when    func(value string) bool
	level   Level
	message string
}

func never(string) bool        { return false }
func isFalse(text string) bool { return text == "false" }

func mentions(words ...string) func(string) bool {
	return func(text string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
}

// settingRules are tried in order.
var settingRules = []settingRule{
	{patterns: `application.resourceTrackingMethod application.instanceLabelKey installationID resource.compareoptions
		resource.customizations.ignoreDifferences.* application.sync.impersonation.* ` + pollInterval, when: never},
	{"resource.customizations.health.argoproj.io_Rollout", nil, Differs, "Winch's own rule for Rollouts takes its place"},
	{"resource.customizations.health.*", nil, Unsupported, "Lua is not run: write the check in CEL, in the ConfigMap " + application.HealthConfigMap},
	{"resource.customizations", mentions("health.lua"), Unsupported, "Lua is not run: write each health.lua in CEL, in the ConfigMap " + application.HealthConfigMap},
	{"resource.exclusions resource.inclusions resource.selectors", nil, Differs,
		"Winch watches only the kinds that it applies, and applies all that is rendered: forbid a kind in the projects"},
	{"resource.sensitive.mask.annotations", nil, Differs, "a diff shows a Secret's annotations"},
	{"kustomize.buildOptions kustomize.buildOptions.*", mentions("--enable-helm", "--enable-alpha-plugins", "--enable-exec"), Unsupported,
		"a kustomization with helmCharts or a plugin would not be rendered"},
	{"configManagementPlugins", nil, Unsupported, "plugins are not run"},
	{"globalProjects", nil, Unsupported, "its limits would no longer hold: copy them into each project"},
	{"repositories repository.credentials helm.repositories", nil, Unsupported, "move each to a Secret of type repository or repo-creds"},
	{"cluster.inClusterEnabled", isFalse, Unsupported, "the local cluster would be a destination: veto it in the projects"},
	{"helm.enable kustomize.enable jsonnet.enable", isFalse, Unsupported, "this tool cannot be turned off"},
	{"dex.* oidc.* accounts.*", nil, Unsupported, noSignIn},
	{`url additionalUrls admin.* users.* passwordPattern ui.* help.* ga.* statusbadge.* exec.* extension.* server.* webhook.* *.links
		application.allowedNodeLabels application.sync.requireOverridePrivilegeForRevisionSync resource.customLabels resource.customizations.actions.*`,
		nil, Ignored, "it is for Argo CD's server"},
	{`resource.customizations.ignoreResourceUpdates.* resource.ignoreResourceUpdatesEnabled resource.customizations.knownTypeFields.*
		resource.customizations.useOpenLibs.* resource.respectRBAC resource.manifest.* resource.*EventLabelKeys timeout.* kustomize.path.* kustomize.version.*
		helm.valuesFileSchemes commit.* sourceHydrator.*`, nil, Ignored, "it tunes a part that Winch does not have"},
	{"*", nil, Unjudged, "the check does not know this key, and Winch does not read it"},
}

func ruleFor(key string) settingRule {
	return settingRules[slices.IndexFunc(settingRules, func(rule settingRule) bool {
		return slices.ContainsFunc(strings.Fields(rule.patterns), func(pattern string) bool {
			matches, _ := path.Match(pattern, strings.ReplaceAll(key, "/", "_"))
			return matches
		})
	})]
}

// checkConfigMaps names keys, and never a value: some hold a client secret.
func (a *argoInspection) checkConfigMaps() {
	for name, check := range map[string]func(*object, map[string]string){
		application.ArgoConfigMap: a.checkSettings, application.HealthConfigMap: checkHealthRules, parametersConfigMap: a.readParameters,
		"argocd-rbac-cm": checkPolicies, "argocd-notifications-cm": checkNotifications,
	} {
		for _, o := range a.byName[kindAndName{"ConfigMap", name}] {
			data := map[string]string{}
			for key, value := range mapAt(o.Object, "data") {
				if text := strings.TrimSpace(scalarText(value)); text != "" {
					data[key] = scalarText(value)
				}
			}
			check(o, data)
		}
	}
}

func (a *argoInspection) checkSettings(o *object, data map[string]string) {
	for key, value := range data {
		if rule := ruleFor(key); rule.when == nil || rule.when(strings.TrimSpace(value)) {
			o.add(rule.level, "data."+key, "%s", rule.message)
		}
	}
	if _, err := application.ParseSettings(data, nil); err != nil {
		o.add(Unsupported, "data", "every Application would stop: %v", err)
	}
	a.impersonates = a.impersonates || strings.TrimSpace(data[impersonation]) == "true"
	if value, given := data[pollInterval]; given {
		a.parameters[pollInterval] = parameter{o, "data." + pollInterval, strings.TrimSpace(value)}
	}
}

func checkHealthRules(o *object, data map[string]string) {
	if _, err := application.ParseSettings(nil, data); err != nil {
		o.add(Invalid, "data", "every Application would stop: %v", err)
	}
}

// checkPolicies names the subjects that would lose their rights.
func checkPolicies(o *object, data map[string]string) {
	for key, value := range data {
		switch {
		case key == "policy.default":
			o.add(Unsupported, "data."+key, "signing in would grant nothing: %s", useRBAC)
		case strings.HasPrefix(key, "policy.") && strings.HasSuffix(key, ".csv"):
			subjects := map[string]bool{}
			for line := range strings.Lines(value) {
				if cells := strings.Split(strings.TrimSpace(line), ","); len(cells) > 2 && !strings.HasPrefix(cells[0], "#") {
					subjects[strings.TrimSpace(cells[1])] = true
				}
			}
			if len(subjects) > 0 {
				o.add(Unsupported, "data."+key, "the rules for %s would not hold: %s", strings.Join(slices.Sorted(maps.Keys(subjects)), ", "), useRBAC)
			}
		default:
			o.add(Ignored, "data."+key, "it is for Argo CD's server")
		}
	}
}

func checkNotifications(o *object, data map[string]string) {
	for key := range data {
		if strings.HasPrefix(key, "service.") {
			o.add(Unsupported, "data."+key, "nothing would be sent: write a Provider and an Alert")
		}
	}
}
