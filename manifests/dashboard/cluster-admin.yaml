# An application that names no account is applied as cluster-admin, so its dry run needs the same. The multi-tenant
# profile replaces the subject and keeps the name, so that a change of profile takes the right away without a prune.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-dashboard-cluster-admin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: dashboard, namespace: flux-system}
