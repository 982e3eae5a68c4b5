package precheck

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/plan"
)

const argoCD = "Argo CD"

var argoKinds = []string{argov1.ApplicationKind, argov1.ApplicationSetKind, argov1.AppProjectKind}

func isArgoKind(kind schema.GroupVersionKind) bool {
	return kind.Group == argov1.GroupVersion.Group && slices.Contains(argoKinds, kind.Kind)
}

// argoInspection is one check of Argo CD's objects and settings.
type argoInspection struct {
	*inspection
	// namespace is the control namespace, and project reads one. Neither is set in a repository.
	namespace string
	project   func(name string) (project.Project, error)
	// secrets holds those that have a type, by that.
	secrets    map[string][]corev1.Secret
	parameters map[string]parameter
	// impersonates is true if Argo CD syncs as a project's ServiceAccount.
	impersonates bool
}

func newArgoInspection() *argoInspection {
	return &argoInspection{inspection: newInspection(argoCD), secrets: map[string][]corev1.Secret{}, parameters: map[string]parameter{}}
}

// ArgoCDCluster checks Argo CD's objects in every namespace, and its settings. It only reads.
// With no namespace given, it finds that of Argo CD's application controller.
func ArgoCDCluster(ctx context.Context, config *rest.Config, namespace string) (*Report, error) {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	a := newArgoInspection()
	s := &survey{inspection: a.inspection, config: config, api: api}
	for _, name := range argov1.CRDNames() {
		plural, _, _ := strings.Cut(name, ".")
		if _, err := api.Resource(crdResource).Get(ctx, name, metav1.GetOptions{}); err == nil {
			s.list(ctx, argov1.GroupVersion.WithResource(plural), "", everything)
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading the cluster's CRDs: %w", err)
		} else if plural == "applications" {
			return nil, fmt.Errorf("the cluster at %s has no CRD %s: choose another with --context, or a repository with --path", config.Host, name)
		}
	}
	for _, resource := range []string{"deployments", "statefulsets"} {
		s.list(ctx, appsv1.SchemeGroupVersion.WithResource(resource), "", func(o *object) bool { return argoProgramOf(o) != nil })
	}
	if a.namespace = namespace; namespace == "" {
		if a.namespace, err = a.locate(s.objects); err != nil {
			return nil, err
		}
	}
	s.objects = slices.DeleteFunc(s.objects, func(o *object) bool { return !isArgoKind(o.GroupVersionKind()) && o.GetNamespace() != a.namespace })
	s.listIn(ctx, corev1.SchemeGroupVersion.WithResource("configmaps"), a.namespace, metav1.ListOptions{}, everything)
	s.listIn(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), a.namespace, metav1.ListOptions{LabelSelector: argov1.SecretTypeLabel}, everything)
	if a.project, err = projectsOf(ctx, config, a.namespace); err != nil {
		return nil, err
	}
	a.judge(s.objects)
	return a.finish(), nil
}

func everything(*object) bool { return true }

func (a *argoInspection) locate(objects []*object) (string, error) {
	var namespaces []string
	for _, o := range objects {
		if p := argoProgramOf(o); p != nil && p.name == install.ArgoApplications {
			namespaces = append(namespaces, o.GetNamespace())
		}
	}
	slices.Sort(namespaces)
	switch namespaces = slices.Compact(namespaces); {
	case len(namespaces) == 0 && len(a.Findings) > 0:
		return "", errors.New(a.Findings[len(a.Findings)-1].Message)
	case len(namespaces) == 0:
		return "", errors.New("found no application controller of Argo CD in the cluster")
	case len(namespaces) > 1:
		a.Findings = append(a.Findings, Finding{Level: Unsupported, Message: "Argo CD runs in the namespaces " + strings.Join(namespaces, " and ") +
			", which share the CRDs, and a cluster has one Winch; only the first one's settings were checked"})
	}
	return namespaces[0], nil
}

// projectsOf reads each project once.
func projectsOf(ctx context.Context, config *rest.Config, namespace string) (func(string) (project.Project, error), error) {
	kinds := runtime.NewScheme()
	if err := argov1.AddToScheme(kinds); err != nil {
		return nil, err
	}
	kube, err := client.New(config, client.Options{Scheme: kinds})
	read := map[string]project.Project{}
	return func(name string) (_ project.Project, err error) {
		if read[name].AppProject == nil {
			read[name], err = project.Load(ctx, kube, namespace, name)
		}
		return read[name], err
	}, err
}

// ArgoCDRepository checks the manifests in a folder, or in one file.
func ArgoCDRepository(ctx context.Context, given string) (*Report, error) {
	a := newArgoInspection()
	files, _, err := a.readFiles(ctx, given)
	if err != nil {
		return nil, err
	}
	var objects []*object
	for _, f := range files {
		a.checkFile(f)
		if !f.isTemplate {
			objects = append(objects, slices.DeleteFunc(slices.Clone(f.objects), func(o *object) bool { return o.Object == nil })...)
		}
	}
	a.judge(objects)
	return a.finish(), nil
}

var (
	argoKindLine = regexp.MustCompile(`(?m)^\s*kind: *["']?(` + strings.Join(argoKinds, "|") + `)\b`)
	overrideFile = regexp.MustCompile(`^\.argocd-source(-.+)?\.yaml$`)
)

func (a *argoInspection) checkFile(f *file) {
	add := func(line int, message string) {
		a.Findings = append(a.Findings, Finding{Level: Unjudged, File: f.shown, Line: line, Message: message})
	}
	if f.isTemplate {
		if at := argoKindLine.FindStringSubmatchIndex(f.text); at != nil && strings.Contains(f.text, argov1.GroupVersion.Group+"/") {
			add(1+strings.Count(f.text[:at[2]], "\n"), "a chart's template is not rendered: check the cluster, or the output of `helm template`")
		}
		return
	}
	overrides := overrideFile.MatchString(path.Base(f.name))
	for _, fault := range f.faults {
		if f.text == "" || overrides || strings.Contains(f.text, "argoproj.io/") || strings.Contains(f.text, "name: argocd-") {
			add(fault.Line, fault.Message)
		}
	}
	for _, o := range f.objects {
		var source argov1.Source
		if overrides && decodeLoosely(o.Object, &source) {
			checkSource(o, "", &source)
		}
		if options := o.text("metadata", "annotations", meta.SyncOptionsAnnotation); !isOpen(options) {
			checkSyncOptions(o, "metadata.annotations."+meta.SyncOptionsAnnotation, strings.Split(options, ","))
		}
	}
}

// judge reads the settings and Secrets first, since what they say decides about the other objects.
func (a *argoInspection) judge(objects []*object) {
	var programs []*argoProgram
	for _, o := range objects {
		key := kindAndName{o.GetKind(), o.GetName()}
		a.byName[key] = append(a.byName[key], o)
		if p := argoProgramOf(o); p != nil {
			programs = append(programs, p)
		} else if o.GetAPIVersion() == "v1" && o.GetKind() == "Secret" {
			a.checkSecret(o)
		}
	}
	a.checkConfigMaps()
	for _, p := range programs {
		a.checkProgram(p)
	}
	a.carryParameters()
	for _, o := range objects {
		if isArgoKind(o.GroupVersionKind()) {
			a.Objects++
			a.checkObject(o)
		}
	}
}

// checkSyncOptions takes each alone, to name them all, and then together, for those that contradict.
func checkSyncOptions(o *object, field string, options []string) {
	var readable []string
	for _, option := range options {
		if strings.Contains(option, "{{") {
			continue
		} else if _, err := plan.ParseSyncOptions([]string{option}); err != nil {
			o.add(Unsupported, field, "%v", err)
		} else {
			readable = append(readable, option)
		}
	}
	if _, err := plan.ParseSyncOptions(readable); err != nil {
		o.add(Invalid, field, "%v", err)
	}
}
