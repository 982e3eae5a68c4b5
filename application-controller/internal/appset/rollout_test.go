package appset

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func rollingSteps(t *testing.T, steps string) strategy {
	t.Helper()
	order, err := parseStrategy(decode[argov1.Strategy](t, "{type: RollingSync, rollingSync: {steps: ["+steps+"]}}"))
	if err != nil {
		t.Fatal(err)
	}
	return order
}

// Covers ApplicationSet: spec.strategy.rollingSync.steps[].maxUpdate
func TestDecide(t *testing.T) {
	// The digit in a name is its step, and 0 is none.
	at := func(name string, s standing, revision string) member {
		m := member{name: name, step: int(name[1] - '0'), standing: s, detail: "is so", reads: map[string]string{"main": revision}}
		if m.step == 0 {
			m.step = noStep
		}
		return m
	}
	is := func(name string, s standing) member { return at(name, s, "new") }
	ailing, otherBranch := is("b1", due), is("a1", arrived)
	ailing.ailing, otherBranch.reads = true, map[string]string{"staging": "old"}

	for _, c := range []struct {
		name, steps, unheard string
		members              []member
		// statuses are in the order of the names.
		start, statuses, holdUp string
	}{
		{
			name: "the first step starts alone", members: []member{is("a1", due), is("b1", due), is("c2", due)},
			start: "a1 b1", statuses: "Pending Pending Waiting", holdUp: "Step 1 of 3: a1 has been asked",
		},
		{name: "a step follows a healthy one", members: []member{is("a1", arrived), is("b2", due), is("c3", due)}, start: "b2", statuses: "Healthy Pending Waiting", holdUp: "Step 2"},
		{name: "an empty step is passed", members: []member{is("a1", arrived), is("c3", due)}, start: "c3", statuses: "Healthy Pending", holdUp: "Step 3"},
		{name: "an unhealthy step halts all later ones", members: []member{is("a1", underWay), is("b2", arrived), is("c3", due)}, statuses: "Progressing Healthy Waiting", holdUp: "Step 1"},
		{name: "a later step hears of a commit first", members: []member{at("a1", unseen, "old"), is("b2", due)}, statuses: "Waiting Waiting", holdUp: "Step 1"},
		{name: "an earlier step reads the branch through a slower source", members: []member{at("a1", arrived, "old"), is("b2", due)}, statuses: "Healthy Waiting", holdUp: "another revision"},
		{name: "another branch has its own revisions", members: []member{otherBranch, is("b2", due)}, start: "b2", statuses: "Healthy Pending", holdUp: "Step 2"},
		{name: "a refresh holds later steps", unheard: "it is asked", members: []member{is("a1", arrived), is("b2", due)}, statuses: "Healthy Waiting", holdUp: "it is asked"},
		{name: "a refresh does not hold the first", unheard: "it is asked", members: []member{is("a1", due)}, start: "a1", statuses: "Pending", holdUp: "Step 1"},
		{
			name: "an unreachable one holds later steps, and not its own", steps: "{maxUpdate: 1}, {}", members: []member{is("a1", stuck), is("b1", due), is("c2", due)},
			start: "b1", statuses: "Waiting Pending Waiting", holdUp: "a1 is so",
		},
		{
			name: "maxUpdate counts those on their way", steps: "{maxUpdate: 3}", members: []member{is("a1", asked), is("b1", underWay), is("c1", due), is("d1", due), is("e1", arrived)},
			start: "c1", statuses: "Pending Progressing Pending Waiting Healthy", holdUp: "Step 1",
		},
		{name: "one that is not compared yet may be on its way", steps: "{maxUpdate: 1}", members: []member{is("a1", unseen), is("b1", due)}, statuses: "Waiting Waiting", holdUp: "Step 1"},
		{name: "a fix goes first to the one that is broken", steps: "{maxUpdate: 1}", members: []member{is("a1", due), ailing}, start: "b1", statuses: "Waiting Pending", holdUp: "b1"},
		{name: "a percentage rounds down", steps: "{maxUpdate: 90%}", members: []member{is("a1", due), is("b1", due), is("c1", due)}, start: "a1 b1", statuses: "Pending Pending Waiting", holdUp: "Step 1"},
		{name: "a percentage is at least one", steps: "{maxUpdate: 1%}", members: []member{is("a1", due), is("b1", due)}, start: "a1", statuses: "Pending Waiting", holdUp: "Step 1"},
		{name: "zero waits for a person", steps: "{maxUpdate: 0}, {}", members: []member{is("a1", due), is("b2", due)}, statuses: "Waiting Waiting", holdUp: "a person"},
		{name: "so does zero percent", steps: "{maxUpdate: 0%}", members: []member{is("a1", due)}, statuses: "Waiting", holdUp: "a person"},
		{name: "one in no step is neither synced nor awaited", members: []member{is("a0", due), is("b1", arrived)}, statuses: "Waiting Healthy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.steps == "" {
				c.steps = "{}, {}, {}"
			}
			d := decide(rollingSteps(t, c.steps), c.members, c.unheard)
			var statuses []string
			for _, status := range d.statuses {
				statuses = append(statuses, status.Status)
			}
			if diff := cmp.Diff([]string{c.start, c.statuses}, []string{strings.Join(d.start, " "), strings.Join(statuses, " ")}); diff != "" {
				t.Errorf("started, and statuses (-want +got):\n%s", diff)
			}
			if !strings.Contains(d.holdUp, c.holdUp) || (d.holdUp == "") != (c.holdUp == "") {
				t.Errorf("held up by %q, want %q", d.holdUp, c.holdUp)
			}
		})
	}
}

// Covers ApplicationSet: spec.strategy.rollingSync.steps[].matchExpressions[].key
// Covers ApplicationSet: spec.strategy.rollingSync.steps[].matchExpressions[].operator, spec.strategy.rollingSync.steps[].matchExpressions[].values
func TestStepsSelectByLabel(t *testing.T) {
	order := rollingSteps(t, `{matchExpressions: [{key: env, operator: In, values: [dev, qa]}, {key: zone, operator: NotIn, values: [eu]}]},
  {matchExpressions: [{key: env, operator: In, values: [qa, prod]}]}`)
	for labels, step := range map[string]int{
		"{env: dev}": 1, "{env: qa, zone: us}": 1, "{env: qa, zone: eu}": 2, "{env: prod}": 2, "{env: dev, zone: eu}": noStep, "{}": noStep,
	} {
		if got := order.stepOf(*decode[map[string]string](t, labels)); got != step {
			t.Errorf("%s is in step %d, want %d", labels, got, step)
		}
	}
}

func TestBadStrategiesNameTheField(t *testing.T) {
	for spec, field := range map[string]string{
		"{type: Rolling}":          "spec.strategy.type",
		"{deletionOrder: reverse}": "spec.strategy.deletionOrder",
		"{type: RollingSync, rollingSync: {steps: [{}, {matchExpressions: [{key: a, operator: Exists}]}]}}": "steps[1].matchExpressions[0].operator",
		"{type: RollingSync, rollingSync: {steps: [{maxUpdate: half}]}}":                                    "steps[0].maxUpdate",
		"{type: RollingSync, rollingSync: {steps: [{maxUpdate: -1}]}}":                                      "steps[0].maxUpdate",
	} {
		if _, err := parseStrategy(decode[argov1.Strategy](t, spec)); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v, want an error about %s", spec, err, field)
		}
	}
}
