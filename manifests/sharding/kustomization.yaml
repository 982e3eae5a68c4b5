# Copy this folder beside gotk-components.yaml, and list it under components. See docs/fleet.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - shard1
  - shard2
  - shard3
patches:
  # A name in a target also matches the shards that were made from it.
  - target: {kind: Deployment, name: '(source|kustomize|helm|application)-controller', labelSelector: '!winch.dev/shard'}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: '--watch-label-selector=!sharding.fluxcd.io/key'}
