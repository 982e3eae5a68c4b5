# ada is an admin by her organisation in Gitea, olga an operator in one namespace, and vic a viewer.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: admins}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-dashboard-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: platform}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operators}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-dashboard-operator}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: olga}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-dashboard-viewer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: vic}]
---
# A spec binds this to sam. It shows one application, but not its diff.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: search-reader}
rules: [{apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], resourceNames: [search], verbs: [get]}]
