apiVersion: builtin
kind: PatchTransformer
metadata:
  name: mark
target: {kind: Deployment|Service|PodDisruptionBudget, name: '(source|kustomize|helm|application)-controller'}
patch: |
  - {op: add, path: /metadata/labels/winch.dev~1shard, value: unnamed}
---
# Shards share the install's accounts, roles and network policies.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: drop-the-rest
target: {labelSelector: '!winch.dev/shard'}
patch: '{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}'
