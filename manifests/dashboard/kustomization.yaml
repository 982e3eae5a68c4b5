# The Secret dashboard-sign-in is not here: the administrator makes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flux-system
resources:
  - role.yaml
  - account.yaml
  - deployment.yaml
  - service.yaml
  - network-policy.yaml
  - cluster-admin.yaml
  - user-roles.yaml
  - project-roles.yaml
labels:
  - pairs:
      app.kubernetes.io/component: dashboard
      app.kubernetes.io/part-of: winch
    includeTemplates: true
