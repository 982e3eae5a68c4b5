package sources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/lifecycle"
)

// The ConfigMaps that say which hosts and signers are trusted.
const (
	knownHostsMap   = "argocd-ssh-known-hosts-cm"
	certificatesMap = "argocd-tls-certs-cm"
	signingKeysMap  = "argocd-gpg-keys-cm"

	knownHostsKey = "ssh_known_hosts"
)

var trustMaps = []string{knownHostsMap, certificatesMap, signingKeysMap}

// trust has the data of those ConfigMaps, by name.
type trust map[string]map[string]string

func (p *Provider) readTrust(ctx context.Context) (trust, error) {
	t := trust{}
	for _, name := range trustMaps {
		var configMap corev1.ConfigMap
		if err := p.local.Get(ctx, p.key(name), &configMap); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the ConfigMap '%s': %w", name, err)
		}
		t[name] = configMap.Data
	}
	return t, nil
}

func (t trust) knownHosts() string { return strings.TrimSpace(t[knownHostsMap][knownHostsKey]) }

func (t trust) authoritiesOf(a repourl.Address) string { return t[certificatesMap][a.URL.Hostname()] }

// signingKeys returns those of the keys that the ConfigMap has. One that is missing must not lock out the other signers.
func (t trust) signingKeys(ids []string) (entries, error) {
	keys := entries{}
	for name, key := range t[signingKeysMap] {
		if slices.Contains(ids, keyID(name)) {
			keys.set(name+".asc", key)
		}
	}
	if len(keys) == 0 {
		return nil, lifecycle.Fail(sourcev1.VerificationErrorReason,
			fmt.Errorf("the ConfigMap '%s' has none of the project's spec.signatureKeys: %s", signingKeysMap, strings.Join(ids, ", ")))
	}
	return keys, nil
}

// keyID shortens a fingerprint to the ID that it ends in.
func keyID(text string) string {
	const digits = 16
	text = strings.ToUpper(strings.TrimSpace(text))
	return text[max(len(text)-digits, 0):]
}

// Signers returns the IDs of a project's keys, in one spelling and order.
func Signers(keys []argov1.SignatureKey) (ids []string) {
	for _, key := range keys {
		ids = append(ids, keyID(key.KeyID))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
