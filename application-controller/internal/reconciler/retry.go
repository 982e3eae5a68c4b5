package reconciler

import (
	"fmt"
	"math"
	"strconv"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

const automatedRetries = 5

// backoff is an argov1.Backoff with its defaults applied.
type backoff struct {
	first, longest time.Duration
	factor         int64
}

// parseRetry's error starts with the name of the field.
func parseRetry(retry *argov1.Retry) (backoff, error) {
	parsed := backoff{first: 5 * time.Second, longest: 3 * time.Minute, factor: 2}
	if retry == nil || retry.Backoff == nil {
		return parsed, nil
	}
	given := retry.Backoff
	if given.Factor != nil {
		if parsed.factor = *given.Factor; parsed.factor < 1 {
			return parsed, fmt.Errorf("retry.backoff.factor must be at least 1, not %d", parsed.factor)
		}
	}
	if err := parseDelay("duration", given.Duration, &parsed.first); err != nil {
		return parsed, err
	}
	return parsed, parseDelay("maxDuration", given.MaxDuration, &parsed.longest)
}

func parseDelay(field, text string, delay *time.Duration) (err error) {
	if text == "" {
		return nil
	}
	withUnit := text
	if _, err := strconv.Atoi(text); err == nil {
		withUnit += "s"
	}
	if *delay, err = time.ParseDuration(withUnit); err != nil || *delay < 0 {
		return fmt.Errorf("retry.backoff.%s must be a duration such as 30s, not %q", field, text)
	}
	return nil
}

// delay is at least a second, so that no setting makes a failing sync spin.
func (b backoff) delay(retries int64) time.Duration {
	grown := float64(b.first) * math.Pow(float64(b.factor), float64(min(retries, 64)))
	return max(time.Duration(min(grown, float64(b.longest))), time.Second)
}

func (h *host) specRetry() *argov1.Retry {
	if policy := h.app.Spec.SyncPolicy; policy != nil {
		return policy.Retry
	}
	return nil
}

// retryPolicy returns what governs a sync: the retry of the operation that began it, or else the spec's.
func (h *host) retryPolicy(sync *meta.SyncRecord) argov1.Retry {
	ordered := h.belongsToOperation(sync)
	switch spec := h.specRetry(); {
	case ordered && h.app.Operation.Retry.Limit != 0:
		return h.app.Operation.Retry
	case sync.Trigger == meta.TriggerInSync || (sync.Trigger == meta.TriggerAuto && !ordered && h.automation() == nil):
		return argov1.Retry{}
	case spec != nil:
		return *spec
	case sync.Trigger == meta.TriggerAuto:
		return argov1.Retry{Limit: automatedRetries}
	}
	return argov1.Retry{}
}

func (h *host) retryOf(failed *meta.SyncRecord) (again bool, delay time.Duration, newest bool) {
	policy := h.retryPolicy(failed)
	spacing, err := parseRetry(&policy)
	// An approval is of one render, and a RollingSync's step of one revision.
	newest = policy.Refresh && failed.Trigger == meta.TriggerManual && h.belongsToOperation(failed)
	return err == nil && (policy.Limit < 0 || failed.Retries < policy.Limit), spacing.delay(failed.Retries), newest
}
