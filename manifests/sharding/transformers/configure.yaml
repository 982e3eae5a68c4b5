# The Lease is named after the selector, so each shard elects its own leader.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: selector
target: {kind: Deployment}
patch: |
  - {op: add, path: /spec/replicas, value: 2}
  - {op: add, path: /spec/template/metadata/labels/winch.dev~1shard, value: unnamed}
  - op: add
    path: /spec/template/spec/containers/0/env/-
    value:
      name: SHARD
      valueFrom:
        fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['winch.dev/shard']"}
  - {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-label-selector=sharding.fluxcd.io/key=$(SHARD)}
---
# Of two values for one flag, the last counts.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: artifact-address
target: {kind: Deployment, name: source-controller}
patch: |
  - op: add
    path: /spec/template/spec/containers/0/args/-
    value: --storage-adv-addr=source-controller-$(SHARD).$(RUNTIME_NAMESPACE).svc.cluster.local.
