//go:build browser

package browser

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/chatserver"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/registryserver"
	"github.com/winchcd/winch/internal/testenv"
)

const shopNamespace = "shop"

// workload fills testdata/workload.yaml.
type workload struct {
	Name, Version, Note string
	Replicas, Wave      int
	Crashes             bool
}

func (h harness) fill(name string, values any) string {
	parsed, err := template.New(name).Delims("[[", "]]").ParseFiles(filepath.Join("testdata", name))
	h.must(err)
	var filled strings.Builder
	h.must(parsed.Execute(&filled, values))
	return filled.String()
}

func (h harness) apply(name string, values any) {
	h.stack.MustApply(h.T, shopNamespace, h.fill(name, values))
}

// folders gives each workload one.
func (h harness) folders(all ...workload) map[string]string {
	files := map[string]string{}
	for _, each := range all {
		files[each.Name+"/workload.yaml"] = h.fill("workload.yaml", each)
	}
	return files
}

func (h harness) publish(repo *gitserver.Repo, author, subject string, files map[string]string) {
	repo.Env = []string{"GIT_AUTHOR_NAME=" + author, "GIT_AUTHOR_EMAIL=" + strings.ToLower(strings.Fields(author)[0]) + "@example.com"}
	_, err := repo.Publish(subject, files)
	h.must(err)
}

func (h harness) newRepo(name, subject string, files map[string]string) *gitserver.Repo {
	repo, err := h.stack.Git.NewRepo(name)
	h.must(err)
	h.publish(repo, "Ada Okafor", subject, files)
	return repo
}

func (h harness) patch(object client.Object, manager, patch string) {
	h.Helper()
	h.must(h.stack.Client.Patch(h.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(manager)))
}

func inShop(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: shopNamespace, Name: name}
}

// seed makes a fleet that is in every state, and returns the work tree of checkout.
// The specs change only checkout, storefront and guestbook.
func (h harness) seed() string {
	shop := h.newRepo("shop", "Add the shop's services", h.folders(
		workload{Name: "storefront", Version: "5.12.0", Replicas: 2}, workload{Name: "payments", Version: "2.3.1", Replicas: 2},
		workload{Name: "ledger", Version: "1.8.2", Replicas: 1}, workload{Name: "search", Version: "3.0.4", Replicas: 1},
		workload{Name: "receipts", Version: "0.9.0"}, workload{Name: "reports", Version: "1.1.0"},
	))
	files := h.folders(workload{Name: "checkout", Version: "4.1.0", Replicas: 1, Wave: 1})
	files["checkout/hooks.yaml"] = h.fill("hooks.yaml", nil)
	checkout := h.newRepo("checkout", "Release checkout 4.1.0", files)
	h.newRepo("guestbook", "Greet "+markup, h.folders(workload{Name: "guestbook", Version: "1.0.0", Replicas: 1, Note: markup}))
	h.newRepo("catalog", "Add the catalogue", h.folders(
		workload{Name: "catalog", Version: "7.2.0", Replicas: 1}, workload{Name: "status-page", Version: "1.4.0"},
	))
	h.newRepo("platform", "Add the platform's charts", h.platform())
	h.apply("fleet.yaml", h.surroundings())
	h.stack.MustApply(h.T, shopNamespace, stack.Receiver("shop"))
	h.await(map[string]string{
		"storefront": "Synced Healthy", "payments": "Synced Healthy", "ledger": "Synced Healthy", "search": "Synced Healthy",
		"reports": "Synced Healthy", "checkout": "Synced Healthy Succeeded",
	})

	for _, name := range []string{"ledger", "checkout"} {
		h.patch(&kustomizev1.Kustomization{ObjectMeta: inShop(name)}, "setup", `{"spec": {"sync": {"mode": "Manual"}}}`)
	}
	h.patch(&kustomizev1.Kustomization{ObjectMeta: inShop("reports")}, "setup", `{"spec": {"suspend": true}}`)
	h.publish(shop, "Olga Marín", "Release payments 2.4.0 and ledger 1.9.0", h.folders(
		workload{Name: "payments", Version: "2.4.0", Replicas: 2, Crashes: true}, workload{Name: "ledger", Version: "1.9.0", Replicas: 3},
		workload{Name: "receipts", Version: "0.9.1"},
	))
	h.patch(&sourcev1.GitRepository{ObjectMeta: inShop("shop")}, "setup",
		fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, meta.RequestedAtAnnotation, time.Now()))
	h.await(map[string]string{"ledger": "OutOfSync", "search": "Synced Healthy"})
	h.patch(&appsv1.Deployment{ObjectMeta: inShop("search")}, "kubectl-edit", `{"spec": {"replicas": 2}}`)
	return checkout.Dir
}

// awaitFleet waits until what seed began has come to rest.
func (h harness) awaitFleet() {
	h.await(map[string]string{
		"payments": "Degraded", "ledger": "OutOfSync",
		"search": "OutOfSync Healthy", "receipts": meta.DependencyNotReadyReason, "guestbook": "Synced Healthy", "ingress": "Synced Healthy",
		"catalog": "Synced Healthy", "status-page-eu": "Synced Healthy", "edge-cache": argov1.ClusterUnreachableReason,
	})
}

func (h harness) platform() map[string]string {
	files := map[string]string{"releases/all.yaml": h.fill("releases.yaml", nil)}
	for name, version := range map[string]string{"certificates": "1.19.1", "ingress": "4.13.2", "postgres": "16.7.4"} {
		maps.Copy(files, map[string]string{
			"charts/" + name + "/Chart.yaml":         fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version),
			"charts/" + name + "/templates/all.yaml": h.fill("workload.yaml", workload{Name: name, Version: version, Replicas: 1}),
		})
	}
	return files
}

// surroundings starts what the fleet refers to. Its second cluster is the first, by another address.
func (h harness) surroundings() map[string]string {
	registry, err := registryserver.Start(h.Context(), registryserver.Options{})
	h.must(err)
	h.Cleanup(func() { _ = registry.Close() })
	_, err = registry.Push(h.Context(), "storefront", "5.12.0", registryserver.Files(nil))
	h.must(err)
	slack, err := chatserver.StartSlack()
	h.must(err)
	h.Cleanup(slack.Close)
	// Nothing trusts its certificate.
	edge := httptest.NewUnstartedServer(http.NotFoundHandler())
	edge.Config.ErrorLog = log.New(io.Discard, "", 0)
	edge.StartTLS()
	h.Cleanup(edge.Close)
	admin := h.stack.Config
	credentials, err := json.Marshal(map[string]any{"tlsClientConfig": map[string][]byte{"caData": admin.CAData, "certData": admin.CertData, "keyData": admin.KeyData}})
	h.must(err)
	return map[string]string{
		"Git": h.stack.Git.URL, "Registry": registry.Host, "Slack": slack.WebhookURL(), "Edge": edge.URL, "Server": admin.Host, "Credentials": string(credentials),
	}
}

// await waits until the state of each named application has the given words.
func (h harness) await(wanted map[string]string) {
	h.Helper()
	ctx := h.Context()
	testenv.Eventually(h.T, func() error {
		states := map[string]string{}
		var kustomizations kustomizev1.KustomizationList
		var releases helmv2.HelmReleaseList
		var applications argov1.ApplicationList
		h.must(errors.Join(h.stack.Seen.List(ctx, &kustomizations), h.stack.Seen.List(ctx, &releases), h.stack.Seen.List(ctx, &applications)))
		for _, each := range kustomizations.Items {
			states[each.Name] = stateOf(each.Status.Delivery, each.CommonStatus())
		}
		for _, each := range releases.Items {
			states[each.Name] = stateOf(each.Status.Delivery, each.CommonStatus())
		}
		for _, each := range applications.Items {
			states[each.Name] = stateOf(each.Status.Winch.Delivery, each.CommonStatus())
		}
		for name, words := range wanted {
			if !strings.Contains(states[name], words) {
				return fmt.Errorf("%s is not %s, but %s", name, words, states[name])
			}
		}
		return nil
	})
}

func stateOf(delivery meta.Delivery, status *meta.Status) (state string) {
	if delivery.Sync != nil && delivery.Health != nil && len(delivery.Syncs) > 0 {
		state = fmt.Sprintf("%s %s %s ", delivery.Sync.Status, delivery.Health.Status, delivery.Syncs[0].Result)
	}
	if ready := apimeta.FindStatusCondition(status.Conditions, meta.ReadyCondition); ready != nil {
		state += ready.Reason + ": " + ready.Message
	}
	return state
}
