package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// kind is all that the commands know about one kind of object.
type kind struct {
	name     string
	resource schema.GroupVersionResource

	// family, command and aliases spell the kind on the command line, as in "source git".
	family  string
	command string
	aliases []string

	// revision is the path of the revision that the object serves or has applied.
	revision []string
	// sourceRef is the path of the reference, or list of them, that --with-source follows, if there is one.
	sourceRef []string
	// applies is true for a kind whose status has a meta.Delivery.
	applies bool
	// notifies is true for the kinds of notification-controller, which change nothing in the cluster.
	notifies bool
	// describe stands in for the Ready condition of a kind that has none.
	describe func(*object) string
}

// kinds is in the order that `get all` prints: each after those that it can read.
var kinds = []*kind{
	sourceKind(sourcev1.GitRepositoryKind, "gitrepositories", "git"),
	sourceKind(sourcev1.OCIRepositoryKind, "ocirepositories", "oci"),
	sourceKind(sourcev1.BucketKind, "buckets", "bucket"),
	sourceKind(sourcev1.HelmRepositoryKind, "helmrepositories", "helm"),
	sourceKind(sourcev1.HelmChartKind, "helmcharts", "chart", "spec", "sourceRef"),
	generatorKind,
	externalKind,
	kustomizationKind,
	helmReleaseKind,
	appProjectKind,
	applicationKind,
	applicationSetKind,
	imageKind(imagev1.ImageRepositoryKind, "imagerepositories", "repository", "status", "lastScanResult", "revision"),
	imageKind(imagev1.ImagePolicyKind, "imagepolicies", "policy", "status", "latestRef", "tag"),
	imageUpdateKind,
	providerKind,
	alertKind,
	receiverKind,
}

func sourceKind(name, resource, command string, sourceRef ...string) *kind {
	return &kind{
		name: name, resource: sourcev1.GroupVersion.WithResource(resource), family: "source", command: command,
		revision: []string{"status", "artifact", "revision"}, sourceRef: sourceRef,
	}
}

var externalKind = sourceKind(sourcev1.ExternalArtifactKind, "externalartifacts", "external", "spec", "sourceRef")

var generatorKind = &kind{
	name: generatorv1.ArtifactGeneratorKind, resource: generatorv1.GroupVersion.WithResource("artifactgenerators"),
	family: "artifact", command: "generator", aliases: []string{"generators"},
	revision:  []string{"status", "observedSourcesDigest"},
	sourceRef: []string{"spec", "sources"},
}

var (
	suspendable  = without(kinds, func(k *kind) bool { return k == externalKind || k == appProjectKind })
	reconcilable = without(suspendable, func(k *kind) bool { return k.describe != nil })
)

var kustomizationKind = &kind{
	name: "Kustomization", resource: kustomizev1.GroupVersion.WithResource("kustomizations"),
	command: "kustomization", aliases: []string{"kustomizations", "ks"},
	revision:  []string{"status", "lastAppliedRevision"},
	sourceRef: []string{"spec", "sourceRef"},
	applies:   true,
}

// helmReleaseKind has its revision and its source in no one place: object.release knows them.
var helmReleaseKind = &kind{
	name: helmv2.HelmReleaseKind, resource: helmv2.GroupVersion.WithResource("helmreleases"),
	command: "helmrelease", aliases: []string{"helmreleases", "hr"},
	applies: true,
}

var appProjectKind = &kind{
	name: argov1.AppProjectKind, resource: argov1.GroupVersion.WithResource("appprojects"),
	command: "appproject", aliases: []string{"appprojects", "appproj", "appprojs"},
	describe: func(o *object) string { return o.text("spec", "description") },
}

var applicationKind = &kind{
	name: argov1.ApplicationKind, resource: argov1.GroupVersion.WithResource("applications"),
	command: "application", aliases: []string{"applications", "app", "apps"},
	revision: []string{"status", "winch", "lastAppliedRevision"},
	applies:  true,
}

var applicationSetKind = &kind{
	name: argov1.ApplicationSetKind, resource: argov1.GroupVersion.WithResource("applicationsets"),
	command: "applicationset", aliases: []string{"applicationsets", "appset", "appsets"},
}

const imageFamily = "image"

func imageKind(name, resource, command string, revision ...string) *kind {
	return &kind{name: name, resource: imagev1.GroupVersion.WithResource(resource), family: imageFamily, command: command, revision: revision}
}

var imageUpdateKind = imageKind(imagev1.ImageUpdateAutomationKind, "imageupdateautomations", "update", "status", "observedSourceRevision")

var providerKind = &kind{
	name: notificationv1beta3.ProviderKind, resource: notificationv1beta3.GroupVersion.WithResource("providers"),
	command: "alert-provider", aliases: []string{"alert-providers", "provider", "providers"},
	notifies: true, describe: func(o *object) string { return "type " + o.text("spec", "type") },
}

var alertKind = &kind{
	name: notificationv1beta3.AlertKind, resource: notificationv1beta3.GroupVersion.WithResource("alerts"),
	command: "alert", aliases: []string{"alerts"},
	notifies: true, describe: func(o *object) string { return "sends to Provider " + o.text("spec", "providerRef", "name") },
}

var receiverKind = &kind{
	name: notificationv1.ReceiverKind, resource: notificationv1.GroupVersion.WithResource("receivers"),
	command: "receiver", aliases: []string{"receivers"},
	notifies: true,
}

var appliers = []*kind{kustomizationKind, helmReleaseKind, applicationKind}

// kindNamed returns nil for a kind that winch does not know.
func kindNamed(name string) *kind {
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.name == name }); i >= 0 {
		return kinds[i]
	}
	return nil
}

func kindsOf(members []*kind, family string) []*kind {
	return without(members, func(k *kind) bool { return k.family != family })
}

func without(members []*kind, unwanted func(*kind) bool) []*kind {
	return slices.DeleteFunc(slices.Clone(members), unwanted)
}

// applierVerb returns a verb whose subcommands each take the name of an applier.
func applierVerb(verb, short string, commandFor func(*kind) *cobra.Command) *cobra.Command {
	parent := group(verb, short, "")
	addKinds(parent, appliers, func(k *kind) *cobra.Command {
		cmd := commandFor(k)
		if cmd.Short = short; cmd.Use == "" {
			cmd.Use, cmd.Args = "NAME", names(1)
		}
		cmd.Example = joinPresent("\n", fmt.Sprintf("  winch %s %s my-app", verb, k.command), cmd.Example)
		parent.Example = joinPresent("\n", parent.Example, cmd.Example)
		return cmd
	})
	return parent
}

func (k *kind) spelling() string { return strings.TrimSpace(k.family + " " + k.command) }

// addKinds gives verb a subcommand per kind, and returns the commands of the families.
// The subcommands complete live names, except under create.
func addKinds(verb *cobra.Command, members []*kind, commandFor func(*kind) *cobra.Command) map[string]*cobra.Command {
	families := map[string]*cobra.Command{}
	for _, k := range members {
		cmd := commandFor(k)
		cmd.Use = k.command + " " + cmd.Use
		cmd.Aliases = k.aliases
		if cmd.Annotations == nil {
			cmd.Annotations = map[string]string{}
		}
		cmd.Annotations[kindAnnotation] = k.name
		if k.family == "" {
			verb.AddCommand(cmd)
			continue
		}
		if families[k.family] == nil {
			families[k.family] = group(k.family, "Choose a kind of "+k.family, cmd.Example, k.family+"s")
			verb.AddCommand(families[k.family])
		}
		families[k.family].AddCommand(cmd)
	}
	return families
}

// names checks that a command got at least one name and, if limit is positive, no more than that.
func names(limit int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || (limit > 0 && len(args) > limit) {
			return fmt.Errorf("got %d names; usage: %s", len(args), cmd.UseLine())
		}
		return nil
	}
}

// notServed tells a missing CRD from a missing object. Both are 404s, but only the second comes with a Status.
func notServed(err error) bool {
	return apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}

func (k *kind) errNotServed() error {
	if k.isArgo() {
		return fmt.Errorf("this cluster has no %s %s API: run `winch install --components-extra application-controller` first", k.name, k.resource.GroupVersion())
	}
	return fmt.Errorf("this cluster has no %s %s API: run `winch install` first", k.name, k.resource.GroupVersion())
}
