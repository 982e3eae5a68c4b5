package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/apis/meta"
)

func wantOutput(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Error(diff)
	}
}

func TestGetShowsEachState(t *testing.T) {
	s := newStage(t)
	const source = "{kind: GitRepository, name: app}"
	s.addKustomization("new", source)
	for name, patch := range map[string]string{"edited": `{"spec":{"path":"other"}}`, "paused": `{"spec":{"suspend":true}}`} {
		k := s.addKustomization(name, source)
		k.report("", "True", "fine", newRevision)
		k.edit(patch)
	}
	s.kustomization.deliver(meta.Delivery{Sync: &meta.SyncStatus{Status: meta.OutOfSync}, Health: &meta.HealthStatus{Status: meta.Healthy}})
	wantOutput(t, s.winch("get all").succeeds(), `
NAME                   REVISION             SUSPENDED   READY     SYNC        HEALTH    MESSAGE
gitrepository/app      main@sha1:aaaaaaaa   False       True      -           -         stored
kustomization/app      main@sha1:aaaaaaaa   False       True      OutOfSync   Healthy   Applied revision: main@sha1:aaaaaaaa
kustomization/edited   main@sha1:bbbbbbbb   False       Unknown   -           -         the latest spec is not reconciled yet
kustomization/new      -                    False       Unknown   -           -         not reconciled yet
kustomization/paused   main@sha1:bbbbbbbb   True        True      -           -         fine
`)
}

func TestGetKnowsFluxsSpellings(t *testing.T) {
	s := newStage(t)
	for line, want := range map[string]string{
		"get source git": "app stored", "get sources git app": "app stored", "get sources all": "gitrepository/app stored",
		"get kustomization app": "app Applied", "get kustomizations": "app Applied", "get ks": "app Applied",
	} {
		name, message, _ := strings.Cut(want, " ")
		contains(t, s.winch(line).succeeds(), "\n"+name+" ", "   "+message)
	}
	all := start(t, env.Kubeconfig, "get ks -A").succeeds()
	if !strings.HasPrefix(all, "NAMESPACE ") || !strings.Contains(all, "\n"+s.namespace+" ") {
		t.Errorf("get ks -A:\n%s", all)
	}
	wantOutput(t, start(t, env.Kubeconfig, "get all").succeeds("nothing found in namespace flux-system"), "")
}

func TestTextFromTheClusterCannotSteerTheTerminal(t *testing.T) {
	s := newStage(t)
	const message, clean = "café\x1b[2J\r\nline\ttwo\u009b\u202e", "café�[2J line two��"
	waiting := s.winch("reconcile ks app")
	token := s.kustomization.requested()
	s.kustomization.report(token, "Unknown", message, "v1\a")
	s.kustomization.report(token, "False", message, "v1\a")
	waiting.fails("app: "+clean+"\n", "BuildFailed: "+clean+"\n")
	wantOutput(t, s.winch("get ks").succeeds(), `
NAME   REVISION   SUSPENDED   READY   SYNC   HEALTH   MESSAGE
app    v1�        False       False   -      -        `+clean+"\n")
}

func TestGetAllShowsWhatItMayAndFailsForTheRest(t *testing.T) {
	s := newStage(t)
	user := s.userWith(`{apiGroups: [kustomize.toolkit.fluxcd.io], resources: ["*"], verbs: [get, list]}`)
	if shown := start(t, user, "get all -n "+s.namespace).fails("listing gitrepositories", "forbidden"); !strings.Contains(shown, "kustomization/app") {
		t.Errorf("got:\n%s", shown)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	s := newStage(t)
	for line, want := range map[string]string{
		"get ks nothing":                     "Kustomization " + s.namespace + "/nothing does not exist",
		"get ks app -A":                      "do not go together",
		"get widgets -A":                     `does not know "widgets": use one of alert, alert-provider, all, application, applicationset, appproject, artifact, helmrelease, image, kustomization, receiver, source`,
		"reconcile source app":               `does not know "app": use one of bucket, chart, git`,
		"reconcile kz app --with-source":     `does not know "kz"`,
		"suspend":                            "needs one of alert, alert-provider, application, applicationset, artifact, helmrelease, image, kustomization, receiver, source",
		"suspend ks":                         "got 0 names",
		"reconcile ks a b":                   "got 2 names",
		"reconcile ks ../app":                "invalid resource name",
		"suspend ks app --all":               "do not go together",
		"resume ks app -A":                   "needs --all",
		"suspend --all --dry-run":            "unknown flag",
		"suspend kz --all":                   `does not know "kz"`,
		"sync ks app --terminate --prune":    "none of the others",
		"sync ks app --resource web":         "is neither Kind/",
		"sync ks app --sops-age-secret keys": "is not NAMESPACE/NAME",
		"rollback ks app --to 0":             "--to must be an ID",
		"rollback ks app":                    "no earlier sync",
		"build ks app --path=":               "must not be empty",
		"get all --timeout=0s":               "--timeout must be positive",
	} {
		s.winch(line).fails(want)
	}
	start(t, env.Kubeconfig, "get all -n Apps").fails(`--namespace "Apps"`)

	empty := filepath.Join(t.TempDir(), "kubeconfig")
	start(t, empty, "get all").fails("reading the kubeconfig", empty)
	check(t, os.WriteFile(empty, nil, 0o600))
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" { // In a pod, the pod's own cluster is the right answer.
		start(t, empty, "get all").fails("found no kubeconfig")
	}
	wantOutput(t, start(t, empty, "version --client").succeeds(), "winch: dev\n")
}

func TestGetSelectsByLabelAndState(t *testing.T) {
	s := newStage(t)
	const source = "{kind: GitRepository, name: app}"
	s.kustomization.deliver(meta.Delivery{Sync: &meta.SyncStatus{Status: meta.Synced}, Health: &meta.HealthStatus{Status: meta.HealthDegraded}})
	s.addKustomization("new", source).edit(`{"metadata":{"labels":{"team":"shop"}},"spec":{"suspend":true}}`)
	s.addKustomization("stuck", source).stall(1, "")
	for line, want := range map[string]string{
		"ks -l team=shop": "new", "ks --label-selector !team": "app stuck", "all -l team": "kustomization/new",
		"ks --status-selector ready=false": "stuck", "ks --status-selector Ready!=True": "new stuck", "ks --status-selector stalled=true": "stuck",
		"ks --status-selector suspended=true": "new", "all --status-selector sync!=synced": "kustomization/new kustomization/stuck",
		"all --status-selector ready=true --status-selector health=degraded": "kustomization/app", "ks app --status-selector ready=false": "",
	} {
		var got []string
		for row := range strings.Lines(s.winch("get --no-header " + line).succeeds()) {
			got = append(got, strings.Fields(row)[0])
		}
		wantOutput(t, strings.Join(got, " "), want)
	}
	for line, want := range map[string]string{
		"--status-selector ready": "NAME=VALUE", "--status-selector ready=no": "one of True, False", "--status-selector sync=true": "one of Synced",
		"-l a=b=c": "label-selector", "app -l a=b": "do not go together", "-o xml": "use one of wide, json, yaml",
	} {
		s.winch("get ks "+line).exits(exitUsage, []string{want})
	}
}

func TestGetPrintsObjectsWholeAndSafely(t *testing.T) {
	s := newStage(t)
	const message = "café <🚀>\x1b[2J\n\u009b\u007f"
	s.kustomization.report("", "False", message, oldRevision)
	want := s.kustomization.read()
	want.SetManagedFields(nil)
	for _, format := range []string{"json", "yaml"} {
		decode := func(line string, into json.Unmarshaler) {
			out := s.winch(line + " -o " + format).succeeds()
			lacks(t, out, "\x1b", "\u009b", "\u007f")
			if json.Valid([]byte(out)) != (format == "json") {
				t.Errorf("this is not %s:\n%s", format, out)
			}
			encoded, err := yaml.YAMLToJSON([]byte(out))
			check(t, err)
			check(t, into.UnmarshalJSON(encoded))
		}
		var one unstructured.Unstructured
		decode("get ks app", &one)
		if diff := cmp.Diff(want.Object, one.Object); diff != "" {
			t.Error(diff)
		}
		for line, count := range map[string]int{"get all": 2, "get ks": 1, "get hr": 0} {
			var list unstructured.UnstructuredList
			if decode(line, &list); list.GetKind() != "List" || len(list.Items) != count {
				t.Errorf("%s gave a %s of %d", line, list.GetKind(), len(list.Items))
			}
		}
	}
	wantOutput(t, s.winch("version --client -o json").succeeds(), "{\n  \"winch\": \"dev\"\n}\n")
}

func TestGetWideNamesSourcesWithoutPasswords(t *testing.T) {
	s := newStage(t)
	s.source.edit(`{"spec":{"url":"https://ana:secret@git.invalid/app"}}`)
	s.addKustomization("far", "{kind: OCIRepository, name: shared, namespace: other}")
	contains(t, squeezed(s.winch("get all -o wide").succeeds()), "HEALTH SOURCE INTERVAL AGE MESSAGE\n",
		" https://git.invalid/app 1m ", "kustomization/app "+oldRevision+" False True - - GitRepository/app 1m ", " OCIRepository/other/shared ")
}
