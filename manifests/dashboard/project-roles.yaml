# The dashboard adds one of these groups to a user for a single write, once an AppProject's role has allowed it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-project-operator
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [patch, approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-project-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-project-operator}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:winch:project-operators"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-project-admin
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: winch-project-admin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-project-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:winch:project-admins"}
