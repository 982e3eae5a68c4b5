package apply

import (
	"bytes"
	"time"

	"github.com/winchcd/winch/internal/live"
)

// verdict is the outcome of last verifying an object. The zero value is none.
type verdict struct {
	// manifest and record are the two sides that were compared.
	manifest []byte
	record   live.Record
	at       time.Time
	// skipped means that a control on the object kept it from being applied.
	skipped bool
	// observed means that it is only followed for its health.
	observed bool
	// unlabelled means that the shared watch does not see the object.
	unlabelled bool
	// selfDeleting means that the object's absence is a sign of success.
	selfDeleting bool
	// difference is set if the object was left different, and heldUntil if that is for a while only.
	difference *Difference
	heldUntil  time.Time
	// unhealed means that it was left only because healing was off.
	unhealed bool
	// needsLive means that the next manifest cannot be judged by record alone.
	needsLive bool
	// stale means that the live side is known to need another look.
	stale bool
}

// indifferent reports whether the live object's content does not matter, as when the manifest itself asks to be skipped.
func (v *verdict) indifferent() bool { return (v.skipped || v.observed) && v.record == live.Record{} }

// sameManifest reports whether the object was verified against its present manifest.
func (o *object) sameManifest() bool { return bytes.Equal(o.verdict.manifest, o.JSON) }

// sameLive reports whether the live object, as far as is known, is as it was when verified.
func (o *object) sameLive() bool {
	latest := o.handle.Latest()
	return o.verdict.manifest != nil && !o.verdict.stale && latest.Health.Status != "" &&
		latest.Content == o.verdict.record.Content && latest.UID == o.verdict.record.UID
}

// verified reports whether the object can be left alone without a request.
func (o *object) verified(now time.Time, interval time.Duration) bool {
	v := &o.verdict
	if !o.sameManifest() {
		return false
	}
	// Sharing the new render's bytes lets the old render be freed.
	v.manifest = o.JSON
	switch {
	case v.observed:
		return false
	case !v.heldUntil.IsZero():
		return now.Before(v.heldUntil)
	case v.indifferent():
		return true
	case v.unlabelled || o.handle.Err() != nil:
		// Half an interval, so that the next periodic pass finds it due however it is jittered.
		return o.sameLive() && now.Before(v.at.Add(interval/2))
	}
	return o.sameLive()
}

const (
	freeHeals = 5
	// calm is how long an object must be left alone for its heals to be forgotten.
	calm = time.Minute
)

// backoff keeps the applier from fighting another controller at the speed of a watch.
type backoff struct {
	count int
	last  time.Time
}

// due returns when the next heal may happen.
func (b *backoff) due(now time.Time, limit time.Duration) time.Time {
	var delay time.Duration
	if b.count >= freeHeals {
		delay = min(2*time.Second<<min(b.count-freeHeals, 16), limit)
	}
	if now.Sub(b.last) > delay+calm {
		b.count = 0
	}
	return b.last.Add(delay)
}

func (b *backoff) note(now time.Time) { b.count, b.last = b.count+1, now }
