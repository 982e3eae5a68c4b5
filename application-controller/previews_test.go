package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/giteaserver"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

const previewSet = `
{apiVersion: v1, kind: Secret, metadata: {name: "@ns@-gitea", labels: {argocd.argoproj.io/secret-type: repository}},
  stringData: {url: %[1]q, username: %[2]q, password: %[3]q}}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: "@ns@-previews"}
spec:
  goTemplate: true
  generators:
    - pullRequest:
        gitea: {api: %[4]q, owner: %[2]q, repo: shop, tokenRef: {secretName: "@ns@-gitea", key: password}}
        requeueAfterSeconds: 1
  template:
    metadata: {name: "@ns@-{{.branch_slug}}", annotations: {title: "{{.title}}"}}
    spec:
      project: default
      source: {repoURL: %[1]q, targetRevision: "{{.head_sha}}", path: app}
      destination: {server: "https://kubernetes.default.svc", namespace: "@ns@"}
      syncPolicy: {automated: {prune: true}}
`

func TestAPullRequestHasAPreviewWhileItIsOpen(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	gitea, err := giteaserver.Start(ctx)
	f.Must(err)
	t.Cleanup(gitea.Stop)
	repo, err := gitea.CreateRepo(ctx, "shop")
	f.Must(err)
	push := func(branch, value string) string {
		commit, err := repo.PushBranch(ctx, branch, "A change", files{"app/shop.yaml": configMap("shop", value)})
		f.Must(err)
		return commit
	}
	push("main", "released")

	// The front answers as an ingress does whose service is gone.
	var down atomic.Bool
	behind, err := url.Parse(gitea.URL)
	f.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "no available server", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	f.declare(fmt.Sprintf(previewSet, repo.URL, gitea.Username, gitea.Token, front.URL))

	const title = `Say "hello" to {{.branch}}`
	commit := push("feat/cart", "first")
	number, err := repo.OpenPullRequest(ctx, "feat/cart", title, "")
	f.Must(err)
	preview := f.synced("feat-cart", commit)
	f.Equal("the title", preview.Annotations["title"], title)
	f.valueIs("shop", "first")

	f.synced("feat-cart", push("feat/cart", "second"))
	f.valueIs("shop", "second")

	down.Store(true)
	testenv.Eventually(t, func() error {
		var set argov1.ApplicationSet
		f.Must(env.Client.Get(ctx, client.ObjectKey{Namespace: f.control.NS, Name: f.name("previews")}, &set))
		ready := lifecycle.Ready(&set)
		return testenv.Want(!lifecycle.IsReady(&set) && ready != nil && strings.Contains(ready.Message, "503 Service Unavailable"), "the set to report the host, not %v", ready)
	})
	kept := f.control.Exists(argov1.ApplicationKind, preview.Name)
	f.Equal("the same Application stays", kept.GetUID() == preview.UID && kept.GetDeletionTimestamp() == nil, true)
	f.valueIs("shop", "second")

	f.Must(repo.ClosePullRequest(ctx, number))
	down.Store(false)
	f.control.Goes(argov1.ApplicationKind, preview.Name)
	f.Goes("ConfigMap", "shop")
	f.control.Remove(argov1.ApplicationSetKind, f.name("previews"))
}
