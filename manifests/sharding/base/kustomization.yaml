# Each shard is cut from the install itself, so that it has the same images, profile and components.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../gotk-components.yaml
