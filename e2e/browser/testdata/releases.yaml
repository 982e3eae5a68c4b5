apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: certificates, namespace: platform}
spec:
  interval: 1h
  chart: {spec: {chart: charts/certificates, sourceRef: {kind: GitRepository, name: platform}}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: ingress, namespace: platform}
spec:
  interval: 1h
  dependsOn: [{name: certificates}]
  chart: {spec: {chart: charts/ingress, sourceRef: {kind: GitRepository, name: platform}}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: postgres, namespace: platform}
spec:
  interval: 1h
  chart: {spec: {chart: charts/postgres, sourceRef: {kind: GitRepository, name: platform}}}
