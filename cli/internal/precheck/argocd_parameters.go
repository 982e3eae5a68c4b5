package precheck

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/install"
)

const parametersConfigMap = "argocd-cmd-params-cm"

// The keys of the parameters that other rules depend on. pollInterval is in argocd-cm.
const (
	applicationNamespaces = "application.namespaces"
	pollInterval          = "timeout.reconciliation"
	setPolicy             = "applicationsetcontroller.policy"
	policyOverride        = "applicationsetcontroller.enable.policy.override"
	progressiveSyncs      = "applicationsetcontroller.enable.progressive.syncs"
)

// parameter is a setting of one of Argo CD's programs, and where it was given.
type parameter struct {
	*object
	field, value string
}

func (p parameter) isOn() bool {
	on, _ := strconv.ParseBool(p.value)
	return on
}

// parameterRule is a parameter that changes what is synced or allowed. The others tune Argo CD's own parts.
type parameterRule struct {
	key, program, flag, variable string
	// judge returns the flag of application-controller that does the same, if any.
	judge func(p parameter) string
}

func reports(level Level, when func(parameter) bool, message string) func(parameter) string {
	return func(p parameter) string {
		if when(p) {
			p.add(level, p.field, "%s", message)
		}
		return ""
	}
}

func isGiven(p parameter) bool { return p.value != "" }
func isOff(p parameter) bool   { return !p.isOn() }

const setVariable = "ARGOCD_APPLICATIONSET_CONTROLLER_"

var parameterRules = []parameterRule{
	{applicationNamespaces, install.ArgoApplications, "application-namespaces", "ARGOCD_APPLICATION_NAMESPACES", carryNamespaces},
	{pollInterval, install.ArgoApplications, "app-resync", "ARGOCD_RECONCILIATION_TIMEOUT", carryPollInterval},
	{"controller.sync.timeout.seconds", install.ArgoApplications, "sync-timeout", "ARGOCD_APPLICATION_CONTROLLER_SYNC_TIMEOUT", carrySyncTimeout},
	{"applicationsetcontroller.enable.new.git.file.globbing", install.ArgoSets, "enable-new-git-file-globbing", setVariable + "ENABLE_NEW_GIT_FILE_GLOBBING", carryGlobbing},
	{progressiveSyncs, install.ArgoSets, "enable-progressive-syncs", setVariable + "ENABLE_PROGRESSIVE_SYNCS", nil},
	{policyOverride, install.ArgoSets, "enable-policy-override", setVariable + "ENABLE_POLICY_OVERRIDE", nil},
	{setPolicy, install.ArgoSets, "policy", setVariable + "POLICY", reports(Unsupported, func(p parameter) bool { return p.value != argov1.ApplicationsSync },
		"sets would update and delete their Applications: put this policy in each one's spec.syncPolicy.applicationsSync")},
	{"applicationsetcontroller.dryrun", install.ArgoSets, "dry-run", setVariable + "DRY_RUN", reports(Unsupported, parameter.isOn,
		"sets would create, update and delete their Applications")},
	{"applicationsetcontroller.namespaces", install.ArgoSets, "applicationset-namespaces", setVariable + "NAMESPACES", reports(Differs, isGiven,
		"sets are handled in the same namespaces as Applications")},
	{"applicationsetcontroller.global.preserved.annotations", install.ArgoSets, "preserved-annotations", setVariable + "GLOBAL_PRESERVED_ANNOTATIONS",
		reports(Unsupported, isGiven, "put them in each set's spec.preservedFields")},
	{"applicationsetcontroller.global.preserved.labels", install.ArgoSets, "preserved-labels", setVariable + "GLOBAL_PRESERVED_LABELS",
		reports(Unsupported, isGiven, "put them in each set's spec.preservedFields")},
	{"applicationsetcontroller.allowed.scm.providers", install.ArgoSets, "allowed-scm-providers", setVariable + "ALLOWED_SCM_PROVIDERS",
		reports(Unsupported, isGiven, "a pull request generator could name any host")},
	{"applicationsetcontroller.enable.scm.providers", install.ArgoSets, "enable-scm-providers", setVariable + "ENABLE_SCM_PROVIDERS",
		reports(Unsupported, isOff, "pull request generators cannot be turned off")},
	{"applicationsetcontroller.enable.tokenref.strict.mode", install.ArgoSets, "token-ref-strict-mode", setVariable + "TOKENREF_STRICT_MODE",
		reports(Unsupported, parameter.isOn, "a tokenRef needs no label on its Secret")},
	{"applicationsetcontroller.scm.root.ca.path", install.ArgoSets, "scm-root-ca-path", setVariable + "SCM_ROOT_CA_PATH",
		reports(Unsupported, isGiven, "give a GitLab generator a caRef; for GitHub and Gitea, mount the certificate in a folder of application-controller's SSL_CERT_DIR")},
	{"reposerver.enable.git.submodule", install.ArgoRepositories, "", "ARGOCD_GIT_MODULES_ENABLED", reports(Differs, isOff, "submodules are always fetched")},
	{"reposerver.allow.oob.symlinks", install.ArgoRepositories, "allow-oob-symlinks", "ARGOCD_REPO_SERVER_ALLOW_OUT_OF_BOUNDS_SYMLINKS",
		reports(Unsupported, parameter.isOn, "a link that leaves its repository fails the revision")},
	{"reposerver.include.hidden.directories", install.ArgoRepositories, "include-hidden-directories", "ARGOCD_REPO_SERVER_INCLUDE_HIDDEN_DIRECTORIES",
		reports(Unsupported, parameter.isOn, "a Git generator passes over hidden folders, so their Applications would be deleted")},
}

func listOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' || r == '\t' })
}

func carryNamespaces(p parameter) string {
	patterns := listOf(p.value)
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || strings.ContainsAny(pattern, `/{"$`) {
			p.add(Unsupported, p.field, "%q is not a glob of *, ? and [a-z]", pattern)
			return ""
		}
	}
	if len(patterns) == 0 {
		return ""
	}
	return install.NamespacesFlag + strings.Join(patterns, ",")
}

// durationOf takes a number for seconds.
func durationOf(p parameter) (time.Duration, bool) {
	text := p.value
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		p.add(Invalid, p.field, "it is not a duration")
		return 0, false
	}
	return duration, true
}

func carryPollInterval(p parameter) string {
	interval, valid := durationOf(p)
	if interval >= time.Second {
		return "--poll-interval=" + interval.String()
	} else if valid {
		p.add(Differs, p.field, "polling cannot be turned off: sources would be polled every two minutes")
	}
	return ""
}

func carrySyncTimeout(p parameter) string {
	if timeout, _ := durationOf(p); timeout > 0 {
		return "--sync-timeout=" + timeout.String()
	}
	return ""
}

func carryGlobbing(p parameter) string {
	if p.isOn() {
		return "--enable-new-git-file-globbing"
	}
	return ""
}

func scalarText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func (a *argoInspection) readParameters(o *object, data map[string]string) {
	var tuning []string
	for key, value := range data {
		if slices.ContainsFunc(parameterRules, func(rule parameterRule) bool { return rule.key == key }) {
			a.parameters[key] = parameter{o, "data." + key, strings.TrimSpace(value)}
		} else {
			tuning = append(tuning, key)
		}
	}
	if slices.Sort(tuning); len(tuning) > 0 {
		o.add(Ignored, "data", "these tune Argo CD's own parts: %s", strings.Join(tuning, ", "))
	}
}

// argoProgram is a workload of Argo CD's.
type argoProgram struct {
	*object
	name      string
	pod       corev1.PodSpec
	container int
}

// argoProgramOf returns nil for any other object.
func argoProgramOf(o *object) *argoProgram {
	p := &argoProgram{object: o}
	if kind := o.GroupVersionKind(); kind.Group != appsv1.GroupName || !decodeLoosely(mapAt(o.Object, "spec", "template", "spec"), &p.pod) {
		return nil
	}
	if p.name, p.container = install.ArgoCDProgram(&p.pod); p.name == "" {
		return nil
	}
	return p
}

// checkProgram lets a variable override the ConfigMap, and a flag both.
func (a *argoInspection) checkProgram(p *argoProgram) {
	field, container := indexed(podSpec+".containers", p.container), p.pod.Containers[p.container]
	var words []word
	for i, text := range container.Command {
		words = append(words, word{indexed(field+".command", i), text})
	}
	for i, text := range container.Args {
		words = append(words, word{indexed(field+".args", i), text})
	}
	for _, rule := range parameterRules {
		if rule.program != p.name {
			continue
		}
		for i, variable := range container.Env {
			if variable.Name == rule.variable && variable.Value != "" {
				a.parameters[rule.key] = parameter{p.object, indexed(field+".env", i), variable.Value}
			}
		}
		for _, given := range parseArguments(words) {
			if given.name == rule.flag && given.value != "" {
				a.parameters[rule.key] = parameter{p.object, given.field, given.value}
			}
		}
	}
	for i, sidecar := range p.pod.Containers {
		if strings.Contains(strings.Join(slices.Concat(sidecar.Command, sidecar.Args), " "), "argocd-cmp-server") {
			p.add(Unsupported, indexed(podSpec+".containers", i), "this plugin is not run, and a source that it finds for itself would be rendered without it")
		}
	}
	if p.name == install.ArgoServer {
		p.add(Differs, "", "its UI, API and webhook would stop: use `winch app`, and point the Git hosts at a Receiver")
	}
}

func (a *argoInspection) carryParameters() {
	for _, rule := range parameterRules {
		p, given := a.parameters[rule.key]
		if !given || rule.judge == nil {
			continue
		}
		if flag := rule.judge(p); flag != "" {
			a.Flags = append(a.Flags, flag)
			p.add(Carried, p.field, "%s", flag)
		}
	}
}

// handles reports whether Winch would reconcile the Applications of a namespace.
func (a *argoInspection) handles(namespace string) bool {
	return install.Options{ControlNamespace: a.namespace, ApplicationFlags: a.Flags}.HandlesApplicationsIn(namespace)
}
