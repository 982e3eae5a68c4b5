package precheck

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/crdcheck"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/support"
)

const subscriptionPrefix = "notifications.argoproj.io/subscribe."

// decodeLoosely leaves out a value of the wrong type, such as a template's parameter, and reports whether the rest was read.
func decodeLoosely(fields, into any) bool {
	encoded, err := json.Marshal(fields)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	_, mismatch := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mismatch
}

func (a *argoInspection) checkObject(o *object) {
	checkArgoSchema(o)
	for key := range mapAt(o.Object, "metadata", "annotations") {
		if strings.HasPrefix(key, subscriptionPrefix) {
			o.add(Differs, "metadata.annotations."+key, "nothing is sent for it: name the object in an Alert")
		}
	}
	switch o.GetKind() {
	case argov1.ApplicationKind:
		checkApplicationSpec(o, "spec", mapAt(o.Object, "spec"))
		a.checkPlace(o)
	case argov1.ApplicationSetKind:
		a.checkSet(o)
	case argov1.AppProjectKind:
		a.checkProject(o)
	}
}

// checkArgoSchema looks at a stored object's status too, since that must outlast the swap of the CRDs.
func checkArgoSchema(o *object) {
	faults, served := crdcheck.Stored(o.Object)
	if o.file != nil || !served {
		// A file may be a patch, so what it lacks is no fault.
		faults = slices.DeleteFunc(crdcheck.Check(o.known(o.Object)), func(f crdcheck.Finding) bool {
			return f.Reason != crdcheck.UnknownField && f.Reason != crdcheck.UnservedVersion && (f.Reason != crdcheck.Invalid || isOpen(o.document.Text(f.Path)))
		})
	}
	for _, fault := range faults {
		if fault.Reason == crdcheck.UnknownField {
			o.add(Unsupported, fault.Path, "Winch's %s has no such field: mend or remove it", o.GetKind())
		} else {
			o.add(Invalid, fault.Path, "%s", fault.Message)
		}
	}
}

// checkApplicationSpec takes that of an Application, or of a template.
func checkApplicationSpec(o *object, field string, fields map[string]any) {
	var spec argov1.ApplicationSpec
	if !decodeLoosely(fields, &spec) {
		return
	}
	if spec.SourceHydrator != nil {
		o.add(Unsupported, field+".sourceHydrator", "commit the rendered manifests from CI, and name them in source")
	}
	if len(spec.Sources) == 0 && spec.Source != nil {
		checkSource(o, field+".source", spec.Source)
	}
	for i := range spec.Sources {
		checkSource(o, indexed(field+".sources", i), &spec.Sources[i])
	}
	if spec.SyncPolicy != nil {
		checkSyncOptions(o, field+".syncPolicy.syncOptions", spec.SyncPolicy.SyncOptions)
	}
	for i, rule := range spec.IgnoreDifferences {
		if _, err := plan.ParseDifferenceRule(indexed(field+".ignoreDifferences", i), rule); err != nil && !strings.Contains(fmt.Sprint(rule), "{{") {
			o.add(Unsupported, field+".ignoreDifferences", "%v", err)
		}
	}
}

func checkSource(o *object, field string, source *argov1.Source) {
	for _, setting := range support.SourceFields(*source) {
		name, _, _ := strings.Cut(setting, " ")
		o.add(Unsupported, join(field, strings.TrimSuffix(name, ",")), "the source would not be rendered")
	}
	for i, name := range cmp.Or(source.Helm, &argov1.Helm{}).ValueFiles {
		if strings.Contains(name, "://") {
			o.add(Unsupported, indexed(join(field, "helm.valueFiles"), i), "a URL is not fetched: put the file in a repository, and name it by a source's ref")
		}
	}
}

// checkPlace asks of an Application in a cluster what the controller asks before it renders.
func (a *argoInspection) checkPlace(o *object) {
	var app argov1.Application
	if a.project == nil || !decodeLoosely(o.Object, &app) || !a.handles(app.Namespace) {
		return
	}
	cluster, err := destination.Find(a.secrets["cluster"], app.Spec.Destination, app.Spec.ProjectName())
	var p project.Project
	if err == nil {
		p, err = a.project(app.Spec.ProjectName())
	}
	if err != nil {
		o.refuse(Invalid, err)
		return
	}
	p = p.WithRepositories(a.secrets["repository"])
	_, windowsErr := p.Windows(&app, cluster)
	user, userErr := p.User(&app, cluster)
	refusal := cmp.Or(p.Admit(&app, cluster), windowsErr, userErr)
	for _, source := range app.Spec.AllSources() {
		refusal = cmp.Or(refusal, p.PermitRepository(source.RepoURL))
		if len(p.Spec.SignatureKeys) > 0 && (source.Chart != "" || strings.HasPrefix(source.RepoURL, "oci://")) {
			refusal = cmp.Or(refusal, fmt.Errorf("AppProject '%s' has signatureKeys, which only a Git repository can meet", p.Name))
		}
	}
	if refusal != nil {
		o.add(Unsupported, "spec", "it would be refused: %v", refusal)
	} else if a.impersonates && user == "" {
		o.add(Unsupported, "spec.project", "it would be synced with the controller's own rights: give its project destinationServiceAccounts")
	}
}

func (a *argoInspection) checkProject(o *object) {
	p := project.Project{AppProject: new(argov1.AppProject)}
	if !decodeLoosely(o.Object, p.AppProject) {
		return
	}
	spec := p.Spec
	if err := p.Validate(); err != nil {
		o.add(Invalid, "spec", "%v", err)
	}
	if p.HasSourceIntegrity() {
		o.add(Unsupported, "spec.sourceIntegrity", "its Applications would not be synced: use signatureKeys")
	}
	if len(spec.Roles) > 0 {
		if slices.ContainsFunc(spec.Roles, func(role argov1.ProjectRole) bool { return len(role.JWTTokens) > 0 }) {
			o.add(Unsupported, "spec.roles", "their tokens would not work: name a ServiceAccount among the role's groups, and use its token")
		} else {
			o.add(Differs, "spec.roles", "they would count only in Winch's dashboard, for the groups as its sign-in names them")
		}
	}
	if len(p.Warnings()) > 0 {
		o.add(Differs, "spec.orphanedResources", "nothing would look for orphaned objects")
	}
	if len(spec.DestinationServiceAccounts) > 0 && !a.impersonates {
		o.add(Differs, "spec.destinationServiceAccounts", "Winch always impersonates these, and argocd-cm does not ask Argo CD to")
	}
}

func (a *argoInspection) checkSet(o *object) {
	checkApplicationSpec(o, "spec.template.spec", mapAt(o.Object, "spec", "template", "spec"))
	checkGenerators(o, "spec", mapAt(o.Object, "spec"))
	if o.text("spec", "strategy", "type") == "RollingSync" && a.project != nil && !a.parameters[progressiveSyncs].isOn() {
		o.add(Differs, "spec.strategy", "Winch would follow these steps, which Argo CD has turned off")
	}
	if policy := o.text("spec", "syncPolicy", "applicationsSync"); policy != "" && policy != argov1.ApplicationsSync && a.parameters[setPolicy].value != "" &&
		!a.parameters[policyOverride].isOn() {
		o.add(Differs, "spec.syncPolicy.applicationsSync", "Winch would follow this, where Argo CD follows its own %s", setPolicy)
	}
}

// checkGenerators takes a set's spec, or a matrix or a merge.
func checkGenerators(o *object, parent string, fields map[string]any) {
	for i, item := range listAt(fields, "generators") {
		field := indexed(parent+".generators", i)
		var generator argov1.Generator
		if decodeLoosely(item, &generator) {
			if kind := support.GeneratorField(&generator); kind != "" {
				o.add(Unsupported, join(field, kind), "the set would create, update and delete nothing")
			}
		}
		for _, kind := range slices.Sorted(maps.Keys(asMap(item))) {
			settings := mapAt(asMap(item), kind)
			checkApplicationSpec(o, join(field, kind)+".template.spec", mapAt(settings, "template", "spec"))
			checkGenerators(o, join(field, kind), settings)
		}
	}
}
