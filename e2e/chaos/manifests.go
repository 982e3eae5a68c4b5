package main

import (
	"fmt"
	"strings"

	"github.com/winchcd/winch/internal/registryserver"
)

const (
	// namespace holds the fleet's objects, and nothing else.
	namespace = "chaos"
	repoName  = "fleet"
	chartName = "chart"
	// poisonWord is in the error of each poisoned applier.
	poisonWord = "poison"
)

// layout writes the fleet as a repository. Every interval is an hour, so that no periodic pass covers for a missed change.
type layout struct {
	gitURL, chartURL string
	encrypt          func(plain string) (string, error)
}

var folders = []string{fluxRoot, argoRoot, "apps"}

func (l layout) files(f *fleet) (map[string]string, error) {
	files := map[string]string{
		argoRoot + "/README": "Keeps the folder when it has no Applications.\n",
		fluxRoot + "/chart.yaml": fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: %s, namespace: flux-system}
spec: {interval: 1h, url: %q, insecure: true, ref: {tag: %q}, layerSelector: {mediaType: %s, operation: copy}}
`, chartName, l.chartURL, f.chartVersion(), chartMediaType),
	}
	toEncrypt := map[string]string{
		fluxRoot + "/variables.yaml": inputSecret("variables", "token", f.token),
		fluxRoot + "/values.yaml":    inputSecret("values", "values.yaml", "password: "+f.helmPassword),
	}
	for _, a := range f.appliers {
		switch a.kind {
		case kustomization:
			files[fluxRoot+"/"+a.name+".yaml"] = kustomizationManifest(a.name, "apps/"+a.name, "postBuild: {substituteFrom: [{kind: Secret, name: variables}]}")
		case helmRelease:
			files[fluxRoot+"/"+a.name+".yaml"] = helmReleaseManifest(a, f.ownedBy(a))
		case application:
			files[argoRoot+"/"+a.name+".yaml"] = l.applicationManifest(a.name, "apps/"+a.name, namespace)
		}
		if path := "apps/" + a.name + "/poison.yaml"; a.poison == bySOPS {
			toEncrypt[path] = poisonManifest(f.helmPassword) // Known to this applier only by decryption.
		} else if a.poison == bySubstitution {
			files[path] = poisonManifest("${token}")
		}
	}
	for _, o := range f.objects {
		if path := "apps/" + o.owner.name + "/" + o.name + ".yaml"; o.route == bySOPS {
			toEncrypt[path] = objectManifest(o)
		} else if o.owner.kind != helmRelease {
			files[path] = objectManifest(o)
		}
	}
	for path, plain := range toEncrypt {
		var err error
		if files[path], err = l.encrypt(plain); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// roots returns what is applied by hand, once.
func (l layout) roots(ageIdentity, alertURL string) string {
	return strings.Join([]string{
		fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n", namespace),
		inputSecret("sops", "identity.agekey", ageIdentity),
		fmt.Sprintf(`apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata: {name: all, namespace: flux-system}
spec: {type: generic, address: %q}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata: {name: all, namespace: flux-system}
spec:
  providerRef: {name: all}
  eventSources:
    - {kind: GitRepository, name: "*"}
    - {kind: OCIRepository, name: "*"}
    - {kind: Kustomization, name: "*"}
    - {kind: HelmRelease, name: "*"}
    - {kind: Application, name: "*", namespace: argocd}
`, alertURL),
		kustomizationManifest(fluxRoot, fluxRoot, ""),
		l.applicationManifest(argoRoot, argoRoot, "argocd"),
	}, "---\n")
}

func inputSecret(name, entry, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: flux-system}\nstringData: {%s: %q}\n", name, entry, value)
}

// poisonManifest has a label that the API server refuses, and quotes.
func poisonManifest(value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: %s, labels: {leak: %q}}\n", poisonWord, namespace, value+"!")
}

func kustomizationManifest(name, path, more string) string {
	return fmt.Sprintf(`apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %s, namespace: flux-system}
spec:
  interval: 1h
  retryInterval: 3s
  prune: true
  sourceRef: {kind: GitRepository, name: %s}
  path: %s
  decryption: {provider: sops, secretRef: {name: sops}}
  %s
`, name, repoName, path, more)
}

func (l layout) applicationManifest(name, path, destination string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io]}
spec:
  project: default
  source: {repoURL: %q, targetRevision: main, path: %s}
  destination: {server: "https://kubernetes.default.svc", namespace: %s}
  syncPolicy:
    automated: {prune: true, selfHeal: true, allowEmpty: %t}
    retry: {limit: -1, backoff: {duration: 1s, maxDuration: 3s}}
`, name, l.gitURL, path, destination, name == argoRoot)
}

// helmReleaseManifest retries in place, because remediation may uninstall, which rightly gives new UIDs.
func helmReleaseManifest(a *applier, objects []*object) string {
	var manifests strings.Builder
	for _, o := range objects {
		manifests.WriteString("---\n" + objectManifest(o))
	}
	return fmt.Sprintf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %[1]s, namespace: flux-system}
spec:
  interval: 1h
  releaseName: %[1]s
  targetNamespace: %[2]s
  chartRef: {kind: OCIRepository, name: %[3]s}
  install: {strategy: {name: RetryOnFailure, retryInterval: 3s}}
  upgrade: {strategy: {name: RetryOnFailure, retryInterval: 3s}}
  driftDetection: {mode: enabled}
  valuesFrom: [{kind: Secret, name: values}]
  values: {broken: %[4]t, manifests: %[5]q}
`, a.name, namespace, chartName, a.poison != noSecret, manifests.String())
}

func objectManifest(o *object) string {
	content := fmt.Sprintf("value: v%d", o.value)
	if o.route != noSecret {
		content += fmt.Sprintf(", password: %q", map[route]string{bySOPS: o.password, bySubstitution: "${token}", byHelmValues: "@password@"}[o.route])
	}
	if o.owner.kind == helmRelease {
		content += `, chart: "@chart@"`
	}
	pod := fmt.Sprintf("{metadata: {labels: {app: %s}, annotations: {%s}}, spec: {containers: [{name: app, image: example.com/app}]}}", o.name, content)
	body := map[string]string{
		configMap: "data: {" + content + "}",
		secret:    "stringData: {" + content + "}",
		// With no replicas it needs no node, yet a wave must still wait for its status.
		deployment:  fmt.Sprintf("spec: {replicas: 0, revisionHistoryLimit: 1, selector: {matchLabels: {app: %s}}, template: %s}", o.name, pod),
		podTemplate: "template: " + pod,
	}[o.kind]
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s, annotations: {argocd.argoproj.io/sync-wave: \"%d\"}}\n%s\n",
		shapes[o.kind].apiVersion, o.kind, o.name, namespace, o.wave, body)
}

const chartMediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func chart(version string) registryserver.Artifact {
	artifact := registryserver.Files(map[string]string{
		chartName + "/Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %[2]s\nappVersion: %[2]q\n", chartName, version),
		chartName + "/templates/all.yaml": `{{ if .Values.broken }}{{ fail (print "` + poisonWord + ` " .Values.password) }}{{ end }}
{{ .Values.manifests | replace "@password@" .Values.password | replace "@chart@" .Chart.AppVersion }}
`,
	})
	artifact.ConfigType, artifact.Layers[0].MediaType = "application/vnd.cncf.helm.config.v1+json", chartMediaType
	return artifact
}
