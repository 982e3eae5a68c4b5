# List this beside the profile to add application-controller. Its CRDs would replace those of Argo CD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../crds
  - ../../../application-controller
labels:
  - pairs:
      app.kubernetes.io/part-of: winch
      winch.dev/profile: default
patches:
  - target: {kind: CustomResourceDefinition, labelSelector: app.kubernetes.io/component!=application-controller}
    patch: '{$patch: delete, apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: any}}'
