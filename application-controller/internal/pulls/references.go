package pulls

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/refwatch"
)

// references reads what a generator names. All of it is in the set's own namespace, since the set chooses where it is sent.
type references struct {
	reader                      *refwatch.Reader
	namespace, controlNamespace string
}

func (r references) read(ctx context.Context, kind refwatch.Kind, name string) (*access.Secret, error) {
	data, err := r.reader.Get(ctx, kind, r.namespace, name)
	if apierrors.IsNotFound(err) && r.namespace != r.controlNamespace {
		err = fmt.Errorf("%w, and those in '%s' are not for other namespaces", err, r.controlNamespace)
	}
	return &access.Secret{Data: data}, err
}

// entry refuses an empty one. Without its token a listing could succeed, and have less in it.
func (r references) entry(ctx context.Context, kind refwatch.Kind, name, key string) (string, error) {
	found, err := r.read(ctx, kind, name)
	if err != nil {
		return "", err
	}
	value := found.Word(key)
	switch {
	case found.Err != nil:
		return "", fmt.Errorf("%s '%s': %w", kind, name, found.Err)
	case value == "":
		return "", fmt.Errorf("%s '%s' has nothing under the key '%s'", kind, name, key)
	}
	return value, nil
}

func (r references) token(ctx context.Context, ref *argov1.SecretKey) (string, error) {
	if ref == nil {
		return "", nil
	}
	token, err := r.entry(ctx, refwatch.Secret, ref.SecretName, ref.Key)
	switch {
	case err != nil:
		return "", fmt.Errorf("tokenRef: %w", err)
	case strings.ContainsFunc(token, unicode.IsControl):
		return "", fmt.Errorf("tokenRef: '%s' of Secret '%s' has more than one line, or a control character", ref.Key, ref.SecretName)
	}
	return token, nil
}

func (r references) authorities(ctx context.Context, ref *argov1.ConfigMapKey) ([]byte, error) {
	if ref == nil {
		return nil, nil
	}
	certificates, err := r.entry(ctx, refwatch.ConfigMap, ref.ConfigMapName, ref.Key)
	if err != nil {
		return nil, err
	}
	if _, err := access.ReadTLS(map[string][]byte{"ca.crt": []byte(certificates)}); err != nil {
		return nil, fmt.Errorf("'%s' of ConfigMap '%s' holds no PEM certificate", ref.Key, ref.ConfigMapName)
	}
	return []byte(certificates), nil
}

// app gives t the GitHub App of a Secret in Argo CD's format, and returns the API that the App belongs to.
func (r references) app(ctx context.Context, spec *argov1.GitHubPullRequests, t *target) (*url.URL, error) {
	secret, err := r.read(ctx, refwatch.Secret, spec.AppSecretName)
	if err != nil {
		return nil, err
	}
	const baseKey = "githubAppEnterpriseBaseUrl"
	address, installation := secret.Word(baseKey), secret.Word("githubAppInstallationID")
	if secret.Err != nil {
		return nil, secret.Err
	}
	home, err := gitHubRoot(baseKey, address)
	if err != nil {
		return nil, err
	}
	t.tls = map[string][]byte{"tls.crt": secret.Data["tlsClientCertData"], "tls.key": secret.Data["tlsClientCertKey"]}
	t.app = map[string][]byte{
		"githubAppID": secret.Data["githubAppID"], "githubAppPrivateKey": secret.Data["githubAppPrivateKey"], "githubAppBaseURL": []byte(home.String()),
	}
	if installation == "" || installation == "0" {
		t.app["githubAppInstallationOwner"] = []byte(spec.Owner)
	} else {
		t.app["githubAppInstallationID"] = []byte(installation)
	}
	return home, nil
}
