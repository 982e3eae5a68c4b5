package flow

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/chatserver"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func TestAReceiverRefreshesAnApplicationAndAnAlertTellsOfIt(t *testing.T) {
	t.Parallel()
	s := startStack(t, controlplane.Options{})
	n := &notified{world: &world{T: t, env: s.Env}, stack: s}
	n.must(s.StartAllControllers(t.Context()))
	var err error
	n.slack, err = chatserver.StartSlack()
	n.must(err)
	t.Cleanup(n.slack.Close)
	repo, err := s.Git.NewRepo("shop")
	n.must(err)
	push := func(subject, manifests string) string {
		commit, err := repo.Publish(subject, map[string]string{"app/all.yaml": manifests})
		n.must(err)
		return commit
	}
	s.MustApply(t, argov1.DefaultControlNamespace, strings.Replace(stack.Receiver("shop"), "kind: GitRepository", "apiVersion: argoproj.io/v1alpha1, kind: Application", 1)+fmt.Sprintf(`
---
{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Provider, metadata: {name: slack}, spec: {type: slack, address: %q}}
---
{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Alert, metadata: {name: slack}, spec: {providerRef: {name: slack}, eventSources: [{kind: Application, name: "*"}]}}`,
		n.slack.WebhookURL()))
	webhook, err := s.ReceiverURL(t.Context(), client.ObjectKey{Namespace: argov1.DefaultControlNamespace, Name: "shop"})
	n.must(err)

	first := push("Add a", configMaps("a"))
	n.must(s.Client.Create(t.Context(), stack.Application("shop", repo, "app", meta.DefaultNamespace)))
	testenv.Eventually(t, func() error { return s.Synced(t.Context(), first, 1) })
	n.slackGets("application/shop.argocd", first, "Add a")

	// A poll would find the commit too, but only a request leaves its token.
	broken := push("Break it", configMaps("a")+"\tbroken: [")
	n.must(stack.SendPush(t.Context(), webhook, broken))
	n.slackGets("application/shop.argocd", "(danger)", "all.yaml", broken)
	testenv.Eventually(t, func() error {
		apps, err := s.Applications(t.Context())
		n.must(err)
		return testenv.Want(apps[0].Status.Winch.LastHandledReconcileAt != "", "the webhook's request answered")
	})
}
