package detail

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/winchcd/winch/apis/meta"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/redact"
)

const lastApplied = corev1.LastAppliedConfigAnnotation

// veil hides one application's secret values. It is for one goroutine at a time.
type veil struct {
	// unknown says why they cannot be told. Nothing that may hold them is shown then, and masker is nil.
	unknown error
	masker  *diff.Masker
	// secretInputs is true if objects other than Secrets may hold them.
	secretInputs bool
	// unreadSecret says why one of the application's own Secrets is known neither from the cluster nor from a render.
	unreadSecret error
	// render is the newest, if one was made. unrendered says why it could not be. whole is true if it has Helm's hooks.
	render     *preview.Render
	unrendered error
	whole      bool
	made       time.Time
}

// effort says when a veil is worth a render.
type effort int

const (
	ifNeeded effort = iota
	always
	// withHooks is always, and has a chart's hooks too, which may look up Secrets that its other objects do not.
	withHooks
)

// epoch is equal for two states of an application that have the same secret values, as far as its status tells.
type epoch struct {
	generation, sync int64
	digest           string
	result           meta.Result
	applied          meta.Extent
}

func (s *scope) epoch() epoch {
	status := s.app.Delivery
	now := epoch{generation: s.raw.GetGeneration(), digest: cmp.Or(status.Sync, &meta.SyncStatus{}).Digest}
	if len(status.Syncs) > 0 {
		now.sync, now.result, now.applied = status.Syncs[0].ID, status.Syncs[0].Result, status.Syncs[0].Applied
	}
	return now
}

// unsettled reports whether secret values may arrive within one epoch: a running sync stores a Helm revision, or
// writes Secrets, at a moment that status does not tell. What is known from a render is known ahead of that.
func (s *scope) unsettled() bool {
	return s.epoch().result == meta.ResultRunning && !preview.HasSecretInputs(s.kustomization)
}

func (s *scope) veil(ctx context.Context, members []*node, how effort) *veil {
	v := &veil{made: time.Now()}
	secrets, unread := s.liveSecrets(ctx, members)
	renders := how != ifNeeded || unread != nil || preview.HasSecretInputs(s.kustomization)
	if renders {
		bounded, done, err := s.takeTurn(ctx)
		if err != nil {
			v.unknown, v.unrendered = err, err
			return v
		}
		defer done()
		ctx = bounded
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	opened, err := s.newSession(ctx, how == withHooks)
	if err != nil {
		v.unknown, v.unrendered = err, err
		return v
	}
	defer opened.Close()
	if renders {
		if v.unrendered = s.permitRender(ctx); v.unrendered == nil {
			v.render, v.unrendered = opened.Render(ctx)
		}
	}
	if v.whole = v.render != nil && how == withHooks; v.render == nil {
		v.unreadSecret = unread
	}
	provenance, err := opened.Provenance(ctx, v.render)
	if err != nil {
		v.unknown = cmp.Or(v.unrendered, err)
		return v
	}
	v.masker, v.secretInputs = diff.NewMasker(provenance), provenance.SecretInputs
	for _, secret := range secrets {
		v.masker.Learn(secret)
	}
	return v
}

// liveSecrets reads the application's Secrets, whose values need not be those of any render. It returns those that it could.
func (s *scope) liveSecrets(ctx context.Context, members []*node) (secrets []diff.Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, n := range members {
		if n.ref.GroupKind() != secretKind || s.reach(n.ref) != nil {
			continue
		}
		reads.Go(func() (err error) {
			defer onPanic(func(failed error) { err = failed })
			secret, err := s.target.get(ctx, n.ref, "v1")
			if inspect.GapOf(err) == inspect.Missing {
				return nil
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			secrets = append(secrets, secret.Object)
			return nil
		})
	}
	err = reads.Wait()
	return secrets, err
}

func (v *veil) whyWithheld(what string) string {
	return tidy(fmt.Sprintf("%s is withheld, since the application's secret values cannot be told: %v", what, v.unknown))
}

// live masks a node that has been read, as have its owners. known, which may be nil, saves masking an owner twice.
func (v *veil) live(n *node, known map[*node]*diff.Live) *diff.Live {
	if masked := known[n]; masked != nil {
		return masked
	}
	var owner *diff.Live
	if n.owner != nil {
		owner = v.live(n.owner, known)
	}
	masked := v.masker.Live(n.Object, owner, n.root().ofHelm && !v.whole)
	if known != nil {
		known[n] = masked
	}
	return masked
}

// hiddenIn returns the secret values, and whatever else is masked in the nodes that have something to report.
func (v *veil) hiddenIn(states []*state) *redact.Values {
	hidden, known := v.masker.Secrets(), map[*node]*diff.Live{}
	for _, s := range states {
		if s.Object != nil && s.role != roleSource && s.role != roleApplication && (s.troubled() || s.quote != "") {
			hidden.Merge(v.live(s.node, known).Hidden)
		}
	}
	return hidden
}

var (
	// webhookPath is a Receiver's, which for some types is all that a sender must know.
	webhookPath = regexp.MustCompile(`/hook/[0-9a-f]{64}`)
	// addressLine is a line of YAML, or of a diff, with a URL that need not have a scheme.
	addressLine = regexp.MustCompile(`^([-+ ]*(url|repoURL|endpoint|address): )(.+)$`)
)

// tidy masks the secrets that can be told by their form, and makes text fit for a protobuf string.
func tidy(text string) string {
	if strings.Contains(text, "/hook/") {
		text = webhookPath.ReplaceAllString(text, "/hook/"+redact.Mask)
	}
	if strings.Contains(text, "://") {
		text = inspect.HideCredentials(text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// tidyLines is tidy for an object's YAML, or its diff.
func tidyLines(of inspect.Ref, lines []string) []string {
	lines = slices.Clone(lines)
	for i, line := range lines {
		if of.IsWinch() {
			switch parts := addressLine.FindStringSubmatch(line); {
			case parts == nil:
			case parts[2] == "address" && of.Kind == notificationv1beta3.ProviderKind:
				// It may be all that a sender must know.
				line = parts[1] + "'" + redact.Mask + "'"
			default:
				line = parts[1] + inspect.HideInURL(parts[3])
			}
		}
		lines[i] = tidy(line)
	}
	return lines
}
