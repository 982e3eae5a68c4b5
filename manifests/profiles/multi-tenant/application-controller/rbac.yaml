apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-application-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-watch}
subjects:
  - {kind: ServiceAccount, name: application-controller, namespace: flux-system}
