package automation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/imagecommit"
	"github.com/winchcd/winch/internal/imageupdate"
	"github.com/winchcd/winch/internal/lifecycle"
)

// attempts is the most tries in one pass, while someone else keeps pushing first.
const attempts = 5

func (h *handler) Reconcile(ctx context.Context, pass *pass) (lifecycle.Outcome, error) {
	key := client.ObjectKeyFromObject(pass.Object)
	policies, err := h.listPolicies(ctx, key.Namespace)
	if err != nil {
		return lifecycle.Outcome{}, err
	}
	if !pass.Requested {
		if wait := h.settling.wait(key, h.options.settleTime, h.anyBusy(ctx, policies)); wait > 0 {
			return lifecycle.Outcome{Postponed: true, RequeueAfter: wait}, nil
		}
	}
	r := &run{handler: h, pass: pass, key: key}
	if r.policies, err = imageupdate.Select(pass.Object, policies); err != nil {
		return lifecycle.Outcome{}, lifecycle.Stall(imagev1.InvalidPolicySelectorReason, err)
	}
	if err := r.prepare(ctx); err != nil {
		return lifecycle.Outcome{}, err
	}
	message, err := r.attempt(ctx)
	for tried := 1; errors.Is(err, git.ErrStale) && tried < attempts; tried++ {
		log.FromContext(ctx).Info("Someone else pushed first, so the update is made again")
		message, err = r.attempt(ctx)
	}
	return lifecycle.Outcome{Reason: meta.SucceededReason, Message: message}, err
}

// listPolicies returns the cache's own objects.
func (h *handler) listPolicies(ctx context.Context, namespace string) ([]imagev1.ImagePolicy, error) {
	var list imagev1.ImagePolicyList
	err := h.mgr.GetCache().List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// prepare does everything local, so that a fault in the spec costs the remote nothing.
func (r *run) prepare(ctx context.Context) (err error) {
	automation, source := r.pass.Object, r.pass.Object.SourceKey()
	if r.options.NoCrossNamespace && source.Namespace != automation.Namespace {
		return lifecycle.Stall(meta.AccessDeniedReason, fmt.Errorf("GitRepository '%s' is in another namespace, which --no-cross-namespace-refs forbids", source))
	}
	r.repo = new(sourcev1.GitRepository)
	if err := r.mgr.ReaderFor(source.Namespace).Get(ctx, source, r.repo); err != nil {
		return lifecycle.Fail(imagev1.SourceManagerFailedReason, fmt.Errorf("spec.sourceRef: %w", err))
	}
	if r.settings, err = imagecommit.Read(automation, r.repo); err != nil {
		return err
	}
	if r.mgr.Gates[ForcePushGate] && !r.mgr.Gates[AllBranchesGate] {
		r.settings.Rebuild()
	}
	r.timeout = cmp.Or(r.repo.Spec.Timeout, &metav1.Duration{Duration: time.Minute}).Duration
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	if r.url, err = connect.GitURL(&r.repo.Spec); err == nil {
		r.access, err = r.connector.GitOptions(ctx, r.pass.Refs, r.repo, r.url)
	}
	if err != nil {
		return sourceFault(err, "GitRepository '"+source.String()+"': ")
	}
	secrets := connect.SecretsIn(ctx, r.pass.Refs, automation.Namespace)
	if key := automation.Spec.Git.Commit.SigningKey; key != nil {
		r.signer, err = connect.ReadSecret(secrets, "spec.git.commit.signingKey.secretRef", &key.SecretRef, func(data map[string][]byte) (*git.Signer, error) {
			return git.ReadSigner(key.Type, data)
		})
	}
	if err != nil {
		return sourceFault(err, "")
	}
	r.review, err = r.newReview(ctx)
	return err
}

// sourceFault gives a failure to sign in the reason that an automation has for it.
func sourceFault(err error, prefix string) error {
	failure := *lifecycle.AsFailure(err)
	failure.Err = fmt.Errorf("%s%w", prefix, failure.Err)
	switch {
	case !failure.Stalled:
		failure.Reason = imagev1.SourceManagerFailedReason
	case failure.Reason != meta.FeatureGateDisabledReason:
		failure.Reason = imagev1.InvalidSourceConfigurationReason
	}
	return &failure
}

func (r *run) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("the GitRepository's timeout of %s has passed", r.timeout))
}
