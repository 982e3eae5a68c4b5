package gitrepository

import (
	"errors"
	"fmt"
	"strings"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// verifier checks signatures. The zero value checks nothing.
type verifier struct {
	mode sourcev1.GitVerificationMode
	// keyData is the Secret's content, a change to which calls for a new check.
	keyData map[string][]byte
	keys    *git.Keyring
}

// verificationMode is the canonical mode, or empty if nothing is verified.
func verificationMode(verification *sourcev1.GitVerification) sourcev1.GitVerificationMode {
	switch {
	case verification == nil:
		return ""
	case checksTag(verification.Mode) || verification.Mode == sourcev1.VerifyTagOrHEAD:
		return verification.Mode
	default:
		return sourcev1.VerifyHEAD
	}
}

func checksTag(mode sourcev1.GitVerificationMode) bool {
	return mode == sourcev1.VerifyTag || mode == sourcev1.VerifyTagAndHEAD
}

func readVerifier(verification *sourcev1.GitVerification, secrets connect.Secrets) (v verifier, err error) {
	if verification == nil {
		return v, nil
	}
	v.mode = verificationMode(verification)
	v.keys, err = source.ReadTrusted(secrets, sourcev1.VerificationErrorReason, "secretRef", &verification.SecretRef,
		func(data map[string][]byte) (*git.Keyring, error) {
			v.keyData = data
			return git.ReadKeyring(data)
		})
	if err != nil {
		return v, source.VerificationFault(err)
	}
	return v, nil
}

// verify returns a description of what it checked.
func (v verifier) verify(snapshot *git.Snapshot) (string, error) {
	if v.mode == sourcev1.VerifyTagOrHEAD {
		if v.mode = sourcev1.VerifyHEAD; snapshot.HasTag() {
			v.mode = sourcev1.VerifyTag
		}
	}
	var checked []string
	if checksTag(v.mode) {
		key, err := snapshot.VerifyTag(v.keys)
		if errors.Is(err, git.ErrUnsigned) {
			return "", source.VerificationFault(lifecycle.Fail(sourcev1.InvalidGitObjectReason, err))
		}
		if err != nil {
			return "", source.VerificationFault(lifecycle.Fail(sourcev1.InvalidTagSignatureReason, err))
		}
		checked = append(checked, fmt.Sprintf("verified the signature of tag '%s' by key '%s'", snapshot.Revision(), key))
	}
	if v.mode == sourcev1.VerifyHEAD || v.mode == sourcev1.VerifyTagAndHEAD {
		key, err := snapshot.VerifyCommit(v.keys)
		if err != nil {
			return "", source.VerificationFault(lifecycle.Fail(sourcev1.InvalidCommitSignatureReason, err))
		}
		checked = append(checked, fmt.Sprintf("verified the signature of commit '%s' by key '%s'", snapshot.Commit(), key))
	}
	return strings.Join(checked, "; "), nil
}
