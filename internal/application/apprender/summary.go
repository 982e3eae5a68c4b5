package apprender

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/plan"
)

const (
	linkPrefix         = "link.argocd.argoproj.io/"
	ignoreDefaultLinks = "argocd.argoproj.io/ignore-default-links"
	// These keep the summary small enough for a status.
	maxSummaryEntries = 200
	maxSummaryLength  = 1000
)

// summarize leaves out hooks, which do not stay, and Secrets.
func summarize(manifests []plan.Manifest) argov1.Summary {
	images, urls := map[string]bool{}, map[string]bool{}
	for _, m := range manifests {
		isIngress := m.ID.Group == networkingv1.GroupName && m.ID.Kind == "Ingress"
		matters := isIngress || bytes.Contains(m.JSON, []byte(`"containers"`)) || bytes.Contains(m.JSON, []byte(linkPrefix))
		var fields map[string]any
		if !matters || m.Hook != nil || m.ID.Kind == "Secret" || m.ID.IsCRD() || json.Unmarshal(m.JSON, &fields) != nil {
			continue
		}
		addImages(images, fields["spec"])
		annotations := table(table(fields["metadata"])["annotations"])
		for key, value := range annotations {
			if link, _ := value.(string); strings.HasPrefix(key, linkPrefix) && (strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://")) {
				urls[link] = true
			}
		}
		var ingress networkingv1.Ingress
		if isIngress && annotations[ignoreDefaultLinks] != "true" && json.Unmarshal(m.JSON, &ingress) == nil {
			addIngress(urls, ingress.Spec)
		}
	}
	return argov1.Summary{Images: bounded(images), ExternalURLs: bounded(urls)}
}

func bounded(set map[string]bool) []string {
	list := slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(entry string) bool { return entry == "" || len(entry) > maxSummaryLength })
	return list[:min(len(list), maxSummaryEntries)]
}

// addImages finds pod templates at any depth, so that custom workloads count too.
func addImages(images map[string]bool, value any) {
	for key, child := range table(value) {
		items, isList := child.([]any)
		if !isList {
			addImages(images, child)
		}
		for _, item := range items {
			if image, _ := table(item)["image"].(string); key == "containers" || key == "initContainers" {
				images[image] = true
			} else {
				addImages(images, item)
			}
		}
	}
}

func addIngress(urls map[string]bool, spec networkingv1.IngressSpec) {
	for _, rule := range spec.Rules {
		if rule.Host == "" {
			continue
		}
		_, domain, _ := strings.Cut(rule.Host, ".")
		site := "http://" + rule.Host
		if slices.ContainsFunc(spec.TLS, func(tls networkingv1.IngressTLS) bool {
			return len(tls.Hosts) == 0 || slices.Contains(tls.Hosts, rule.Host) || slices.Contains(tls.Hosts, "*."+domain)
		}) {
			site = "https://" + rule.Host
		}
		if rule.HTTP == nil {
			urls[site] = true
			continue
		}
		for _, route := range rule.HTTP.Paths {
			urls[site+strings.TrimSuffix(route.Path, "*")] = true
		}
	}
}
