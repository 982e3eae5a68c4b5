package appset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// The values of argov1.RolloutStatus.Status.
const (
	waiting     = "Waiting"
	pending     = "Pending"
	progressing = "Progressing"
	healthy     = "Healthy"
)

// standing is how an Application stands with its newest spec and revisions.
type standing int

const (
	// unseen has not been compared with them yet, and may turn out to be anything.
	unseen standing = iota
	// stuck cannot be synced now, and has not been.
	stuck
	// due needs a sync.
	due
	// asked has a sync that has yet to start.
	asked
	// underWay is being synced, failed to be, or is not healthy yet.
	underWay
	// arrived is synced and healthy.
	arrived
)

// member is one Application, as a rollout sees it.
type member struct {
	name     string
	step     int
	standing standing
	// detail is a phrase that follows the name, such as "is Degraded".
	detail string
	// ailing is true if it is in trouble already, and so has the least to lose.
	ailing bool
	// ordered is true if it has an operation of the rollout's.
	ordered   bool
	revisions []string
	// reads has the revision of each branch, tag or chart that it follows.
	reads map[string]string
}

// decision is what a rollout does next.
type decision struct {
	statuses []argov1.RolloutStatus
	// start names the Applications to sync now, and withdraw those whose operation may not go ahead after all.
	start, withdraw []string
	// holdUp says what the first unfinished step waits for, and is empty when the rollout is complete.
	holdUp string
}

// decide needs no memory: all that it goes by is in the Applications, so a restart resumes.
// unheard, if set, is why it is not known that the earlier steps have heard of all that the later ones have.
func decide(order strategy, members []member, unheard string) decision {
	steps := map[int][]member{}
	for _, m := range members {
		steps[m.step] = append(steps[m.step], m)
	}
	var d decision
	// proved has the revisions at which the steps so far are healthy.
	proved := map[string][]string{}
	var barrier string
	for _, step := range slices.Sorted(maps.Keys(steps)) {
		group := steps[step]
		slices.SortFunc(group, func(a, b member) int { return cmp.Or(trueFirst(a.ailing, b.ailing), cmp.Compare(a.name, b.name)) })
		if step == noStep {
			for _, m := range group {
				d.report(m, "no step selects it, so a person syncs it")
			}
			continue
		}
		d.advance(group, order.limit(step, len(group)), barrier, proved)
		if i := slices.IndexFunc(group, func(m member) bool { return m.standing != arrived }); i >= 0 && d.holdUp == "" {
			d.holdUp = fmt.Sprintf("Step %d of %d: %s %s", step, len(order.steps), group[i].name, group[i].detail)
			barrier = fmt.Sprintf("step %d is not synced and healthy", step)
		}
		barrier = cmp.Or(barrier, unheard)
		for _, m := range group {
			for followed, revision := range m.reads {
				if !slices.Contains(proved[followed], revision) {
					proved[followed] = append(proved[followed], revision)
				}
			}
		}
	}
	slices.SortFunc(d.statuses, func(a, b argov1.RolloutStatus) int { return cmp.Compare(a.Application, b.Application) })
	return d
}

// advance starts as many of one step's syncs as it may, and changes those members to match.
func (d *decision) advance(group []member, limit int, barrier string, proved map[string][]string) {
	free := limit
	for _, m := range group {
		if m.standing == unseen || m.standing == asked || m.standing == underWay {
			free--
		}
	}
	for i := range group {
		m := &group[i]
		if m.standing == asked && m.ordered && barrier != "" {
			m.standing, m.detail = due, "is OutOfSync"
		}
		var hindrance string
		switch {
		case m.standing != due:
		case barrier != "":
			hindrance = barrier
		case !isProved(m.reads, proved):
			hindrance = "an earlier step is at another revision of the same source"
		case limit == 0:
			hindrance = "maxUpdate is 0, so a person syncs it"
		case free <= 0:
			hindrance = fmt.Sprintf("maxUpdate allows %d at once", limit)
		default:
			free--
			m.standing, m.detail = asked, askedDetail
			d.start = append(d.start, m.name)
		}
		d.report(*m, hindrance)
		if hindrance != "" {
			m.detail += ", and " + hindrance
			if m.ordered {
				d.withdraw = append(d.withdraw, m.name)
			}
		}
	}
}

func isProved(reads map[string]string, proved map[string][]string) bool {
	for followed, revision := range reads {
		if slices.ContainsFunc(proved[followed], func(other string) bool { return other != revision }) {
			return false
		}
	}
	return true
}

func (d *decision) report(m member, hindrance string) {
	status := map[standing]string{asked: pending, underWay: progressing, arrived: healthy}[m.standing]
	message := "It " + m.detail
	if m.standing == due {
		message += ", and " + hindrance
	}
	d.statuses = append(d.statuses, argov1.RolloutStatus{
		Application: m.name, Step: strconv.Itoa(m.step), Status: cmp.Or(status, waiting), Message: message, TargetRevisions: m.revisions,
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
