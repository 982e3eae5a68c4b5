package detail

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func printed(response *pb.GetDiffResponse) string {
	var out strings.Builder
	for _, d := range response.Differences {
		fmt.Fprintf(&out, "%s %s by %q %v %s%s\n%s\n", d.Kind, d.Id, d.Manager, d.Fields, d.Message, d.Problem, strings.Join(d.Lines, "\n"))
	}
	for _, step := range response.Steps {
		fmt.Fprintf(&out, "step %s %d: %d", step.Phase, step.Wave, step.Objects)
		for _, hook := range step.Hooks {
			out.WriteString(" " + hook.Name)
		}
		out.WriteString("\n")
	}
	for _, warning := range response.Warnings {
		out.WriteString("warning " + warning + "\n")
	}
	return out.String()
}

func hook(kind, name string) string {
	annotations := `argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "3"`
	if kind == kindHR {
		annotations = `helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "3"`
	}
	return configMap(name+", annotations: {"+annotations+"} ", "v: ran")
}

func TestALoanGivesADiff(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, kind, configMap("a", "v: first")+hook(kind, "early"))
			f.create("")
			f.synced(1)
			f.commit(configMap("a", "v: second") + configMap("b", "v: second") + hook(kind, "early"))
			f.synced(2)
			f.has(outline(f.look(f.lent())), "hook "+kind+">ConfigMap early")
			f.has(f.resource(f.lent(), f.ref("ConfigMap", "early")).DesiredYaml, "v: ran")
			f.Equal("differences", len(f.diff(f.lent(), nil).Differences), 0)

			f.hold()
			if kind == kindKs {
				f.edit("sync: {selfHeal: false}")
			}
			testenv.Eventually(t, func() error { return testenv.Want(f.describe().Ready != nil, "the spec to be seen") })
			f.Patch("ConfigMap", "a", "by-hand", "data: {v: edited}")
			testenv.Eventually(t, func() error {
				return f.match(printed(f.diff(f.lent(), nil)), []string{`Edited @ns@_a__ConfigMap by "by-hand" [/data/v]`, "-  v: edited\n+  v: second"})
			})
			if when := f.diff(f.lent(), nil).Differences[0].Time; time.Since(when.AsTime()) > time.Hour {
				t.Errorf("the drift is dated %s", when.AsTime())
			}

			f.commit(configMap("a", "v: third") + configMap("c", "v: third") + hook(kind, "late"))
			response := f.diff(f.lent(), &pb.GetDiffRequest{Prune: true})
			f.has(printed(response), `@ns@_a__ConfigMap by "by-hand"`, "+  v: third", "Create @ns@_c__ConfigMap", "Prune @ns@_b__ConfigMap",
				"step PreSync 3: 0 late\nstep Sync 0: 2\n", "!warning")
			if kind != kindHR {
				f.has(printed(response), "Prune @ns@_early__ConfigMap", "-  v: ran")
			}
			status := f.describe().Delivery.Sync
			f.Equal("the pins", []any{response.Revision, response.Digest, response.Generation}, []any{status.Revision, status.Digest, f.lent().Object.GetGeneration()})
			coming := f.resource(f.lent(), f.ref("ConfigMap", "c"))
			f.has(coming.LiveNote+coming.DesiredYaml, "does not exist", "v: third")
			f.has(f.resource(f.lent(), f.ref("ConfigMap", "late")).DesiredYaml, "name: late")

			back := f.diff(f.lent(), &pb.GetDiffRequest{RollbackTo: 1})
			f.has(printed(back), "+  v: first", "Prune @ns@_b__ConfigMap", "!_c__")
			if first := f.describe().Delivery.Syncs[1]; kind != kindHR {
				f.Equal("the rollback's digest", back.Digest, first.Digest)
			}
			_, err := f.Diff(t.Context(), f.lent(), &pb.GetDiffRequest{RollbackTo: 9})
			f.refused(err, connect.CodeNotFound, "has no sync 9")
			f.Becomes("ConfigMap", "a", "edited", "data", "v")
			f.Absent("ConfigMap", "c", "late")

			// Without the loan, it takes the user's own rights.
			_, err = f.Diff(t.Context(), f.as("nobody"), nil)
			f.refused(err, connect.CodePermissionDenied, `"nobody"`)
			f.grant("reader", `{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}`)
			_, err = f.Diff(t.Context(), f.as("reader"), nil)
			f.refused(err, connect.CodePermissionDenied, `"reader"`)
			f.Equal("an administrator's digest", f.diff(f.as("root", controlplane.AdminGroup), nil).Digest, status.Digest)
		})
	}
}

func TestARollbacksDiffDoesNotReadAnEarlierSourceWithTheNewPath(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one"))
	f.create("")
	_, err := f.repo.Publish("Other teams", map[string]string{
		"chart/templates/all.yaml": configMap("a", "v: two"), "theirs/all.yaml": configMap("b", "v: HUSH"), "broken/HUSH.yaml": "kind: [",
	})
	f.Must(err)
	f.Patch("GitRepository", "app", "test", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	f.Becomes("ConfigMap", "a", "two", "data", "v")
	back := &pb.GetDiffRequest{}
	testenv.Eventually(t, func() error {
		syncs := f.describe().Delivery.Syncs
		if len(syncs) == 0 || syncs[0].Artifact.Subject != "Other teams" {
			return fmt.Errorf("want the commit's sync: %+v", syncs)
		}
		back.RollbackTo = syncs[0].ID
		return nil
	})

	f.edit("sourceRef: {kind: GitRepository, name: other}")
	f.Equal("the digest with the same path", f.diff(f.lent(), back).Digest, f.describe().Delivery.Syncs[0].Digest)
	for _, path := range []string{"theirs", "broken"} {
		f.edit("path: " + path)
		_, err := f.Diff(t.Context(), f.lent(), back)
		f.refused(err, connect.CodeFailedPrecondition, "another source (gitrepository/@ns@/app)", "!HUSH")
	}
}

func TestADiffUndoesTheEditsOfAnOverriddenManager(t *testing.T) {
	// An Application keeps a field that Git never held.
	for _, kind := range []string{kindKs, kindHR} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, kind, configMap("a", "v: one"))
			f.create("")
			f.synced(1)
			f.Patch("ConfigMap", "a", "legacy", "data: {extra: added}")
			f.has(printed(f.diff(f.lent(), nil)), "!extra")
			f.configure(Options{OverrideManagers: []string{"legacy"}})
			f.has(printed(f.diff(f.lent(), nil)), "-  extra: added")
		})
	}
}

func TestADiffSaysWhichPrunesWouldHappen(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: first")+configMap("b", "v: first")+
		configMap("asks, annotations: {argocd.argoproj.io/sync-options: Prune=confirm} ", "v: first"))
	f.create("")
	f.synced(1)
	f.hold()
	f.edit("sync: {selfHeal: false}")
	testenv.Eventually(t, func() error { return testenv.Want(f.describe().Ready != nil, "the spec to be seen") })
	f.Patch("ConfigMap", "b", "by-hand", "data: {v: edited}")
	testenv.Eventually(t, func() error {
		return testenv.Want(len(f.describe().Delivery.Sync.Resources) == 1, "the drift in status")
	})
	f.commit(configMap("a", "v: first"))
	for prune, want := range map[bool]string{false: "Prune b false, Prune asks true", true: "Prune b false, Prune asks false"} {
		var got []string
		for _, d := range f.diff(f.lent(), &pb.GetDiffRequest{Prune: prune}).Differences {
			got = append(got, fmt.Sprintf("%s %s %t", d.Kind, d.Ref.Name, d.Kept))
		}
		f.Equal(fmt.Sprint("what is kept with prune=", prune), strings.Join(got, ", "), want)
	}
}

func TestARenderIsBounded(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one"))
	f.create("")
	f.synced(1)
	f.configure(Options{RenderTimeout: 10 * time.Millisecond})
	for range mostRenders {
		f.renders.all <- struct{}{}
	}
	_, err := f.Diff(t.Context(), f.lent(), nil)
	f.refused(err, connect.CodeDeadlineExceeded, "waiting for other renders", "--render-timeout")
}

func TestALongDiffStillListsEachObject(t *testing.T) {
	differences := []*pb.Difference{{Lines: make([]string, mostDiffLines-1)}, {Lines: []string{"-", "+"}}, {Lines: []string{"+"}}}
	if !shorten(differences) || differences[1].Lines != nil || differences[1].Message != "its 2 lines are left out" || len(differences[2].Lines) != 1 {
		t.Errorf("it ends in %v", differences[1:])
	}
}
