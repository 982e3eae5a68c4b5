package catalog

import (
	"strings"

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

// Kind is one of Winch's.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
	// Applies is true for the three kinds of application.
	Applies bool
}

var kinds = []Kind{
	{kustomizev1.KustomizationKind, kustomizev1.GroupVersion.WithResource("kustomizations"), true},
	{helmv2.HelmReleaseKind, helmv2.GroupVersion.WithResource("helmreleases"), true},
	{argov1.ApplicationKind, argov1.GroupVersion.WithResource("applications"), true},
	{argov1.ApplicationSetKind, argov1.GroupVersion.WithResource("applicationsets"), false},
	{sourcev1.GitRepositoryKind, sourcev1.GroupVersion.WithResource("gitrepositories"), false},
	{sourcev1.OCIRepositoryKind, sourcev1.GroupVersion.WithResource("ocirepositories"), false},
	{sourcev1.BucketKind, sourcev1.GroupVersion.WithResource("buckets"), false},
	{sourcev1.HelmRepositoryKind, sourcev1.GroupVersion.WithResource("helmrepositories"), false},
	{sourcev1.HelmChartKind, sourcev1.GroupVersion.WithResource("helmcharts"), false},
	{sourcev1.ExternalArtifactKind, sourcev1.GroupVersion.WithResource("externalartifacts"), false},
	{generatorv1.ArtifactGeneratorKind, generatorv1.GroupVersion.WithResource("artifactgenerators"), false},
	{imagev1.ImageRepositoryKind, imagev1.GroupVersion.WithResource("imagerepositories"), false},
	{imagev1.ImagePolicyKind, imagev1.GroupVersion.WithResource("imagepolicies"), false},
	{imagev1.ImageUpdateAutomationKind, imagev1.GroupVersion.WithResource("imageupdateautomations"), false},
	{notificationv1beta3.AlertKind, notificationv1beta3.GroupVersion.WithResource("alerts"), false},
	{notificationv1beta3.ProviderKind, notificationv1beta3.GroupVersion.WithResource("providers"), false},
	{notificationv1.ReceiverKind, notificationv1.GroupVersion.WithResource("receivers"), false},
}

// KindNamed takes the name in any case.
func KindNamed(name string) (Kind, bool) {
	for _, kind := range kinds {
		if strings.EqualFold(kind.Name, name) {
			return kind, true
		}
	}
	return Kind{}, false
}
