apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: name
replacements:
  - source:
      kind: Service
      fieldPath: metadata.name
      options: {delimiter: source-controller-, index: 1}
    targets:
      - select: {kind: Deployment}
        fieldPaths:
          - metadata.labels.[winch.dev/shard]
          - spec.template.metadata.labels.[winch.dev/shard]
      - select: {kind: Service}
        fieldPaths: ['metadata.labels.[winch.dev/shard]']
      - select: {kind: PodDisruptionBudget}
        fieldPaths: ['metadata.labels.[winch.dev/shard]']
      # Each shard needs its own app label, or the unsharded Service would lead to its pods. An index past the end appends.
      - select: {kind: Deployment}
        fieldPaths:
          - spec.selector.matchLabels.app
          - spec.template.metadata.labels.app
        options: {delimiter: '-', index: 2}
  - source: {kind: Service, fieldPath: metadata.name}
    targets:
      - select: {kind: Service}
        fieldPaths: [spec.selector.app]
      - select: {kind: PodDisruptionBudget}
        fieldPaths: [spec.selector.matchLabels.app]
      - select: {kind: Deployment, name: source-controller}
        fieldPaths:
          - spec.template.spec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.0.podAffinityTerm.labelSelector.matchLabels.app
