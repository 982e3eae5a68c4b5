apiVersion: v1
kind: ServiceAccount
metadata:
  name: dashboard
  # Spelt out, or an overlay that sets another namespace would not move the subjects below.
  namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-dashboard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-dashboard}
subjects:
  - {kind: ServiceAccount, name: dashboard, namespace: flux-system}
