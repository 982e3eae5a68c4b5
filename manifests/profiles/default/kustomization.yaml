# For a cluster run by one team: kustomize-controller and helm-controller are cluster-admin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../crds
  - ../../common
  - ../../source-controller
  - ../../kustomize-controller
  - ../../helm-controller
  - ../../notification-controller
  - ../../image-automation-controller
labels:
  - pairs:
      app.kubernetes.io/part-of: winch
      winch.dev/profile: default
# application-controller is optional, and its CRDs have the names of Argo CD's: see the folder of that name.
patches:
  - target: {kind: CustomResourceDefinition, labelSelector: app.kubernetes.io/component=application-controller}
    patch: '{$patch: delete, apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: any}}'
