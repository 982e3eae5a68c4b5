package flow

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// A team has a source and one applier of each kind. It is named after the shard that it starts in.
var teams = []string{unsharded, "shard1", "shard2", "shard3"}

// teamInName finds the team in the name of such an object, or of what is made for it.
var teamInName = regexp.MustCompile(`\b(?:git|ks|hr|app)-(main|shard\d)\b`)

const teamManifests = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: git-%[1]s, labels: {%[2]s}}
spec: {interval: 1h, url: %[3]q, ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: ks-%[1]s, labels: {%[2]s}}
spec: {interval: 1h, prune: true, path: ks-%[1]s, sourceRef: {kind: GitRepository, name: git-%[1]s}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: hr-%[1]s, labels: {%[2]s}}
spec:
  interval: 1h
  chart:
    metadata: {labels: {%[2]s}}
    spec: {chart: chart, sourceRef: {kind: GitRepository, name: git-%[1]s}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: app-%[1]s, namespace: argocd, labels: {%[2]s}, finalizers: [resources-finalizer.argocd.argoproj.io]}
spec:
  project: default
  source: {repoURL: %[3]q, targetRevision: main, path: app-%[1]s}
  destination: {server: "https://kubernetes.default.svc", namespace: default}
  syncPolicy: {automated: {prune: true, selfHeal: true}}`

// tenantSetup lets the accounts that the multi-tenant profile impersonates apply.
const tenantSetup = `
apiVersion: v1
kind: Namespace
metadata: {name: argocd}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tenants}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: default}, {kind: ServiceAccount, name: default, namespace: argocd}]`

// fleet is the teams' objects on a sharded install.
type fleet struct {
	*shardedInstall
	// shardOf is by team, and leaderOf is the leading replica by shard.
	shardOf  map[string]string
	leaderOf map[string]int
	releases int
	mark     controlplane.AuditMark
}

func TestShardsShareTheWorkHandItOverAndOutliveALeader(t *testing.T) {
	t.Parallel()
	// One after the other, since each runs twenty controllers.
	for _, profile := range []string{"default", "multi-tenant"} {
		t.Run(profile, func(t *testing.T) {
			f := newFleet(t, profile)
			f.release(func() {
				for _, team := range teams {
					f.assign(team, team)
				}
			})
			f.eachWroteOnlyItsOwn()
			f.hasALeaseForEachDeployment()
			before := f.appliedUIDs()

			f.run("shard1", 1)
			f.move("shard2", "shard3")
			f.release(f.announce)
			// Killed before the check, so that no late write of theirs falls into the next.
			for _, component := range shardedComponents {
				f.first(component, "shard1").Kill()
			}
			f.eachWroteOnlyItsOwn()

			f.leaderOf["shard1"] = 1
			f.release(f.announce)
			f.eachWroteOnlyItsOwn()

			if after := f.appliedUIDs(); !maps.Equal(before, after) {
				t.Errorf("something was recreated: the UIDs were %v, and are %v", before, after)
			}
		})
	}
}

func newFleet(t *testing.T, profile string) *fleet {
	f := &fleet{shardedInstall: installSharded(t, profile), shardOf: map[string]string{}, leaderOf: map[string]int{}}
	f.env.MustApply(t, "", tenantSetup)
	var err error
	f.repo, err = f.stack.Git.NewRepo("fleet")
	f.must(err)
	for _, shard := range teams {
		f.run(shard, 0)
	}
	return f
}

func (f *fleet) assign(team, shard string) {
	label := "sharding.fluxcd.io/key: " + shard
	if shard == unsharded {
		label = ""
	}
	f.shardOf[team] = shard
	f.env.MustApply(f.T, "default", fmt.Sprintf(teamManifests, team, label, f.repo.URL))
}

// appliedFor lists the ConfigMaps of a team's three appliers.
func appliedFor(team string) []string {
	return []string{"configmaps default/ks-" + team, "configmaps default/hr-" + team, "configmaps default/app-" + team}
}

// release changes what every applier applies, calls tell, and waits until all have finished.
func (f *fleet) release(tell func()) {
	f.Helper()
	f.releases++
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: default\ndata: {version: %q}\n"
	files := map[string]string{
		"chart/Chart.yaml":         fmt.Sprintf("{apiVersion: v2, name: chart, version: %s}", f.version()),
		"chart/templates/all.yaml": fmt.Sprintf(configMap, "{{ .Release.Name }}", f.version()),
	}
	for _, team := range teams {
		for _, name := range []string{"ks-" + team, "app-" + team} {
			files[name+"/all.yaml"] = fmt.Sprintf(configMap, name, f.version())
		}
	}
	var err error
	f.commit, err = f.repo.Publish("Release "+f.version(), files)
	f.must(err)
	tell()
	testenv.Eventually(f.T, f.settled)
}

func (f *fleet) version() string { return fmt.Sprintf("1.0.%d", f.releases) }

func (f *fleet) announce() {
	for _, team := range teams {
		source, err := f.get("gitrepositories default/git-" + team)
		f.must(err)
		f.annotate(source, map[string]string{meta.RequestedAtAnnotation: f.commit})
	}
	f.must(f.stack.AnnounceToApplications(f.Context(), f.repo))
}

// settled also wants one Helm revision for each release, so a move or a takeover may add none.
func (f *fleet) settled() error {
	errs := []error{f.stack.Synced(f.Context(), f.commit, len(teams))}
	for _, team := range teams {
		errs = append(errs,
			f.has("kustomizations default/ks-"+team, readyStatus+" {.status.lastAppliedRevision}", "True main@sha1:"+f.commit),
			f.has("helmreleases default/hr-"+team, readyStatus+" {.status.history[0].chartVersion} {.status.history[0].version}",
				fmt.Sprintf("True %s %d", f.version(), f.releases)),
			f.isServedByItsShard("gitrepositories default/git-"+team, team), f.isServedByItsShard("helmcharts default/default-hr-"+team, team))
		for _, id := range appliedFor(team) {
			errs = append(errs, f.has(id, "{.data.version}", f.version()))
		}
	}
	return errors.Join(errs...)
}

func (f *fleet) isServedByItsShard(id, team string) error {
	source, err := f.get(id)
	if err != nil {
		return err
	}
	service := strings.TrimSuffix("source-controller-"+f.shardOf[team], "-"+unsharded)
	address, _, _ := unstructured.NestedString(source.Object, "status", "artifact", "url")
	return testenv.Want(strings.HasPrefix(address, "http://"+f.services[service+".flux-system.svc.cluster.local."]+"/"),
		"%s at the Service %s, have %q", id, service, address)
}

// move relabels a team's objects, and checks that the cluster's own were left as they were.
func (f *fleet) move(team, to string) {
	from := f.shardOf[team]
	f.assign(team, to)
	for _, object := range []struct{ component, kind, namespace, name string }{
		{"source-controller", "GitRepository", "default", "git-"},
		{"source-controller", "HelmChart", "default", "default-hr-"},
		{"kustomize-controller", "Kustomization", "default", "ks-"},
		{"helm-controller", "HelmRelease", "default", "hr-"},
		{"application-controller", "Application", argov1.DefaultControlNamespace, "app-"},
	} {
		series := fmt.Sprintf("winch_object_ready{kind=%q,name=%q,namespace=%q}", object.kind, object.name+team, object.namespace)
		for shard, want := range map[string]float64{from: -1, to: 1} {
			testenv.Eventually(f.T, func() error {
				got, err := f.first(object.component, shard).Metric(f.Context(), series)
				return errors.Join(err, testenv.Want(got == want, "%s to be %v in %s, have %v", series, want, shard, got))
			})
		}
	}
	testenv.Eventually(f.T, f.settled)
	for _, write := range f.writes() {
		if write.Verb == "delete" || (write.Resource == "configmaps" && !write.DryRun) {
			f.Errorf("the move wrote: %s", write)
		}
	}
}

// writes returns the controllers' since the last call, with dry runs, but no events or leases.
func (f *fleet) writes() []controlplane.AuditEntry {
	requests, mark, err := f.env.Audit(f.Context(), f.mark)
	f.must(err)
	f.mark = mark
	return slices.DeleteFunc(requests, func(e controlplane.AuditEntry) bool {
		return f.sender(e) == nil || !slices.Contains([]string{"create", "update", "patch", "delete"}, e.Verb) || e.Background() || e.Resource == "events"
	})
}

func (f *fleet) sender(request controlplane.AuditEntry) *pod {
	return f.find(func(p *pod) bool { return p.user == request.User })
}

// eachWroteOnlyItsOwn checks that every object of a team was written, and by none but the leaders of its shard.
func (f *fleet) eachWroteOnlyItsOwn() {
	f.Helper()
	written := map[string]bool{}
	for _, write := range f.writes() {
		sender := f.sender(write)
		var shard string
		if match := teamInName.FindStringSubmatch(write.Name); match != nil {
			shard = f.shardOf[match[1]]
		} else if write.Resource == "gitrepositories" && write.Subresource == "status" {
			shard = unsharded // The Applications' shared source has no shard label.
		} else {
			continue
		}
		written[write.Resource+" "+write.Namespace+"/"+write.Name] = true
		if sender.shard != shard || sender.replica != f.leaderOf[shard] {
			f.Errorf("only replica %d of %s may do this: %s", f.leaderOf[shard], shard, write)
		}
	}
	for _, team := range teams {
		for _, id := range append(appliedFor(team), "gitrepositories default/git-"+team, "helmcharts default/default-hr-"+team,
			"kustomizations default/ks-"+team, "helmreleases default/hr-"+team, "applications argocd/app-"+team) {
			if !written[id] {
				f.Errorf("no controller wrote %s", id)
			}
		}
	}
}

func (f *fleet) hasALeaseForEachDeployment() {
	var leases coordinationv1.LeaseList
	f.must(f.env.Client.List(f.Context(), &leases, client.InNamespace(meta.DefaultNamespace)))
	if want := len(teams) * len(shardedComponents); len(leases.Items) != want {
		f.Errorf("there are %d Leases, want %d", len(leases.Items), want)
	}
}

func (f *fleet) appliedUIDs() map[string]types.UID {
	uids := map[string]types.UID{}
	for _, team := range teams {
		for _, id := range appliedFor(team) {
			object, err := f.get(id)
			f.must(err)
			uids[id] = object.GetUID()
		}
	}
	return uids
}
