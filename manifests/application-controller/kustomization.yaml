# The control namespace is not here: an overlay's namespace would rename it. `winch install` adds it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flux-system
resources:
  - role.yaml
  - account.yaml
  - deployment.yaml
  - cluster-admin.yaml
  - user-roles.yaml
labels:
  - pairs:
      app.kubernetes.io/component: application-controller
      app.kubernetes.io/part-of: winch
    includeTemplates: true
