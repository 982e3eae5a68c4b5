package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/recognise"
)

const signInVolume = "sign-in"

// signInKeys are the files without which the dashboard exits.
var signInKeys = []string{"sign-in.yaml", "session.key"}

// CheckSignIn refuses objects whose dashboard could not start, because neither they nor the cluster have its Secret.
func (i Installer) CheckSignIn(ctx context.Context, objects []*unstructured.Unstructured) error {
	key := signInSecret(objects)
	if key.Name == "" || slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Secret" && client.ObjectKeyFromObject(o) == key
	}) {
		return nil
	}
	kube, err := client.New(i.Config, client.Options{})
	if err != nil {
		return err
	}
	var secret corev1.Secret
	err = kube.Get(ctx, key, &secret)
	lacking := slices.DeleteFunc(slices.Clone(signInKeys), func(file string) bool { return len(secret.Data[file]) > 0 })
	var fault, first string
	switch {
	case apierrors.IsNotFound(err):
		if fault = "does not exist"; apierrors.IsNotFound(kube.Get(ctx, client.ObjectKey{Name: key.Namespace}, &corev1.Namespace{})) {
			first = "  kubectl create namespace " + key.Namespace + "\n"
		}
	case err != nil:
		return fmt.Errorf("reading the dashboard's Secret %s: %w", key, err)
	case len(lacking) > 0:
		fault, first = "lacks "+strings.Join(lacking, " and "), fmt.Sprintf("  kubectl -n %s delete secret %s\n", key.Namespace, key.Name)
	default:
		return nil
	}
	return fmt.Errorf(`the dashboard does not start without a way to sign in, and the Secret %s %s
nothing was changed: write sign-in.yaml as docs/dashboard-sign-in.md describes, and run this, with a --from-file for each file that it names:
%s  openssl rand -hex 32 >session.key
  kubectl -n %s create secret generic %s --from-file=sign-in.yaml --from-file=session.key`,
		key, fault, first, key.Namespace, key.Name)
}

// signInSecret has no name if there is no dashboard, or if a patch gives it its files in another way.
func signInSecret(objects []*unstructured.Unstructured) client.ObjectKey {
	for _, object := range objects {
		var deployment appsv1.Deployment
		if object.GetKind() != "Deployment" || object.GetName() != Dashboard ||
			runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment) != nil || !recognise.Winch(&deployment) {
			continue
		}
		for _, volume := range deployment.Spec.Template.Spec.Volumes {
			if volume.Name == signInVolume && volume.Secret != nil && len(volume.Secret.Items) == 0 {
				return client.ObjectKey{Namespace: deployment.Namespace, Name: volume.Secret.SecretName}
			}
		}
	}
	return client.ObjectKey{}
}
