package main

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const web = "ConfigMap/web"

// settled returns a small Git, and a cluster that equals it.
func settled() (map[string]wanted, *snapshot) {
	want := map[string]wanted{
		web:              {owner: "Kustomization/a", content: map[string]string{"value": "v1"}},
		"HelmRelease/db": {},
	}
	return want, &snapshot{
		objects: map[string]liveObject{
			web:              {uid: "1", owner: "Kustomization/a", content: map[string]string{"value": "v1"}},
			"HelmRelease/db": {uid: "2"},
		},
		revisions: []revision{{"db", "failed", 9}, {"db", "deployed", 10}},
	}
}

func alter(id string, change func(*liveObject)) func(*snapshot) {
	return func(s *snapshot) {
		live := s.objects[id]
		change(&live)
		s.objects[id] = live
	}
}

func TestEachDepartureFromGitIsFound(t *testing.T) {
	if found := unsettled(settled()); len(found) > 0 {
		t.Fatalf("a settled cluster has findings: %v", found)
	}
	for says, spoil := range map[string]func(*snapshot){
		"web is missing":                   func(s *snapshot) { delete(s.objects, web) },
		"holds map[value:v0]":              alter(web, func(o *liveObject) { o.content["value"] = "v0" }),
		"holds map[stale:x":                alter(web, func(o *liveObject) { o.content["stale"] = "x" }),
		`belongs to "Kustomization/b"`:     alter(web, func(o *liveObject) { o.owner = "Kustomization/b" }),
		"db is not ready":                  alter("HelmRelease/db", func(o *liveObject) { o.trouble = "is not ready" }),
		`Secret/old, of "", is orphaned`:   func(s *snapshot) { s.objects["Secret/old"] = liveObject{} },
		"the release gone is orphaned":     func(s *snapshot) { s.revisions = append(s.revisions, revision{"gone", "deployed", 1}) },
		"db is pending-upgrade":            func(s *snapshot) { s.revisions[0].status = "pending-upgrade" },
		`db is "failed", not deployed`:     func(s *snapshot) { s.revisions[1].status = "failed" },
		`release db is "", not deployed`:   func(s *snapshot) { s.revisions = nil },
		"9 of the release db is uninstall": func(s *snapshot) { s.revisions[0].status = "uninstalling" },
	} {
		want, got := settled()
		spoil(got)
		if found := unsettled(want, got); len(found) != 1 || !strings.Contains(found[0], says) {
			t.Errorf("want one finding with %q, have %q", says, found)
		}
	}
}

func TestADeleteOfWhatGitHoldsIsAViolation(t *testing.T) {
	for name, spoil := range map[string]func(*snapshot){
		"recreated":   alter(web, func(o *liveObject) { o.uid = "3" }),
		"terminating": alter(web, func(o *liveObject) { o.terminating = true }),
		"gone":        func(s *snapshot) { delete(s.objects, web) },
	} {
		known := identities{}
		want, got := settled()
		if err := errors.Join(known.check(want, got), known.check(want, got)); err != nil {
			t.Fatal(err)
		}
		spoil(got)
		if err := known.check(want, got); !errors.Is(err, errViolation) {
			t.Errorf("%s: want a violation, have %v", name, err)
		}
		delete(want, web)
		if err := known.check(want, got); err != nil {
			t.Errorf("%s, after it left Git: %v", name, err)
		}
	}
}

func TestASecretIsFoundInEachForm(t *testing.T) {
	f := newFleet(1)
	value := f.token
	f.token = f.plant()
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, text := range []string{
		value, f.token, f.helmPassword, strings.ToUpper(value), "***" + value[fragmentLength:],
		encode(value), encode("a" + value + "z"), encode("ab" + value + "z"),
	} {
		if err := f.planted.search("a log", text); !errors.Is(err, errViolation) {
			t.Errorf("%q: want a violation, have %v", text, err)
		}
	}
	if err := f.planted.search("a log", `Invalid value: "***!" `+value[:fragmentLength-1]); err != nil {
		t.Error(err)
	}
}

func TestRacesAndPanicsAreViolations(t *testing.T) {
	for log, want := range map[string]bool{
		"==================\nWARNING: DATA RACE\nWrite at 0x00c0": true,
		`{"level":"error","msg":"The pass panicked"}`:             true,
		`{"error":"ConfigMap/a: internal error (runtime.Error)"}`: true,
		`{"level":"error","msg":"Observed a panic"}`:              true,
		"fatal error: concurrent map writes":                      true,
		`{"level":"error","msg":"Reconciler error"}`:              false,
	} {
		if err := crashes("a log", log); errors.Is(err, errViolation) != want {
			t.Errorf("%q: have %v", log, err)
		}
	}
	if err := requireRaceDetector(t.TempDir()); err == nil {
		t.Error("a folder without controllers passes for one of race builds")
	}
}

func TestAnApplierIsDoneOnlyWhenItsStatusSaysSo(t *testing.T) {
	const done = `{"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "a", "generation": 2},
		"status": {"lastAppliedRevision": "main@sha1:abc", "sync": {"status": "Synced"}, "conditions": [
			{"type": "Ready", "status": "True", "observedGeneration": 2}, {"type": "Other", "status": "True"}]}}`
	for says, edit := range map[string][2]string{
		"":                    {"", ""},
		"not been reconciled": {`"generation": 2`, `"generation": 3`},
		"is not ready":        {`"True", "observed`, `"False", "observed`},
		"holds a prune":       {"Other", "PrunePending"},
		"not at abc":          {"sha1:abc", "sha1:def"},
		"OutOfSync":           {"Synced", "OutOfSync"},
	} {
		item := &unstructured.Unstructured{}
		if err := item.UnmarshalJSON([]byte(strings.Replace(done, edit[0], edit[1], 1))); err != nil {
			t.Fatal(err)
		}
		live, err := describe(item, "abc")
		if err != nil || !strings.Contains(live.trouble, says) || (says == "") != (live.trouble == "") {
			t.Errorf("want %q, have %q and %v", says, live.trouble, err)
		}
		if !strings.Contains(live.text, "lastAppliedRevision") {
			t.Errorf("the text that is searched for secrets lacks the status: %s", live.text)
		}
	}
}

func TestGrowthPastTheBaselineIsFound(t *testing.T) {
	read := func() readings {
		return readings{"helm-controller": {"go_goroutines": 100, watchesMetric: 3, "process_open_fds": 12, "go_gc_heap_live_bytes": 10 << 20}}
	}
	if err := growth(read(), read()); err != nil {
		t.Fatal(err)
	}
	for _, g := range gauges {
		for _, factor := range []float64{1.5, 0} {
			after := read()
			after["helm-controller"][g.metric] *= factor
			if growth(read(), after) == nil {
				t.Errorf("%s at %v times the baseline pass", g.title, factor)
			}
		}
	}
}

func TestAFailureSaysHowToRepeatIt(t *testing.T) {
	j := newWorld(7).journal
	j.begin("round 3")
	j.fault("stall Git")
	report := j.explain(options{seed: 7, faults: 50}, errViolation).Error()
	for _, part := range []string{"seed 7, round 3", "stall Git", `make chaos ARGS="--seed 7 --faults 50"`} {
		if !strings.Contains(report, part) {
			t.Errorf("%q lacks %q", report, part)
		}
	}
}
