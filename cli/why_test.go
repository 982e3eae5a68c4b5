package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/chatserver"
)

func podIsWaiting(reason, message string) string {
	return fmt.Sprintf("{containerStatuses: [{name: c, image: i, imageID: '', ready: false, restartCount: 0, state: {waiting: {reason: %s, message: %q}}}]}", reason, message)
}

const podHasFailed = "{phase: Failed, containerStatuses: [{name: c, image: i, imageID: '', ready: false, restartCount: 0, state: {terminated: {exitCode: 3, reason: Error}}}]}"

func (s *stage) warnOf(id, reason, message string) {
	about := s.liveObject(id)
	env.MustApply(s.t, s.namespace, fmt.Sprintf(
		"{apiVersion: v1, kind: Event, metadata: {name: %s}, type: Warning, reason: %s, message: %q, involvedObject: {kind: %s, namespace: %s, name: %[1]s, uid: %[6]s}}",
		about.GetName(), reason, message, about.GetKind(), s.namespace, about.GetUID()))
}

func TestWhyGoesDownToTheContainer(t *testing.T) {
	p := newProject(t, "", only(configMap("first", "")), "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {host: private-host.invalid}}")
	p.publishOnly("Nest", files{
		"apps/nested.yaml": p.nestedKustomization("shop", "dependsOn: [{name: infra}]") +
			p.nestedKustomization("infra", "wait: true, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"),
		"shop/all.yaml": configMap("shop", ""), "infra/all.yaml": webDeployment,
	})
	p.rollOutWeb("")
	p.stageStatus("v1 Pod web-1-a", podIsWaiting("ImagePullBackOff", "cannot pull private-host.invalid/web"))
	const want = "Pod/NS/web-1-a: container c: ImagePullBackOff: cannot pull ***/web\n" +
		"  via Kustomization/NS/shop > Kustomization/NS/infra > Deployment/NS/web > ReplicaSet/NS/web-1; check the image's name, tag and pull secret\n"
	wantOutput(t, p.answers("why ks shop", 1, want), want)
	p.answers("why ks app", 1, "Pod/NS/web-1-a: ", "via Kustomization/NS/app > ")
	lacks(t, p.answers("why ks shop -o json", 1, `"well": false`, `"reason": "ImagePullBackOff"`, `"container": "c"`), "private-host")

	user := p.userWith(readsWinchOnly)
	p.answersTo(user, "why ks infra", 1, "Kustomization/NS/infra: Running health checks", "warning: Deployment/NS/web: it cannot be read: ", "forbidden")
	p.userWith(readsWinchOnly + ", {apiGroups: [apps], resources: ['*'], verbs: [get, list]}")
	p.answersTo(user, "why ks infra", 1, "Deployment/NS/web: it is not ready", "warning: ReplicaSet/NS/web-1: its pods cannot be read")
	p.userWith(readsWinchOnly + ", {apiGroups: [apps, ''], resources: [deployments, replicasets, pods], verbs: [get, list]}")
	lacks(t, p.answersTo(user, "why ks infra", 1, "ImagePullBackOff: (its message is left out"), "private-host")

	p.stageStatus("apps/v1 Deployment web", webIsUp)
	p.answers("why ks shop", 0, "is healthy")
	p.answers("why ks app", 0, "is healthy")
}

func TestWhyExplainsEachStateOfAPod(t *testing.T) {
	const (
		pod       = "v1 Pod web-1-a"
		withClaim = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	)
	unschedulable := func(message string) string {
		return fmt.Sprintf(`{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]}`, message)
	}
	for name, c := range map[string]struct {
		spec, status string
		more         func(*stage)
		want         string
	}{
		"crash": {
			status: `{containerStatuses: [{name: c, image: i, imageID: '', ready: false, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}},
  lastState: {terminated: {exitCode: 137, reason: OOMKilled, message: hunter2}}}]}`,
			want: "code 137 (OOMKilled)\n  via Deployment/NS/web > ReplicaSet/NS/web-1; see `kubectl logs web-1-a -n NS -c c --previous`\n",
		},
		"config": {status: podIsWaiting("CreateContainerConfigError", `secret "db" not found`), want: `Pod/NS/web-1-a: container c: CreateContainerConfigError: secret "db" not found`},
		"mount": {
			status: podIsWaiting("ContainerCreating", ""), want: `Pod/NS/web-1-a: FailedMount: configmap "settings" not found`,
			more: func(s *stage) { s.warnOf(pod, "FailedMount", `configmap "settings" not found`) },
		},
		"probe": {
			status: "{containerStatuses: [{name: c, image: i, imageID: '', ready: false, restartCount: 0, state: {running: {}}}]}",
			more:   func(s *stage) { s.warnOf(pod, "Unhealthy", "Readiness probe failed: password hunter2 was refused") },
			want:   "container c is running, and is not ready: Readiness probe failed\n",
		},
		"room":     {spec: withClaim, status: unschedulable("0/3 nodes: Insufficient cpu"), want: "Pod/NS/web-1-a: Unschedulable: 0/3 nodes: Insufficient cpu"},
		"no claim": {spec: withClaim, status: unschedulable(`persistentvolumeclaim "data" not found`), want: "PersistentVolumeClaim/NS/data: it does not exist"},
		"unbound": {
			spec: withClaim, status: unschedulable("pod has unbound immediate PersistentVolumeClaims"),
			more: func(s *stage) {
				env.MustApply(s.t, s.namespace, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
				s.warnOf("v1 PersistentVolumeClaim data", "ProvisioningFailed", `storageclass "fast" not found`)
			},
			want: `PersistentVolumeClaim/NS/data: it is not bound to a volume: ProvisioningFailed: storageclass "fast" not found`,
		},
		"quota": {
			status: "{}", want: "ReplicaSet/NS/web-1: its pods cannot be created: exceeded quota",
			more: func(s *stage) {
				s.stageStatus("apps/v1 ReplicaSet web-1", `{replicas: 0, conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: exceeded quota}]}`)
			},
		},
		"an earlier rollout": {
			status: podIsWaiting("ErrImagePull", "gone"), want: "Deployment/NS/web: it is not ready",
			more: func(s *stage) {
				(&project{stage: s}).kubectl("annotate deployment web deployment.kubernetes.io/revision=2")
			},
		},
		"escapes": {status: podIsWaiting("InvalidImageName", "a\x1b[2Jb\nc"), want: "InvalidImageName: a\uFFFD[2Jb c\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &stage{t: t, namespace: env.Namespace(t)}
			env.MustApply(t, s.namespace, webDeployment)
			s.rollOutWeb(c.spec)
			if s.stageStatus(pod, c.status); c.more != nil {
				c.more(s)
			}
			lacks(t, s.answers("why deploy web", 1, c.want), "hunter2")
		})
	}
}

func TestWhyFindsAFailedHook(t *testing.T) {
	t.Parallel()
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {%s}}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}"
	fail := func(s *stage, applier, via string) {
		uid := s.liveObject("batch/v1 Job migrate").GetUID()
		s.addOwnedPod("migrate-a", "batch/v1 Job migrate", fmt.Sprintf("batch.kubernetes.io/controller-uid: %s", uid), "")
		s.stageStatus("v1 Pod migrate-a", podHasFailed)
		s.stageStatus("batch/v1 Job migrate", `{startTime: "2026-01-01T00:00:00Z", failed: 1, conditions: [
  {type: FailureTarget, status: "True", reason: BackoffLimitExceeded}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]}`)
		s.answers("get "+applier, 0, "BackoffLimitExceeded")
		s.answers("why "+applier, 1, "Pod/NS/migrate-a: container c exited with code 3 (Error)\n  via "+via+" > Job/NS/migrate; see `kubectl logs migrate-a -n NS -c c`")
		(&project{stage: s}).kubectl("delete job migrate --cascade=background")
		s.answers("why "+applier, 1, via+": ", "BackoffLimitExceeded")
	}
	t.Run("Kustomization", func(t *testing.T) {
		p := newProject(t, "", only(configMap("a", "")), "")
		p.publishOnly("Migrate", files{"apps/job.yaml": fmt.Sprintf(job, "argocd.argoproj.io/hook: PreSync")})
		fail(p.stage, "ks app", "Kustomization/NS/app")
	})
	t.Run("HelmRelease", func(t *testing.T) {
		p := newHelmProject(t, "", "")
		p.publishWith("1.1.0", files{"templates/job.yaml": fmt.Sprintf(job, "helm.sh/hook: pre-upgrade")})
		p.winch("reconcile source helm charts").succeeds()
		fail(p.stage, "hr app", "HelmRelease/NS/app")
	})
}

func TestWhyNamesWhatHoldsAKustomization(t *testing.T) {
	p := newProject(t, "sync: {selfHeal: false}", only(configMap("a", "v: one")), "")
	p.kubectl(`patch configmap a -p {"data":{"v":"edited"}}`)
	p.answers("why ks app", 1, "drift is not healed: ConfigMap/NS/a was changed (/data/v) by kubectl-patch", "`winch sync kustomization app -n NS` undoes it")
	p.answers("trace cm/a", 0, "Drift:      ConfigMap/NS/a was changed")

	p.kustomization.edit(`{"spec":{"sync":{"mode":"Manual","selfHeal":true}}}`)
	p.winch("reconcile ks app").succeeds()
	confirmed := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}}\n"
	p.publishOnly("Change a", only(configMap("a", "v: two")+confirmed))
	p.answers("why ks app", 1, "awaits approval", "`winch sync kustomization app -n NS` shows the change")

	p.kustomization.edit(`{"spec":{"sync":{"mode":"Auto","windows":[{"kind":"Deny","schedule":"* * * * *","duration":"1h"}]}}}`)
	p.answers("why ks app", 1, "awaits a sync window")
	p.kustomization.edit(`{"spec":{"sync":null}}`)
	p.answers("why ks app", 0, "is healthy")

	p.publishOnly("Drop b", only(configMap("a", "v: three")))
	p.answers("why ks app", 1, "ConfigMap/NS/b is not pruned because", "--prune --dry-run")
	p.winch("rollback ks app --to 1").succeeds()
	p.answers("why ks app", 1, "Held at revision", "end the hold with")

	p.publishOnly("Drop all", only(""))
	p.answers("why ks app", 1, "renders no objects")
	p.publishOnly("Break", only("kind: ["))
	p.answers("why ks app", 1, "Kustomization/NS/app: ", "all.yaml")
	p.winch("suspend ks app").succeeds()
	p.answers("why ks app", 1, "it is suspended, and was failing: ", "`winch resume kustomization app -n NS`")
}

func TestWhyFollowsDependencies(t *testing.T) {
	p := newProject(t, "", files{"apps/a.yaml": configMap("a", ""), "one/b.yaml": configMap("b", ""), "two/c.yaml": configMap("c", "")}, "")
	apply := func(name, spec string) { env.MustApply(t, p.namespace, p.nestedKustomization(name, spec)) }
	apply("one", "dependsOn: [{name: app}, {name: two}]")
	p.answers("why ks one", 1, "Kustomization/NS/two: it does not exist\n  via Kustomization/NS/one; create it")
	apply("two", "dependsOn: [{name: one}]")
	p.answers("why ks one", 1, "NS/one -> ", "remove one of the dependsOn entries")

	apply("two", "dependsOn: [{kind: HelmRelease, name: app}]")
	refuses := httptest.NewServer(http.NotFoundHandler())
	defer refuses.Close()
	env.MustApply(t, p.namespace, releaseManifest(anyVersion, ""))
	const way = "via Kustomization/NS/one > Kustomization/NS/two > HelmRelease/NS/app > HelmChart/NS/NS-app;"
	p.answers("why ks one", 1, "HelmRepository/NS/charts: it does not exist", way)
	env.MustApply(t, p.namespace, fmt.Sprintf(
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, labels: {%s}}, spec: {interval: 1h, url: %q}}", realLabel, refuses.URL))
	p.answers("why ks one", 1, "HelmRepository/NS/charts: ", "404", way)

	apply("two", `dependsOn: [{name: app, readyExpr: "dep.metadata.name == 'other'"}]`)
	p.answers("why ks one", 1, "Kustomization/NS/two: dependency 'NS/app' is not ready according to its readyExpr")

	// A dependency that is Ready still holds others back while it waits for an approval.
	apply("two", "dependsOn: [{name: app}]")
	p.answers("why ks one", 0, "is healthy")
	p.kustomization.edit(`{"spec":{"sync":{"mode":"Manual"}}}`)
	p.winch("reconcile ks app").succeeds()
	p.publishOnly("Change both", files{"apps/a.yaml": configMap("a", "v: two"), "two/c.yaml": configMap("c", "v: two")})
	p.answers("why ks two", 1, "Kustomization/NS/app: Revision ", "awaits approval", "via Kustomization/NS/two;")
}

func TestWhySeesAParentAndChildWaitForEachOther(t *testing.T) {
	p := newProject(t, "wait: true", only(configMap("a", "")), "")
	p.publishOnly("Nest", files{"apps/child.yaml": p.nestedKustomization("child", "dependsOn: [{name: app}]"), "child/b.yaml": configMap("b", "")})
	p.answers("why ks app", 1, "each of these waits for the next: Kustomization/NS/app -> Kustomization/NS/child -> Kustomization/NS/app")
}

func TestWhyExplainsAStuckDeletion(t *testing.T) {
	p := newProject(t, "deletionPolicy: WaitForTermination", only("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [example.com/hold]}}"), "")
	p.kustomization.edit(`{"metadata":{"finalizers":["finalizers.fluxcd.io","example.com/backup"]}}`)
	p.kubectl("delete kustomization app --wait=false")
	p.answers("why ks app", 1, "ConfigMap/NS/a: it has been terminating since ", "example.com/hold\n  via Kustomization/NS/app;")
	p.kubectl(`patch configmap a --type=merge -p {"metadata":{"finalizers":null}}`)
	p.answers("why ks app", 1, "Kustomization/NS/app: it has been terminating since ", "the finalizers example.com/backup\n")
}

func TestWhyDoesNotTakeSilenceForHealth(t *testing.T) {
	s := newStage(t)
	s.answers("why source git app", 0, "GitRepository/NS/app is healthy: stored")
	s.answers("why ks app", 0, "is healthy")
	user := s.userWith("{apiGroups: [kustomize.toolkit.fluxcd.io], resources: ['*'], verbs: [get]}")
	s.answersTo(user, "why ks app", 1, "GitRepository/NS/app: it cannot be read: ", "ask for that right")

	// Flux leaves no status.health.
	s.kustomization.deliver(meta.Delivery{Inventory: s.inventoryOf("NS_a__ConfigMap", "NS_done_batch_Job")})
	lacks(t, s.answers("why ks app --all", 1, "ConfigMap/NS/a: it does not exist"), "Job")
	s.kustomization.deliver(meta.Delivery{Inventory: s.inventoryOf()})

	s.source.report("", "False", "cannot fetch https://bot:hunter2@git.invalid/app", oldRevision)
	lacks(t, s.answers("why ks app", 1, "GitRepository/NS/app: cannot fetch https://***@git.invalid/app\n  via Kustomization/NS/app;"), "hunter2")
	s.kustomization.report("", "False", "bad YAML "+strings.Repeat("x", longestCauseShown)+" end", oldRevision)
	lacks(t, s.answers("why ks app", 1, "Kustomization/NS/app: bad YAML", "--all shows 1 more"), " end", "GitRepository")
	s.answers("why ks app --all", 1, " end\n", "GitRepository/NS/app: cannot fetch")

	s.kustomization.report("", "True", "Applied", oldRevision)
	s.source.report("", "True", "stored", newRevision)
	s.answers("why ks app", 1, "kustomize-controller has not seen revision main@sha1:bbbbbbbb of GitRepository/NS/app")
	s.kustomization.edit(`{"spec":{"path":"./other"}}`)
	s.answers("why ks app", 1, "kustomize-controller has not seen its latest spec\n  `winch check`")
	env.MustApply(t, s.namespace, winchLookalike)
	s.answers("why ks app", 1, "Deployment/NS/kustomize-controller: it is scaled to zero")
}

func TestWhyFollowsImagePoliciesAndAlerts(t *testing.T) {
	s := newStage(t)
	env.MustApply(t, s.namespace, fmt.Sprintf(`
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: shop, labels: {%s}}
spec: {imageRepositoryRef: {name: shop}, policy: {semver: {range: 1.x}}}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata: {name: shop}
spec: {interval: 1h, sourceRef: {kind: GitRepository, name: app}}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata: {name: lost}
spec: {providerRef: {name: absent}, eventSources: [{kind: Kustomization, name: app}]}`, realLabel))
	s.answers("why image policy shop", 1, "ImageRepository/NS/shop: it does not exist\n  via ImagePolicy/NS/shop;")
	env.MustApply(t, s.namespace, fmt.Sprintf(
		"{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageRepository, metadata: {name: shop, labels: {%s}}, spec: {interval: 1h, image: 'registry.invalid/shop:tag'}}", realLabel))
	s.stageStatus("image.toolkit.fluxcd.io/v1 ImageUpdateAutomation shop",
		`{conditions: [{type: Ready, status: "True", reason: Succeeded, message: done, observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`)
	s.answers("why image update shop", 1, "ImageRepository/NS/shop: spec.image", "via ImageUpdateAutomation/NS/shop > ImagePolicy/NS/shop;")

	s.answers("why alert lost", 1, "Provider/NS/absent: it does not exist")
	slack, err := chatserver.StartSlack()
	check(t, err)
	defer slack.Close()
	s.addAlert("", "address: "+slack.APIURL()+", channel: "+chatserver.Channel)
	s.answers("why alert chat", 0, "nothing is known to be wrong")
	s.stageStatus("notification.toolkit.fluxcd.io/v1beta3 Alert chat", "{lastTest: {id: a, delivered: false, answer: is_archived}}")
	s.answers("why alert chat", 1, "its last test was not delivered: is_archived", "`winch test alert chat -n NS`")
	(&project{stage: s}).kubectl("delete secret chat")
	s.answers("why alert chat", 1, "Secret/NS/chat: it does not exist\n  via Alert/NS/chat > Provider/NS/chat;")

	env.MustApply(t, s.namespace, fmt.Sprintf(
		"{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Provider, metadata: {name: absent, labels: {%s}}, spec: {type: nats}}", realLabel))
	s.answers("why alert lost", 1, "Provider/NS/absent: ", "not supported")
}

func TestWhySeesThatAControllerIsDown(t *testing.T) {
	s := newStage(t)
	env.MustApply(t, s.namespace, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: kustomize-controller}, spec: {replicas: 0, "+webTemplate+"}}")
	s.answers("why ks app", 0, "is healthy") // That one is another project's.

	env.MustApply(t, s.namespace, strings.NewReplacer("kustomize-", "source-", "replicas: 0", "replicas: 2").Replace(winchLookalike))
	s.answers("why ks app", 1, "Deployment/NS/source-controller: none of its pods is available\n  via Kustomization/NS/app > GitRepository/NS/app; `winch check`")
	s.answersTo(s.userWith(readsWinchOnly), "why ks app", 0, "is healthy")
	s.stageStatus("apps/v1 Deployment source-controller", "{replicas: 2, readyReplicas: 1, availableReplicas: 1}")
	s.answers("why ks app", 0, "is healthy")

	check(t, env.Client.Delete(t.Context(), s.liveObject("apps/v1 Deployment kustomize-controller")))
	env.MustApply(t, s.namespace, winchLookalike)
	s.answers("why ks app", 1, "Deployment/NS/kustomize-controller: it is scaled to zero")
	s.kustomization.edit(`{"metadata": {"labels": {"sharding.fluxcd.io/key": "one"}}}`)
	s.answers("why ks app", 0, "is healthy")
}
