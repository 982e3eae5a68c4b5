package reconciler

import (
	"slices"
	"testing"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// Covers Application: spec.syncPolicy.retry.backoff.factor, spec.syncPolicy.retry.backoff.maxDuration
func TestRetriesAreSpacedAsTheBackoffSays(t *testing.T) {
	for name, test := range map[string]struct {
		backoff *argov1.Backoff
		seconds []time.Duration
	}{
		"defaults":    {nil, []time.Duration{5, 10, 20, 180}},
		"given":       {&argov1.Backoff{Duration: "2", Factor: new(int64(3)), MaxDuration: "1m"}, []time.Duration{2, 6, 18, 60}},
		"never spins": {&argov1.Backoff{Duration: "0s"}, []time.Duration{1, 1, 1, 1}},
		"no overflow": {&argov1.Backoff{Factor: new(int64(1) << 60)}, []time.Duration{5, 180, 180, 180}},
	} {
		spacing, err := parseRetry(&argov1.Retry{Backoff: test.backoff})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []time.Duration
		for _, retries := range []int64{0, 1, 2, 1000} {
			got = append(got, spacing.delay(retries)/time.Second)
		}
		if !slices.Equal(got, test.seconds) {
			t.Errorf("%s: got %d, want %d", name, got, test.seconds)
		}
	}
}
