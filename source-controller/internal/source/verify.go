package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/pflag"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/registry"
	"github.com/winchcd/winch/internal/signature"
	"github.com/winchcd/winch/internal/support"
	"github.com/winchcd/winch/internal/text"
)

// Signatures makes the verifiers of OCIRepositories and HelmCharts.
type Signatures struct {
	limit                  int
	mirrorURL, tufRootFile string
	mirror                 *signature.Mirror
}

// BindFlags adds the flags, and sets the defaults.
func (s *Signatures) BindFlags(flags *pflag.FlagSet) {
	flags.IntVar(&s.limit, "max-signatures", 100, "The most cosign signatures, and the most referrers, that are read for one artifact.")
	flags.StringVar(&s.mirrorURL, "sigstore-tuf-mirror", signature.PublicMirror, "The TUF repository with the trust root for keyless signatures, where an object names none.")
	flags.StringVar(&s.tufRootFile, "sigstore-tuf-root", "", "A file with a root.json of that TUF repository. The default is the public Sigstore's, which is built in.")
}

// Prepare checks the flags. It makes no request.
func (s *Signatures) Prepare() (err error) {
	if s.limit < 1 {
		return errors.New("--max-signatures must be at least 1")
	}
	var tufRoot []byte
	if s.tufRootFile != "" {
		if tufRoot, err = os.ReadFile(s.tufRootFile); err == nil {
			tufRoot, err = text.ToUTF8(tufRoot)
		}
		if err != nil {
			return fmt.Errorf("--sigstore-tuf-root: %w", err)
		}
	}
	if s.mirror, err = signature.NewMirror(s.mirrorURL, tufRoot); err != nil {
		return fmt.Errorf("--sigstore-tuf-mirror and --sigstore-tuf-root: %w", err)
	}
	return nil
}

// Verification is what an object asks of its artifact's signatures.
type Verification struct {
	// Spec is spec.verify, which must be set.
	Spec        *sourcev1.OCIVerification
	TrustedRoot *meta.LocalObjectReference
	// Route is the one to the registry. The public trust root is fetched by it too.
	Route access.Route
	// Reason reports a failed verification, and PullReason a registry that failed during one.
	Reason, PullReason string
}

// Verifier checks signatures for one pass. The zero value checks nothing.
type Verifier struct {
	asked  Verification
	policy signature.Policy
	limit  int
	// remark warns of a spec that asks for less than it may seem to.
	remark string
}

// Verifier reads spec.verify and its Secrets. Its errors are faults, ready to be returned from Resolve.
func (s *Signatures) Verifier(secrets connect.Secrets, asked Verification) (v Verifier, err error) {
	v = Verifier{asked: asked, limit: s.limit}
	err = support.Verification(asked.Spec)
	switch spec := asked.Spec; {
	case err != nil:
	case spec.SecretRef != nil:
		v.policy, err = ReadTrusted(secrets, asked.Reason, "secretRef", spec.SecretRef, signature.ReadKeys)
		if len(spec.MatchOIDCIdentity) > 0 || asked.TrustedRoot != nil {
			v.remark = "; the settings for keyless signatures have no effect beside spec.verify.secretRef"
		}
	default:
		v.policy, err = s.keyless(secrets, asked)
		if len(spec.MatchOIDCIdentity) == 0 {
			v.remark = "; any signer would pass, because spec.verify.matchOIDCIdentity is empty"
		}
	}
	if err != nil {
		return Verifier{}, VerificationFault(err)
	}
	return v, nil
}

func (s *Signatures) keyless(secrets connect.Secrets, asked Verification) (policy signature.Keyless, err error) {
	for i, match := range asked.Spec.MatchOIDCIdentity {
		var identity signature.Identity
		field := "issuer"
		if identity.Issuer, err = regexp.Compile(match.Issuer); err == nil {
			field = "subject"
			identity.Subject, err = regexp.Compile(match.Subject)
		}
		if err != nil {
			return policy, lifecycle.Stall(asked.Reason, fmt.Errorf("spec.verify.matchOIDCIdentity[%d].%s: %w", i, field, err))
		}
		policy.Identities = append(policy.Identities, identity)
	}
	if asked.TrustedRoot == nil {
		policy.Trust = s.mirror.Trust(asked.Route)
		return policy, nil
	}
	policy.Trust, err = ReadTrusted(secrets, asked.Reason, "trustedRootSecretRef", asked.TrustedRoot, signature.ReadTrust)
	return policy, err
}

// ReadTrusted parses the Secret that a field of spec.verify names. Its error is for VerificationFault.
func ReadTrusted[T any](secrets connect.Secrets, reason, field string, ref *meta.LocalObjectReference, parse func(map[string][]byte) (T, error)) (value T, err error) {
	data, err := secrets(ref.Name)
	if err == nil {
		value, err = parse(data)
	}
	if err != nil {
		err = lifecycle.Fail(reason, fmt.Errorf("spec.verify.%s '%s': %w", field, ref.Name, err))
	}
	return value, err
}

// Fingerprint belongs in Upstream.Inputs, so that a change to whom the object trusts calls for a new check.
func (v Verifier) Fingerprint() string {
	if v.policy == nil {
		return ""
	}
	return v.policy.Fingerprint() + v.remark
}

// Verify checks the manifest with the digest, which the caller must then pull by that digest.
// It returns Content.Verified, or a fault.
func (v Verifier) Verify(ctx context.Context, repository *registry.Client, digest v1.Hash) (string, error) {
	if v.policy == nil {
		return "", nil
	}
	signer, err := signature.Verify(ctx, repository, digest, v.policy, v.limit)
	if _, unread := errors.AsType[*signature.RegistryError](err); unread {
		return "", connect.RegistryFault(v.asked.PullReason, fmt.Errorf("reading signatures: %w", err))
	}
	if err != nil {
		err = fmt.Errorf("verifying '%s@%s': %w", repository.Repository(), digest, err)
		return "", VerificationFault(lifecycle.FailOrRetry(v.asked.Reason, err))
	}
	return fmt.Sprintf("verified the signature of '%s' by %s%s", digest, signer, v.remark), nil
}
