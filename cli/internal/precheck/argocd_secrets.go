package precheck

import (
	"encoding/base64"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/support"
)

// checkSecret names keys, and never a value.
func (a *argoInspection) checkSecret(o *object) {
	secretType := o.text("metadata", "labels", argov1.SecretTypeLabel)
	if secretType == "" {
		return
	}
	a.Objects++
	secret := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: o.GetName(), Labels: o.GetLabels()}, Data: map[string][]byte{}}
	for _, section := range []string{"data", "stringData"} {
		for key, value := range mapAt(o.Object, section) {
			text, _ := value.(string)
			if o.file != nil && isOpen(text) {
				o.add(Unjudged, section, "it is encrypted, or has variables: check the cluster")
				return
			}
			secret.Data[key] = []byte(text)
			if section == "data" {
				secret.Data[key], _ = base64.StdEncoding.DecodeString(text) // No cluster would take one that fails.
			}
		}
	}
	a.secrets[secretType] = append(a.secrets[secretType], secret)
	switch secretType {
	case "cluster":
		checkClusterSecret(o, secret)
	case "repository", "repo-creds":
		checkRepositorySecret(o, &access.Secret{Data: secret.Data})
	case "scm-creds":
	case "repository-write", "repo-write-creds":
		o.add(Ignored, "", "only the source hydrator uses it")
	default:
		o.add(Unjudged, "metadata.labels."+argov1.SecretTypeLabel, "the check does not know this type, and Winch does not read it")
	}
}

// keyField returns where a Secret has a key.
func keyField(o *object, key string) string {
	if _, plain := mapAt(o.Object, "stringData")[key]; plain {
		return "stringData." + key
	}
	return "data." + key
}

func checkRepositorySecret(o *object, secret *access.Secret) {
	kind := sourcev1.GitRepositoryKind
	if given := secret.Word("type"); given != "" && given != "git" {
		kind = sourcev1.HelmChartKind
	}
	for key := support.RepositoryKey(secret, kind); key != ""; key = support.RepositoryKey(secret, kind) {
		o.add(Unsupported, keyField(o, key), "the Applications that use this Secret would not be synced")
		delete(secret.Data, key)
	}
	for _, key := range []string{"insecure", "insecureIgnoreHostKey"} {
		if secret.Flag(key) {
			o.add(Differs, keyField(o, key), "the server stays unverified, by a copy of this setting in the Secret of each source")
		}
	}
	if secret.Err != nil {
		o.add(Invalid, "", "%v", secret.Err)
	}
}

// checkClusterSecret asks for a connection as a controller with no flags would. That sends nothing.
func checkClusterSecret(o *object, secret corev1.Secret) {
	clusters, err := destination.List([]corev1.Secret{secret})
	for _, c := range clusters {
		if c.Secret == "" {
			continue
		} else if err = c.Problem(); err == nil && !c.IsLocal() {
			_, err = c.RESTConfig(destination.Trust{})
		}
	}
	if err != nil {
		o.add(Unsupported, "", "%s", strings.TrimPrefix(err.Error(), "cluster Secret '"+secret.Name+"': "))
	}
	if o.text("metadata", "annotations", argov1.SkipReconcileAnnotation) == "true" {
		o.add(Unsupported, "metadata.annotations."+argov1.SkipReconcileAnnotation, "Winch would sync this cluster's Applications: annotate each of them")
	}
}
