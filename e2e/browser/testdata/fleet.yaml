apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: platform, namespace: platform}
spec:
  interval: 1h
  url: "[[.Git]]/platform.git"
  ref: {branch: main}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: shop}
spec:
  interval: 1h
  url: "[[.Git]]/shop.git"
  ref: {branch: main}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: checkout}
spec:
  interval: 1h
  url: "[[.Git]]/checkout.git"
  ref: {branch: main}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: guestbook}
spec:
  interval: 1h
  url: "[[.Git]]/guestbook.git"
  ref: {branch: main}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: platform, namespace: platform}
spec:
  interval: 1h
  prune: true
  path: releases
  sourceRef: {kind: GitRepository, name: platform}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: storefront}
spec:
  interval: 1h
  prune: true
  path: storefront
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: shop}
  sync: {selfHeal: false}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: search}
spec:
  interval: 1h
  prune: true
  path: search
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: shop}
  sync: {selfHeal: false}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: payments}
spec:
  interval: 1h
  prune: true
  path: payments
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: shop}
  wait: true
  timeout: 1h
  dependsOn: [{kind: HelmRelease, name: postgres, namespace: platform}]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: ledger}
spec:
  interval: 1h
  prune: true
  path: ledger
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: shop}
  dependsOn: [{kind: HelmRelease, name: postgres, namespace: platform}]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: receipts}
spec:
  interval: 1h
  prune: true
  path: receipts
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: shop}
  dependsOn: [{name: payments}]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: reports}
spec:
  interval: 1h
  prune: true
  path: reports
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: shop}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: checkout}
spec:
  interval: 1h
  prune: true
  path: checkout
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: checkout}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: guestbook}
spec:
  interval: 1h
  prune: true
  path: guestbook
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: guestbook}
---
apiVersion: v1
kind: Secret
metadata: {name: prod-eu, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: prod-eu, server: "[[.Server]]", config: [[printf "%q" .Credentials]]}
---
apiVersion: v1
kind: Secret
metadata: {name: edge-ap, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: edge-ap, server: "[[.Edge]]", config: "{}"}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: web, namespace: argocd}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "", kind: Namespace}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: catalog, namespace: argocd}
spec:
  project: web
  source: {repoURL: "[[.Git]]/catalog.git", targetRevision: main, path: catalog}
  destination: {name: prod-eu, namespace: catalog}
  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: edge-cache, namespace: argocd}
spec:
  project: web
  source: {repoURL: "[[.Git]]/catalog.git", targetRevision: main, path: catalog}
  destination: {name: edge-ap, namespace: cache}
  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: status-pages, namespace: argocd}
spec:
  generators: [{list: {elements: [{region: eu, cluster: prod-eu}, {region: us, cluster: in-cluster}]}}]
  template:
    metadata: {name: "status-page-{{region}}"}
    spec:
      project: web
      source: {repoURL: "[[.Git]]/catalog.git", targetRevision: main, path: status-page}
      destination: {name: "{{cluster}}", namespace: "status-{{region}}"}
      syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageRepository
metadata: {name: storefront}
spec:
  interval: 1h
  image: "[[.Registry]]/storefront"
  insecure: true
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: storefront}
spec:
  imageRepositoryRef: {name: storefront}
  policy: {semver: {range: 5.x}}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata: {name: slack}
spec:
  type: slack
  channel: deployments
  address: "[[.Slack]]"
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata: {name: on-call}
spec:
  providerRef: {name: slack}
  eventSeverity: error
  eventSources: [{kind: Kustomization, name: "*"}, {kind: GitRepository, name: "*"}]
