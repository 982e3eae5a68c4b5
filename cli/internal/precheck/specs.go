package precheck

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/imagecommit"
	"github.com/winchcd/winch/internal/imageupdate"
	"github.com/winchcd/winch/internal/support"
)

// checkSpec reports what a controller would refuse in an object, or do otherwise than Flux.
func (in *inspection) checkSpec(o *object) {
	if rule := specRules[o.GetKind()]; rule != nil {
		rule(in, o)
	}
}

var specRules = map[string]func(*inspection, *object){
	sourcev1.GitRepositoryKind:  typed(checkGitRepository),
	sourcev1.OCIRepositoryKind:  typed(checkOCIRepository),
	sourcev1.HelmRepositoryKind: typed(checkHelmRepository),
	sourcev1.HelmChartKind:      typed(checkHelmChart),
	sourcev1.BucketKind:         typed(checkBucket),
	"ArtifactGenerator":         typed(checkGenerator),
	"Kustomization":             typed(checkKustomization),
	helmv2.HelmReleaseKind:      typed(checkHelmRelease),
	"Provider":                  typed(checkProvider),
	"Alert":                     typed(checkAlert),
	"Receiver":                  typed(checkReceiver),
	"ImageRepository":           typed(checkImageRepository),
	"ImagePolicy":               typed(checkImagePolicy),
	"ImageUpdateAutomation":     typed(checkAutomation),
}

func typed[T any](rule func(*inspection, *object, *T)) func(*inspection, *object) {
	return func(in *inspection, o *object) {
		if decoded := new(T); o.decode(decoded) {
			rule(in, o, decoded)
		}
	}
}

func checkKustomization(in *inspection, o *object, k *kustomizev1.Kustomization) {
	in.checkDependencies(o, kustomizeController)
	checkKubeConfig(o, k.Spec.KubeConfig)
	if k.Spec.Force {
		o.add(Differs, "spec.force", "only an edit of an immutable field recreates an object, and never a CRD, a Namespace or an object with pruning disabled")
	}
}

func checkHelmRelease(in *inspection, o *object, hr *helmv2.HelmRelease) {
	o.refuse(Unsupported, support.HelmRelease(&hr.Spec))
	in.checkDependencies(o, helmController)
	checkKubeConfig(o, hr.Spec.KubeConfig)
	if chart := hr.Spec.Chart; chart != nil && chart.Spec.Verify != nil {
		from := chart.Spec.SourceRef
		err := cmp.Or(support.Verification(&sourcev1.OCIVerification{Provider: chart.Spec.Verify.Provider}),
			in.verifiableChart(from.Kind, cmp.Or(from.Namespace, o.GetNamespace()), from.Name))
		if err != nil {
			o.add(Unsupported, "spec.chart.spec.verify", "its HelmChart would stall: %v", err)
		}
	}
}

// seenOfAnother matches what a confined readyExpr may read of a dependency in another namespace.
var seenOfAnother = regexp.MustCompile(`\bdep\.(metadata\.(name|labels|generation)|status\.(conditions|observedGeneration))`)

func (in *inspection) checkDependencies(o *object, controller string) {
	level := Differs
	if in.controllerFor(o, controller).isOn("no-cross-namespace-refs") {
		level = Unsupported
	}
	for i, item := range listAt(o.Object, "spec", "dependsOn") {
		namespace, expression := textAt(asMap(item), "namespace"), textAt(asMap(item), "readyExpr")
		if namespace != "" && namespace != o.GetNamespace() && strings.Contains(seenOfAnother.ReplaceAllString(expression, ""), "dep.") {
			o.add(level, indexed("spec.dependsOn", i)+".readyExpr",
				"under --no-cross-namespace-refs it sees only the name, labels, generations and conditions of an object in another namespace")
		}
	}
}

func checkKubeConfig(o *object, remote *meta.KubeConfigReference) {
	if remote != nil && remote.ConfigMapRef != nil {
		o.add(Differs, "spec.kubeConfig.configMapRef", "a token goes only to an address that the cloud confirms, or with an audience that opens nothing else; "+
			"the controller's --kubeconfig-trusted-address allows another")
	}
}

func checkGenerator(_ *inspection, o *object, generator *generatorv1.ArtifactGenerator) {
	for i, artifact := range generator.Spec.Artifacts {
		for j, step := range artifact.Copy {
			if slices.ContainsFunc(step.Exclude, couldNameFolder.MatchString) {
				o.add(Differs, indexed(indexed("spec.artifacts", i)+".copy", j)+".exclude",
					"an entry without a slash also excludes the folders of that name: give the path of the files")
			}
		}
	}
}

// couldNameFolder leaves out the patterns that end in a file's extension.
var couldNameFolder = regexp.MustCompile(`^\.?[^/.]*$|^[^/]*\*$`)

func checkProvider(_ *inspection, o *object, provider *notificationv1beta3.Provider) {
	o.refuse(Unsupported, support.ProviderType(provider.Spec.Type))
	difference := map[string]string{
		"alertmanager": "labels get names that every Alertmanager takes, so app-version becomes app_version: rename them in routes and silences",
		"opsgenie":     "a success closes the alert",
		"pagerduty":    "drift opens no incident",
	}[provider.Spec.Type]
	if difference != "" {
		o.add(Differs, "spec.type", "%s", difference)
	}
}

var mention = regexp.MustCompile(`<[@!]|(^|\s)@\w`)

func checkAlert(_ *inspection, o *object, alert *notificationv1beta3.Alert) {
	texts := map[string]string{"spec.summary": alert.Spec.Summary}
	for key, text := range alert.Spec.EventMetadata {
		texts["spec.eventMetadata."+key] = text
	}
	for field, text := range texts {
		if mention.MatchString(text) {
			o.add(Differs, field, "text is escaped, so this mention would notify nobody")
		}
	}
}

func checkReceiver(_ *inspection, o *object, receiver *notificationv1.Receiver) {
	for i, resource := range receiver.Spec.Resources {
		if resource.Kind == "Secret" && cmp.Or(resource.APIVersion, "v1") == "v1" {
			o.add(Unsupported, indexed("spec.resources", i), "a Secret cannot be a Receiver's resource")
		}
	}
}

func checkImagePolicy(in *inspection, o *object, policy *imagev1.ImagePolicy) {
	// A patch may give a part of either.
	if order := policy.Spec.Policy; o.file == nil || order.SemVer != nil || order.Alphabetical != nil || order.Numerical != nil {
		o.refuse(Invalid, support.ImageOrder(order))
	}
	if filter := ptr.Deref(policy.Spec.FilterTags, imagev1.TagFilter{}); o.file == nil || filter.Pattern != "" {
		// Under substitution, a group is written $${name}.
		if o.file != nil {
			filter.Extract = strings.ReplaceAll(filter.Extract, "$$", "$")
		}
		_, err := support.TagFilter(filter)
		o.refuse(Invalid, err)
	}
	namespace := cmp.Or(o.text("spec", "imageRepositoryRef", "namespace"), o.GetNamespace())
	if found := in.find("ImageRepository", namespace, o.text("spec", "imageRepositoryRef", "name")); len(found) == 1 &&
		found[0].GetLabels()[meta.ShardLabel] != o.GetLabels()[meta.ShardLabel] {
		o.add(Differs, "spec.imageRepositoryRef", "the ImageRepository has another %s, and a policy sees only the tags of its own shard", meta.ShardLabel)
	}
}

func checkAutomation(in *inspection, o *object, automation *imagev1.ImageUpdateAutomation) {
	git := automation.Spec.Git
	if git == nil {
		return
	}
	// The push settings need the whole object, and its repository.
	from := automation.Spec.SourceRef
	found, repo := in.find(sourcev1.GitRepositoryKind, cmp.Or(from.Namespace, o.GetNamespace()), from.Name), &sourcev1.GitRepository{}
	if len(found) == 1 && found[0].decode(repo) && git.Commit.Author.Email != "" && o.isSettled() && found[0].isSettled() {
		_, err := imagecommit.Read(automation, repo)
		o.refuse(Invalid, err)
	} else if _, err := imageupdate.CompileTemplate(git.Commit.MessageTemplate); err != nil {
		o.add(Invalid, "spec.git.commit.messageTemplate", "%v", err)
	}
}
