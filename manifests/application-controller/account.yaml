apiVersion: v1
kind: ServiceAccount
metadata:
  name: application-controller
  # Spelt out, or an overlay that sets another namespace would not move the subjects below.
  namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-application-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: application-controller}
subjects:
  - {kind: ServiceAccount, name: application-controller, namespace: flux-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: application-controller-leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: winch-leader-election}
subjects:
  - {kind: ServiceAccount, name: application-controller, namespace: flux-system}
