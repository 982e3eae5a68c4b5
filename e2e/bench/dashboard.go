package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/browser"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testenv"
)

// listedPerApp makes 2,000 applications of the standard size.
const listedPerApp = 10

const accountWithRole = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bench-%[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: flux-system}]`

// dashboard has a cluster of its own, where no controller would correct the statuses that it writes.
func (b *bench) dashboard(ctx context.Context) ([]row, error) {
	env, err := testenv.Start(ctx, controlplane.Options{})
	if err != nil {
		return nil, err
	}
	defer env.Stop()
	names := make([]string, listedPerApp*len(b.apps))
	for i := range names {
		names[i] = appName(i)
	}
	if err := inParallel(names, func(name string) error { return createSynced(ctx, env, name) }); err != nil {
		return nil, err
	}
	addr, err := process.FreeAddr(ctx)
	if err != nil {
		return nil, err
	}
	// It does not start without a provider, which it asks only when someone signs in.
	server, err := browser.StartDashboard(ctx, env, addr, fmt.Sprintf(`[{name: unused, oidc: {issuer: "http://%s/unused", clientID: unused}}]`, addr), nil)
	if err != nil {
		return nil, err
	}
	defer server.Kill()

	script, err := browser.Node(ctx, "e2e/bench.ts", "http://"+addr, env.Config.Host, strconv.Itoa(len(names)))
	if err != nil {
		return nil, err
	}
	// The viewer looks, and the writer stands in for a controller.
	for _, account := range []struct{ name, role, variable string }{
		{"viewer", "winch-dashboard-viewer", "VIEWER_TOKEN"}, {"writer", "cluster-admin", "WRITER_TOKEN"},
	} {
		token, err := tokenWithRole(ctx, env, account.name, account.role)
		if err != nil {
			return nil, err
		}
		script.Env = append(script.Env, account.variable+"="+token)
	}
	output, err := script.Output()
	if err != nil {
		return nil, fmt.Errorf("dashboard/web/e2e/bench.ts: %w", err)
	}
	var milliseconds struct{ Usable, Shown []float64 }
	if err := json.Unmarshal(output, &milliseconds); err != nil {
		return nil, err
	}
	timed := func(title string, samples []float64) row {
		slices.Sort(samples)
		return row{title: title, time: time.Duration(samples[len(samples)/2] * float64(time.Millisecond)), maxTime: time.Second}
	}
	return []row{
		timed(fmt.Sprintf("The dashboard's overview of %d is usable", len(names)), milliseconds.Usable),
		timed("A change shows in it", milliseconds.Shown),
	}, nil
}

// createSynced makes a Kustomization with the status that its first sync would leave.
func createSynced(ctx context.Context, env *testenv.Env, name string) error {
	k := stack.Kustomization(name, &gitserver.Repo{Name: appNamespace}, "./"+name)
	if err := env.Client.Create(ctx, k); err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(name))
	revision, digest := fmt.Sprintf("main@sha1:%x", hash[:20]), fmt.Sprintf("sha256:%x", hash)
	status := fmt.Appendf(nil, `{"status": {"observedGeneration": 1, "lastAppliedRevision": %[1]q,
		"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1, "reason": "ReconciliationSucceeded",
			"message": "Applied revision: %[1]s", "lastTransitionTime": %[3]q}],
		"sync": {"status": "Synced", "revision": %[1]q, "digest": %[2]q}, "health": {"status": "Healthy"},
		"syncs": [{"id": 1, "trigger": "Auto", "result": "Succeeded", "digest": %[2]q, "startedAt": %[3]q, "finishedAt": %[3]q,
			"artifact": {"revision": %[1]q, "digest": %[2]q, "path": "apps.tar.gz", "url": "http://source.invalid/apps.tar.gz"}}]}}`, revision, digest, time.Now().Format(time.RFC3339))
	return env.Client.Status().Patch(ctx, k, client.RawPatch(types.MergePatchType, status))
}

func tokenWithRole(ctx context.Context, env *testenv.Env, name, role string) (string, error) {
	if err := env.ApplyIn(ctx, meta.DefaultNamespace, fmt.Appendf(nil, accountWithRole, name, role)); err != nil {
		return "", err
	}
	var request authenticationv1.TokenRequest
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: meta.DefaultNamespace, Name: name}}
	err := env.Client.SubResource("token").Create(ctx, account, &request)
	return request.Status.Token, err
}
