package sources

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

const (
	// With these, a name and the longest suffix of its Secrets fit in a label.
	longestStem = 28
	hashBytes   = 12

	// namingSecret holds the key with which a password in a URL is hashed.
	namingSecret = "winch-source-names"
	namingKey    = "key"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// namesOf returns the sources that a wish needs. The last has the artifact.
func (p *Provider) namesOf(ctx context.Context, w wish) ([]argov1.SourceReference, error) {
	if w.address.Login == nil {
		return w.names(""), nil
	}
	// There is no Secret whose name could stand for this login, and a plain hash would let its reader try passwords.
	defer p.lock(namingSecret)()
	secret, err := ensure(ctx, p, p.local, namingSecret, new(corev1.Secret), func(secret *corev1.Secret) {
		if len(secret.Data[namingKey]) == 0 {
			secret.Data = entries{namingKey: []byte(rand.Text())}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the Secret '%s': %w", p.key(namingSecret), err)
	}
	mac := hmac.New(sha256.New, secret.Data[namingKey])
	mac.Write([]byte(w.address.Origin() + w.address.Login.String()))
	return w.names(string(mac.Sum(nil))), nil
}

func (w wish) names(loginHash string) []argov1.SourceReference {
	stem, reach := cmp.Or(w.address.LastElement(), w.address.URL.Hostname()), []any{w.url(), loginHash, w.credentials.identity()}
	if w.kind != sourcev1.HelmChartKind {
		return []argov1.SourceReference{nameFor(w.kind, stem, reach, w.revision, w.tagPrefix, w.signers)}
	}
	repository := nameFor(sourcev1.HelmRepositoryKind, w.address.URL.Hostname(), reach, fmt.Sprint(w.passCredentials))
	return []argov1.SourceReference{repository, nameFor(w.kind, w.chart, repository.Name, w.chart, w.revision)}
}

// nameFor takes an identity of strings and lists of them.
func nameFor(kind, stem string, identity ...any) argov1.SourceReference {
	stem = notInNames.ReplaceAllString(strings.ToLower(stem), "-")
	stem = cmp.Or(strings.Trim(stem[:min(len(stem), longestStem)], "-"), "source")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", kind, identity))
	return argov1.SourceReference{Kind: kind, Name: fmt.Sprintf("%s-%x", stem, sum[:hashBytes])}
}
