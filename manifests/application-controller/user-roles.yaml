# These are apart from winch-view and winch-edit, so that they grant nothing on a cluster where Argo CD itself runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-application-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets, appprojects]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-application-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
# AppProjects are left out, since they are what limits an Application.
rules:
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
