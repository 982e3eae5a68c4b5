# The verbs inspect and logs mean something only to the dashboard. They show an application's objects,
# diff and pod logs as its own account sees them, so they are not added to Kubernetes' view role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-dashboard-viewer
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, argoproj.io]
    resources: [kustomizations, helmreleases, applications]
    verbs: [get, list, watch, inspect, logs]
  - apiGroups: [source.toolkit.fluxcd.io, source.extensions.fluxcd.io, notification.toolkit.fluxcd.io, image.toolkit.fluxcd.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, list, watch]
---
# RBAC cannot limit patch to annotations. Without the policy winch-approvals, this role can edit the spec.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-dashboard-operator
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, argoproj.io]
    resources: [kustomizations, helmreleases, applications]
    verbs: [get, list, watch, inspect, logs, patch, approve]
  - apiGroups: [source.toolkit.fluxcd.io, source.extensions.fluxcd.io, notification.toolkit.fluxcd.io, image.toolkit.fluxcd.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-dashboard-admin
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, argoproj.io]
    resources: [kustomizations, helmreleases, applications]
    verbs: [get, list, watch, inspect, logs, patch, approve, update]
  - apiGroups: [source.toolkit.fluxcd.io, source.extensions.fluxcd.io, notification.toolkit.fluxcd.io, image.toolkit.fluxcd.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, list, watch]
  # To have them polled.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmcharts, buckets]
    verbs: [patch]
