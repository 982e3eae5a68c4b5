# The component "appliers" is installed with any of kustomize-controller, helm-controller, application-controller and the dashboard.
# Platform Kustomizations and HelmReleases name this account in spec.serviceAccountName. No pod runs as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: winch-admin
  namespace: flux-system
  labels:
    app.kubernetes.io/component: appliers
automountServiceAccountToken: false
---
# One watch per kind serves every tenant, so it is opened with the controller's rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-watch
  labels:
    app.kubernetes.io/component: appliers
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-watch
  labels:
    app.kubernetes.io/component: kustomize-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-watch}
subjects:
  - {kind: ServiceAccount, name: kustomize-controller, namespace: flux-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-helm-watch
  labels:
    app.kubernetes.io/component: helm-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-watch}
subjects:
  - {kind: ServiceAccount, name: helm-controller, namespace: flux-system}
