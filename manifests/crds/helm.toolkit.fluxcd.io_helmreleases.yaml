---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: helmreleases.helm.toolkit.fluxcd.io
spec:
  group: helm.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-appliers
    kind: HelmRelease
    listKind: HelmReleaseList
    plural: helmreleases
    shortNames:
    - hr
    singular: helmrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.sync.status
      name: Sync
      type: string
    - jsonPath: .status.health.status
      name: Health
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v2
    schema:
      openAPIV3Schema:
        description: HelmRelease keeps a Helm release equal to a chart and its values.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says which chart to release, and how.
            properties:
              chart:
                description: Chart describes a HelmChart that the controller makes
                  for this release.
                properties:
                  metadata:
                    description: Metadata is put on the HelmChart.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are the HelmChart's annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are the HelmChart's labels, such as its
                          shard's.
                        type: object
                    type: object
                  spec:
                    description: Spec becomes the HelmChart's spec.
                    properties:
                      chart:
                        description: Chart is a name in a HelmRepository, or a path
                          in a GitRepository or Bucket.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      ignoreMissingValuesFiles:
                        description: IgnoreMissingValuesFiles passes over those of
                          valuesFiles that do not exist.
                        type: boolean
                      interval:
                        description: Interval is the HelmChart's. It defaults to the
                          HelmRelease's.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      reconcileStrategy:
                        default: ChartVersion
                        description: |-
                          ReconcileStrategy is ChartVersion, for a new chart only when its version changes, or Revision,
                          for one at each of the source's revisions.
                        enum:
                        - ChartVersion
                        - Revision
                        type: string
                      sourceRef:
                        description: SourceRef names the source.
                        properties:
                          apiVersion:
                            description: APIVersion is the source's group and version.
                              The kind alone decides.
                            type: string
                          kind:
                            description: Kind is the source's kind.
                            enum:
                            - HelmRepository
                            - GitRepository
                            - Bucket
                            type: string
                          name:
                            description: Name is the source's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: Namespace is the source's namespace. It defaults
                              to the HelmRelease's.
                            maxLength: 63
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      valuesFiles:
                        description: ValuesFiles are merged in order, and replace
                          the chart's own values.
                        items:
                          type: string
                        type: array
                      verify:
                        description: Verify requires a trusted signature of a chart
                          in an OCI registry.
                        properties:
                          provider:
                            default: cosign
                            description: Provider is the kind of signature.
                            enum:
                            - cosign
                            - notation
                            type: string
                          secretRef:
                            description: SecretRef names a Secret of public keys,
                              in the source's namespace.
                            properties:
                              name:
                                description: Name is the name of the object, which
                                  must be in the same namespace.
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - provider
                        type: object
                      version:
                        default: '*'
                        description: Version is a version or a range, for a HelmRepository.
                        type: string
                    required:
                    - chart
                    - sourceRef
                    type: object
                required:
                - spec
                type: object
              chartRef:
                description: ChartRef names a source whose artifact is the chart.
                properties:
                  apiVersion:
                    description: APIVersion is the source's group and version. The
                      kind alone decides.
                    type: string
                  kind:
                    description: Kind is the source's kind.
                    enum:
                    - OCIRepository
                    - HelmChart
                    - ExternalArtifact
                    type: string
                  name:
                    description: Name is the source's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace is the source's namespace. It defaults
                      to the HelmRelease's.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              commonMetadata:
                description: CommonMetadata is added to every rendered object.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations are added to every object, replacing
                      any of the same key.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: |-
                      Labels are added to every object, replacing any of the same key.
                      Selectors and pod templates are left alone.
                    type: object
                type: object
              dependsOn:
                description: DependsOn lists HelmReleases and Kustomizations that
                  must be ready before a release is made.
                items:
                  description: DependencyReference names an object that must be ready
                    first.
                  properties:
                    kind:
                      description: Kind is the dependency's kind. It defaults to the
                        dependant's.
                      enum:
                      - Kustomization
                      - HelmRelease
                      type: string
                    name:
                      description: Name is the name of the dependency.
                      type: string
                    namespace:
                      description: Namespace is the dependency's namespace. It defaults
                        to the dependant's.
                      type: string
                    readyExpr:
                      description: |-
                        ReadyExpr is a CEL expression over "self" and "dep" that replaces the
                        built-in readiness test. With the AdditiveCELDependencyCheck feature
                        gate, both must pass.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              driftDetection:
                description: DriftDetection says what is done when an object differs
                  from the release.
                properties:
                  ignore:
                    description: Ignore lists fields whose changes are not drift.
                    items:
                      description: IgnoreRule names fields that are set at creation
                        and never corrected.
                      properties:
                        paths:
                          description: Paths are JSON Pointers, such as /spec/replicas.
                          items:
                            type: string
                          type: array
                        target:
                          description: Target picks the objects that the rule covers.
                            Without it, all are.
                          properties:
                            annotationSelector:
                              description: AnnotationSelector tests annotations, in
                                label selector syntax.
                              type: string
                            group:
                              description: Group is a regular expression for the API
                                group.
                              type: string
                            kind:
                              description: Kind is a regular expression for the kind.
                              type: string
                            labelSelector:
                              description: LabelSelector tests labels, such as "tier
                                in (web,api)".
                              type: string
                            name:
                              description: Name is a regular expression for the name.
                              type: string
                            namespace:
                              description: Namespace is a regular expression for the
                                namespace.
                              type: string
                            version:
                              description: Version is a regular expression for the
                                API version.
                              type: string
                          type: object
                      required:
                      - paths
                      type: object
                    type: array
                  mode:
                    description: |-
                      Mode is enabled to put drift back, warn to report it, or disabled not to look. Unset, drift
                      shows only in status.sync.
                    enum:
                    - enabled
                    - warn
                    - disabled
                    type: string
                type: object
              healthCheckExprs:
                description: HealthCheckExprs replace the built-in health rules for
                  the kinds that they name.
                items:
                  description: |-
                    HealthCheckExpr judges the health of a kind with CEL. The variables are the
                    object's top-level fields. The first true one of inProgress, failed and
                    current decides; if none is true, the object is in progress.
                  properties:
                    apiVersion:
                      description: APIVersion selects the API group. Its version is
                        not compared.
                      type: string
                    current:
                      description: Current is true when the object is healthy.
                      type: string
                    failed:
                      description: Failed is true when waiting longer is of no use.
                      type: string
                    inProgress:
                      description: InProgress is true while the object is still settling.
                      type: string
                    kind:
                      description: |-
                        Kind selects the kind. Without it, the rule covers each kind of the
                        group that has no rule of its own.
                      type: string
                  required:
                  - apiVersion
                  - current
                  type: object
                type: array
              install:
                description: Install configures the first release.
                properties:
                  crds:
                    description: |-
                      CRDs says what is done with the chart's crds folder: Skip, Create (the default) or
                      CreateReplace. CRDs are never deleted.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                  createNamespace:
                    description: CreateNamespace creates targetNamespace. It is not
                      deleted on uninstall.
                    type: boolean
                  disableHooks:
                    description: DisableHooks leaves the chart's hooks out.
                    type: boolean
                  disableOpenAPIValidation:
                    description: DisableOpenAPIValidation lets client-side apply drop
                      the fields that a kind does not have.
                    type: boolean
                  disableSchemaValidation:
                    description: DisableSchemaValidation does not check the values
                      against the chart's schema.
                    type: boolean
                  disableTakeOwnership:
                    description: DisableTakeOwnership fails the action if an object
                      exists and is not marked as this release's.
                    type: boolean
                  disableWait:
                    description: DisableWait ends the action without waiting for its
                      objects to be healthy.
                    type: boolean
                  disableWaitForJobs:
                    description: DisableWaitForJobs does not wait for Jobs to complete.
                    type: boolean
                  remediation:
                    description: Remediation uninstalls a failed release between attempts.
                    properties:
                      ignoreTestFailures:
                        description: IgnoreTestFailures overrides test.ignoreFailures
                          after this action.
                        type: boolean
                      remediateLastFailure:
                        description: |-
                          RemediateLastFailure undoes the last attempt too. It defaults to true only for an upgrade with
                          retries.
                        type: boolean
                      retries:
                        description: Retries is the number of further attempts. A
                          negative one has no limit.
                        type: integer
                    type: object
                  replace:
                    description: Replace installs under the name of a release that
                      was uninstalled with its history kept.
                    type: boolean
                  serverSideApply:
                    description: ServerSideApply is true by default. If false, objects
                      are created and patched as Helm 3 does.
                    type: boolean
                  skipCRDs:
                    description: 'SkipCRDs is an older way to say crds: Skip.'
                    type: boolean
                  strategy:
                    description: Strategy says whether a failure is remediated or
                      only retried.
                    properties:
                      name:
                        description: Name is RemediateOnFailure, or RetryOnFailure
                          to upgrade again and again and never remediate.
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                      retryInterval:
                        description: RetryInterval is the time between the attempts
                          of RetryOnFailure. It defaults to 5m.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    description: Timeout bounds each hook and each wait. It defaults
                      to spec.timeout.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              interval:
                description: Interval is the time between passes. It never upgrades
                  a healthy release.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              kubeConfig:
                description: KubeConfig releases to a remote cluster.
                properties:
                  configMapRef:
                    description: |-
                      ConfigMapRef names a ConfigMap that describes a cluster reached by
                      workload identity, with the keys provider, cluster, address, ca.crt,
                      audiences and serviceAccountName.
                    properties:
                      name:
                        description: Name is the name of the object, which must be
                          in the same namespace.
                        type: string
                    required:
                    - name
                    type: object
                  secretRef:
                    description: |-
                      SecretRef names a Secret that holds a kubeconfig. Only inline
                      credentials are used; file paths and auth-provider plugins are dropped.
                    properties:
                      key:
                        description: Key is the entry to read. Without it, "value"
                          is read, then "value.yaml".
                        type: string
                      name:
                        description: Name is the name of the Secret.
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of configMapRef and secretRef
                  rule: has(self.configMapRef) != has(self.secretRef)
              maxHistory:
                description: MaxHistory is how many revisions Helm keeps. It defaults
                  to 5, and 0 keeps all.
                type: integer
              persistentClient:
                description: PersistentClient set to false looks the cluster's kinds
                  up afresh at each step of an action.
                type: boolean
              postRenderStrategy:
                description: |-
                  PostRenderStrategy says whether hooks are post-rendered with the other objects (combined, the
                  default), apart from them (separate), or not at all (nohooks).
                enum:
                - nohooks
                - combined
                - separate
                type: string
              postRenderers:
                description: PostRenderers change the rendered objects, in order.
                items:
                  description: PostRenderer is one step of post-rendering.
                  properties:
                    kustomize:
                      description: Kustomize changes the objects as Kustomize would.
                      properties:
                        images:
                          description: Images replace containers' image names, tags
                            and digests.
                          items:
                            description: Image rewrites references to a container
                              image.
                            properties:
                              digest:
                                description: Digest pins the image to a digest.
                                type: string
                              name:
                                description: Name is the image to rewrite, without
                                  tag or digest.
                                type: string
                              newName:
                                description: NewName replaces the image's name.
                                type: string
                              newTag:
                                description: NewTag replaces the image's tag.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        patches:
                          description: Patches are strategic merge or JSON patches.
                          items:
                            description: Patch changes rendered objects.
                            properties:
                              patch:
                                description: Patch is a strategic merge patch or a
                                  JSON 6902 patch, in YAML or JSON.
                                type: string
                              target:
                                description: |-
                                  Target picks the objects to patch. A strategic merge patch without it
                                  applies to the object that it names.
                                properties:
                                  annotationSelector:
                                    description: AnnotationSelector tests annotations,
                                      in label selector syntax.
                                    type: string
                                  group:
                                    description: Group is a regular expression for
                                      the API group.
                                    type: string
                                  kind:
                                    description: Kind is a regular expression for
                                      the kind.
                                    type: string
                                  labelSelector:
                                    description: LabelSelector tests labels, such
                                      as "tier in (web,api)".
                                    type: string
                                  name:
                                    description: Name is a regular expression for
                                      the name.
                                    type: string
                                  namespace:
                                    description: Namespace is a regular expression
                                      for the namespace.
                                    type: string
                                  version:
                                    description: Version is a regular expression for
                                      the API version.
                                    type: string
                                type: object
                            required:
                            - patch
                            type: object
                          type: array
                      type: object
                  type: object
                type: array
              releaseName:
                description: ReleaseName defaults to [targetNamespace-]name. Changing
                  it uninstalls the old release.
                maxLength: 53
                minLength: 1
                type: string
              rollback:
                description: Rollback configures a return to an earlier revision.
                properties:
                  cleanupOnFail:
                    description: CleanupOnFail deletes the objects that the action
                      created, if it fails.
                    type: boolean
                  disableHooks:
                    description: DisableHooks leaves the chart's hooks out.
                    type: boolean
                  disableWait:
                    description: DisableWait ends the action without waiting for its
                      objects to be healthy.
                    type: boolean
                  disableWaitForJobs:
                    description: DisableWaitForJobs does not wait for Jobs to complete.
                    type: boolean
                  force:
                    description: Force replaces objects instead of patching them.
                      Server-side apply ignores it.
                    type: boolean
                  recreate:
                    description: Recreate has no effect, as in Flux.
                    type: boolean
                  serverSideApply:
                    description: ServerSideApply is enabled, disabled, or auto, the
                      default, to do as the earlier revision did.
                    enum:
                    - enabled
                    - disabled
                    - auto
                    type: string
                  timeout:
                    description: Timeout bounds each hook and each wait. It defaults
                      to spec.timeout.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              serviceAccountName:
                description: |-
                  ServiceAccountName is the account, in this namespace, to impersonate for every request about the
                  release.
                maxLength: 253
                minLength: 1
                type: string
              storageNamespace:
                description: StorageNamespace holds Helm's release Secrets. It defaults
                  to the HelmRelease's.
                maxLength: 63
                minLength: 1
                type: string
              suspend:
                description: Suspend stops all work. Deleting a suspended HelmRelease
                  leaves its release in place.
                type: boolean
              sync:
                description: |-
                  Sync says when a release may be made. Only mode and windows apply: the rest is driftDetection
                  and remediation here.
                properties:
                  allowEmpty:
                    description: |-
                      AllowEmpty lets a render with no objects prune everything. Without it,
                      such a render is held with reason PruneBlocked.
                    type: boolean
                  mode:
                    description: |-
                      Mode is Auto, the default, to apply each new render, or Manual to show it
                      as OutOfSync until someone approves it with "winch sync".
                    enum:
                    - Auto
                    - Manual
                    type: string
                  rollbackOnFailure:
                    description: |-
                      RollbackOnFailure returns to the last healthy revision when a sync fails
                      its health checks, and holds there until a commit changes the render.
                    type: boolean
                  selfHeal:
                    description: |-
                      SelfHeal, true by default, puts a drifted object back as it was last
                      applied. If false, drift is reported and left until the next sync.
                    type: boolean
                  windows:
                    description: |-
                      Windows limit when a sync may start. An open Deny window blocks it. If
                      there are Allow windows, one of them must be open.
                    items:
                      description: SyncWindow is a recurring span of time.
                      properties:
                        duration:
                          description: Duration is how long the window stays open.
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        kind:
                          description: Kind is Allow or Deny.
                          enum:
                          - Allow
                          - Deny
                          type: string
                        manualSync:
                          description: ManualSync lets "winch sync" and "winch rollback"
                            through when this window would block them.
                          type: boolean
                        schedule:
                          description: Schedule is a five-field cron expression for
                            when the window opens.
                          type: string
                        timeZone:
                          description: TimeZone is the schedule's IANA zone, such
                            as Europe/Berlin. It defaults to UTC.
                          type: string
                      required:
                      - duration
                      - kind
                      - schedule
                      type: object
                    type: array
                type: object
              targetNamespace:
                description: TargetNamespace is the release's namespace. It defaults
                  to the HelmRelease's.
                maxLength: 63
                minLength: 1
                type: string
              test:
                description: Test configures the chart's tests.
                properties:
                  enable:
                    description: Enable runs the tests once after each install and
                      upgrade.
                    type: boolean
                  filters:
                    description: Filters choose among the tests.
                    items:
                      description: TestFilter includes or excludes one test.
                      properties:
                        exclude:
                          description: Exclude leaves the test out. If any filter
                            lacks it, only those tests run.
                          type: boolean
                        name:
                          description: Name is the test hook's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  ignoreFailures:
                    description: IgnoreFailures keeps a failed test from failing the
                      release.
                    type: boolean
                  timeout:
                    description: Timeout bounds each test. It defaults to spec.timeout.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              timeout:
                description: Timeout bounds the render, each hook and each wait of
                  an action. It defaults to 5m.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              uninstall:
                description: Uninstall configures the removal of the release.
                properties:
                  deletionPropagation:
                    default: background
                    description: DeletionPropagation says how the objects' dependants
                      are deleted.
                    enum:
                    - background
                    - foreground
                    - orphan
                    type: string
                  disableHooks:
                    description: DisableHooks leaves the chart's hooks out.
                    type: boolean
                  disableWait:
                    description: DisableWait does not wait for the objects to be gone.
                    type: boolean
                  keepHistory:
                    description: KeepHistory keeps Helm's release Secrets.
                    type: boolean
                  timeout:
                    description: Timeout bounds each hook and the wait. It defaults
                      to spec.timeout.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              upgrade:
                description: Upgrade configures later releases.
                properties:
                  chartNameChangeStrategy:
                    description: |-
                      ChartNameChangeStrategy is Reinstall, the default, to uninstall when the chart has another name,
                      or InPlaceUpdate.
                    enum:
                    - InPlaceUpdate
                    - Reinstall
                    type: string
                  cleanupOnFail:
                    description: CleanupOnFail deletes the objects that the action
                      created, if it fails.
                    type: boolean
                  crds:
                    description: |-
                      CRDs says what is done with the chart's crds folder: Skip, Create (the default) or
                      CreateReplace. CRDs are never deleted.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                  disableHooks:
                    description: DisableHooks leaves the chart's hooks out.
                    type: boolean
                  disableOpenAPIValidation:
                    description: DisableOpenAPIValidation lets client-side apply drop
                      the fields that a kind does not have.
                    type: boolean
                  disableSchemaValidation:
                    description: DisableSchemaValidation does not check the values
                      against the chart's schema.
                    type: boolean
                  disableTakeOwnership:
                    description: DisableTakeOwnership fails the action if an object
                      exists and is not marked as this release's.
                    type: boolean
                  disableWait:
                    description: DisableWait ends the action without waiting for its
                      objects to be healthy.
                    type: boolean
                  disableWaitForJobs:
                    description: DisableWaitForJobs does not wait for Jobs to complete.
                    type: boolean
                  force:
                    description: Force replaces objects instead of patching them.
                      Server-side apply ignores it.
                    type: boolean
                  preserveValues:
                    description: PreserveValues lays the values over the last revision's,
                      as helm upgrade --reuse-values does.
                    type: boolean
                  remediation:
                    description: Remediation undoes a failed upgrade between attempts.
                    properties:
                      ignoreTestFailures:
                        description: IgnoreTestFailures overrides test.ignoreFailures
                          after this action.
                        type: boolean
                      remediateLastFailure:
                        description: |-
                          RemediateLastFailure undoes the last attempt too. It defaults to true only for an upgrade with
                          retries.
                        type: boolean
                      retries:
                        description: Retries is the number of further attempts. A
                          negative one has no limit.
                        type: integer
                      strategy:
                        description: Strategy is rollback, the default, or uninstall.
                        enum:
                        - rollback
                        - uninstall
                        type: string
                    type: object
                  serverSideApply:
                    description: ServerSideApply is enabled, disabled, or auto, the
                      default, to do as the earlier revision did.
                    enum:
                    - enabled
                    - disabled
                    - auto
                    type: string
                  strategy:
                    description: Strategy says whether a failure is remediated or
                      only retried.
                    properties:
                      name:
                        description: Name is RemediateOnFailure, or RetryOnFailure
                          to upgrade again and again and never remediate.
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                      retryInterval:
                        description: RetryInterval is the time between the attempts
                          of RetryOnFailure. It defaults to 5m.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    description: Timeout bounds each hook and each wait. It defaults
                      to spec.timeout.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              values:
                description: Values are laid over those of valuesFrom.
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: ValuesFrom reads values from ConfigMaps and Secrets in
                  this namespace. Later entries win.
                items:
                  description: ValuesReference names values in a ConfigMap or Secret.
                  properties:
                    kind:
                      description: Kind is Secret or ConfigMap.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    literal:
                      description: Literal takes the entry for targetPath as text,
                        exactly as it is.
                      type: boolean
                    name:
                      description: Name is the object's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Optional passes over a missing object or entry.
                      type: boolean
                    targetPath:
                      description: |-
                        TargetPath puts the entry at one path, as Helm's --set would. Without it, the entry is a values
                        file.
                      maxLength: 250
                      pattern: ^([a-zA-Z0-9_\-.\\\/]|\[[0-9]{1,5}\])+$
                      type: string
                    valuesKey:
                      description: ValuesKey is the entry to read. It defaults to
                        values.yaml.
                      maxLength: 253
                      pattern: ^[\-._a-zA-Z0-9]+$
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              waitStrategy:
                description: WaitStrategy says how objects are judged while an action
                  waits.
                properties:
                  name:
                    description: |-
                      Name is poller, to judge every kind and stop at the first failure, or legacy, to wait only for
                      Kubernetes' own kinds.
                    enum:
                    - poller
                    - legacy
                    type: string
                required:
                - name
                type: object
            required:
            - interval
            type: object
            x-kubernetes-validations:
            - message: set exactly one of chart and chartRef
              rule: has(self.chart) != has(self.chartRef)
          status:
            default:
              observedGeneration: -1
            description: Status reports the release, and the outcome of the last pass.
            properties:
              claims:
                description: |-
                  Claims tells other appliers what the newest revision holds, so that an
                  object that moves between them is handed over instead of deleted.
                properties:
                  added:
                    description: Added lists the inventory ids that are rendered and
                      not yet in the inventory.
                    items:
                      type: string
                    type: array
                  artifact:
                    description: Artifact is the digest of its artifact. One revision
                      can have several.
                    type: string
                  broken:
                    description: Broken is set if the render failed, so that what
                      it would claim is not known.
                    properties:
                      artifacts:
                        description: Artifacts are the digests of up to ten of the
                          latest artifacts with these files.
                        items:
                          type: string
                        type: array
                      files:
                        description: Files is a checksum of every file that the render
                          could read, if that is known.
                        type: string
                      pathMissing:
                        description: PathMissing is true if its only folder does not
                          exist, so that nothing can have moved there.
                        type: boolean
                      since:
                        description: Since is when the source stored the first artifact
                          with these files.
                        format: date-time
                        type: string
                    required:
                    - artifacts
                    - since
                    type: object
                  changesAppliers:
                    description: |-
                      ChangesAppliers is true while the render has changes to other appliers
                      that are not applied yet, so that what those will claim is not known.
                    type: boolean
                  dropped:
                    description: Dropped lists the inventory ids that are no longer
                      wanted.
                    items:
                      type: string
                    type: array
                  generation:
                    description: Generation is the generation of the spec that it
                      was rendered with.
                    format: int64
                    type: integer
                  revision:
                    description: Revision is the revision that was rendered, or failed
                      to.
                    type: string
                  whole:
                    description: Whole is the last artifact whose render held the
                      whole inventory.
                    properties:
                      digest:
                        description: Digest is the artifact's digest.
                        type: string
                      time:
                        description: Time is when the source stored it.
                        format: date-time
                        type: string
                    required:
                    - digest
                    - time
                    type: object
                required:
                - artifact
                - generation
                - revision
                type: object
              cluster:
                description: |-
                  Cluster says which cluster the syncs and the inventory are about: "local",
                  or a digest of a remote one's address or name.
                type: string
              conditions:
                description: Conditions describe the object's state. Ready sums up
                  the others.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              failures:
                description: Failures counts the failed actions since the spec, chart
                  or values last changed.
                format: int64
                type: integer
              health:
                description: Health sums up the applied objects, whether or not they
                  are in sync.
                properties:
                  message:
                    description: Message names the objects that are not healthy.
                    type: string
                  status:
                    description: Status is that of the worst object. It is Missing
                      only if all are absent.
                    enum:
                    - Healthy
                    - Suspended
                    - Progressing
                    - Missing
                    - Degraded
                    - Unknown
                    type: string
                required:
                - status
                type: object
              helmChart:
                description: HelmChart is the HelmChart that was made for spec.chart,
                  as namespace/name.
                type: string
              history:
                description: History holds the revisions back to the last good one
                  before the newest, newest first.
                items:
                  description: Snapshot describes one revision of a Helm release.
                  properties:
                    action:
                      description: Action is what made the revision, or removed it.
                      type: string
                    apiVersion:
                      description: APIVersion says how digest was computed.
                      type: string
                    appVersion:
                      description: AppVersion is the chart's appVersion.
                      type: string
                    chartName:
                      description: ChartName is the chart's name.
                      type: string
                    chartVersion:
                      description: ChartVersion is the chart's version.
                      type: string
                    configDigest:
                      description: ConfigDigest is the digest of the values.
                      type: string
                    deleted:
                      description: Deleted is when the release was uninstalled.
                      format: date-time
                      type: string
                    digest:
                      description: Digest identifies the stored revision.
                      type: string
                    firstDeployed:
                      description: FirstDeployed is when the release was installed.
                      format: date-time
                      type: string
                    lastDeployed:
                      description: LastDeployed is when the revision was made.
                      format: date-time
                      type: string
                    name:
                      description: Name is the release's name.
                      type: string
                    namespace:
                      description: Namespace is the release's target namespace.
                      type: string
                    ociDigest:
                      description: OCIDigest is the digest of the chart's OCI artifact,
                        if it has one.
                      type: string
                    status:
                      description: Status is Helm's status of the revision.
                      type: string
                    testHooks:
                      additionalProperties:
                        description: TestResult is the last run of one test.
                        properties:
                          lastCompleted:
                            description: LastCompleted is when it ended.
                            format: date-time
                            type: string
                          lastStarted:
                            description: LastStarted is when it began.
                            format: date-time
                            type: string
                          phase:
                            description: Phase is Succeeded or Failed, and empty if
                              it was not run.
                            type: string
                        type: object
                      description: TestHooks is present once the revision has been
                        tested, with each test's result.
                      type: object
                    version:
                      description: Version is Helm's revision number.
                      type: integer
                  required:
                  - chartName
                  - chartVersion
                  - configDigest
                  - digest
                  - firstDeployed
                  - lastDeployed
                  - name
                  - namespace
                  - status
                  - version
                  type: object
                type: array
              installFailures:
                description: InstallFailures counts the failed installs among them.
                format: int64
                type: integer
              inventory:
                description: Inventory lists the objects that this applier is responsible
                  for.
                properties:
                  entries:
                    description: |-
                      Entries holds one entry per object. An object is listed before it is
                      created, and until it has been deleted.
                    items:
                      description: InventoryEntry identifies one object.
                      properties:
                        id:
                          description: ID is <namespace>_<name>_<group>_<kind>.
                          type: string
                        v:
                          description: Version is the API version that the object
                            was applied in, without the group.
                          type: string
                      required:
                      - id
                      - v
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAttemptedConfigDigest:
                description: LastAttemptedConfigDigest is the digest of the values
                  that the counts are for.
                type: string
              lastAttemptedGeneration:
                description: LastAttemptedGeneration is the generation that the counts
                  are for.
                format: int64
                type: integer
              lastAttemptedRelease:
                description: |-
                  LastAttemptedRelease is the release that was last installed or upgraded, as namespace/name.
                  It locates one whose first action was cut off before the history had it.
                type: string
              lastAttemptedReleaseAction:
                description: |-
                  LastAttemptedReleaseAction says whose settings apply to a failure: the install's or the
                  upgrade's.
                enum:
                - install
                - upgrade
                type: string
              lastAttemptedReleaseActionDuration:
                description: LastAttemptedReleaseActionDuration is how long that action
                  took.
                type: string
              lastAttemptedRevision:
                description: LastAttemptedRevision is the chart version that the counts
                  are for.
                type: string
              lastAttemptedRevisionDigest:
                description: LastAttemptedRevisionDigest is the digest of that chart's
                  OCI artifact, if it has one.
                type: string
              lastAttemptedValuesChecksum:
                description: LastAttemptedValuesChecksum was written by early versions
                  of Flux, and is cleared.
                type: string
              lastHandledForceAt:
                description: LastHandledForceAt is the last forceAt annotation that
                  was seen.
                type: string
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt echoes the last value of the
                  reconcile.fluxcd.io/requestedAt annotation that was acted on.
                type: string
              lastHandledResetAt:
                description: LastHandledResetAt is the last resetAt annotation that
                  was seen.
                type: string
              lastReleaseRevision:
                description: LastReleaseRevision was written by early versions of
                  Flux, and is cleared.
                type: integer
              lastSyncRequest:
                description: LastSyncRequest answers the last winch.dev/sync-request
                  annotation that was handled.
                properties:
                  id:
                    description: ID is the request's.
                    type: string
                  refusal:
                    description: Refusal says why the request was not carried out.
                    type: string
                  sync:
                    description: Sync is the entry of status.syncs that the request
                      started or ended.
                    format: int64
                    type: integer
                required:
                - id
                type: object
              observedCommonMetadataDigest:
                description: ObservedCommonMetadataDigest is the digest of the spec.commonMetadata
                  behind the release.
                type: string
              observedGeneration:
                description: ObservedGeneration is the last generation that ended
                  ready or stalled.
                format: int64
                type: integer
              observedPostRenderersDigest:
                description: ObservedPostRenderersDigest is the digest of the spec.postRenderers
                  behind the release.
                type: string
              rollback:
                description: Rollback is present while the cluster is held at an earlier
                  revision.
                properties:
                  artifact:
                    description: Artifact is the earlier revision's.
                    properties:
                      author:
                        description: Author is the commit's author.
                        type: string
                      digest:
                        description: Digest is the checksum of the file.
                        type: string
                      madeFrom:
                        description: MadeFrom lists the revisions behind a generated
                          artifact, so that it can be made again.
                        type: string
                      originRevision:
                        description: OriginRevision is the revision that the artifact
                          was built from, where its metadata says so.
                        type: string
                      path:
                        description: Path locates the file in the source's storage,
                          as <kind>/<namespace>/<name>/<file>.
                        type: string
                      revision:
                        description: Revision is the source's revision.
                        type: string
                      subject:
                        description: Subject is the first line of the commit's message.
                        type: string
                      url:
                        description: URL is where the file can be downloaded inside
                          the cluster.
                        type: string
                    required:
                    - digest
                    - path
                    - revision
                    - url
                    type: object
                  failure:
                    description: Failure is what caused an automatic rollback.
                    type: string
                  fromDigest:
                    description: FromDigest identifies the render that was left behind.
                    type: string
                  fromRevision:
                    description: FromRevision is the newest revision that is known
                      to render what was left behind.
                    type: string
                required:
                - artifact
                type: object
              storageNamespace:
                description: StorageNamespace is where the current release's Secrets
                  are.
                maxLength: 63
                minLength: 1
                type: string
              sync:
                description: Sync compares the cluster with the source.
                properties:
                  digest:
                    description: Digest identifies that revision's render.
                    type: string
                  message:
                    description: |-
                      Message explains a status other than Synced, and names the kinds that
                      may not be watched and are checked once per interval instead.
                    type: string
                  nextWindow:
                    description: NextWindow is when syncs are next allowed. It is
                      set while windows block them.
                    format: date-time
                    type: string
                  resources:
                    description: |-
                      Resources lists up to twenty objects that differ, and then drift that
                      was healed since the last sync.
                    items:
                      description: ResourceDifference describes one object that differs.
                        It holds no values.
                      properties:
                        difference:
                          description: |-
                            Difference is Create, Update or Prune for what a sync would do, Edited or
                            Deleted for drift, and Shared if another applier renders the object too.
                          type: string
                        fields:
                          description: Fields are up to ten JSON Pointers to what
                            differs.
                          items:
                            type: string
                          type: array
                        group:
                          description: Group is the object's API group.
                          type: string
                        healed:
                          description: Healed is true if the drift has been undone.
                          type: boolean
                        heldBy:
                          description: HeldBy is the other applier, as namespace/name,
                            whose labels the object carries.
                          type: string
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        manager:
                          description: Manager is the field manager that made the
                            edit, where the server recorded one.
                          type: string
                        message:
                          description: Message says why the object is left as it is.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: Namespace is the object's namespace.
                          type: string
                        time:
                          description: Time is when the drift happened, or failing
                            that, when it was seen.
                          format: date-time
                          type: string
                      required:
                      - difference
                      - kind
                      - name
                      type: object
                    type: array
                  revision:
                    description: Revision is the source revision that the cluster
                      was compared with.
                    type: string
                  status:
                    description: |-
                      Status is Synced when the cluster equals the render, OutOfSync when it
                      does not, and Unknown when the controller cannot tell, for example
                      because a watch is broken.
                    enum:
                    - Synced
                    - OutOfSync
                    - Unknown
                    type: string
                required:
                - status
                type: object
              syncs:
                description: |-
                  Syncs lists the last ten syncs, newest first. A sync begins when the
                  render changes or someone asks for one.
                items:
                  description: SyncRecord is one attempt to bring a cluster to a render.
                    It holds enough to resume after a restart.
                  properties:
                    adopted:
                      description: Adopted lists the inventory ids that the sync took
                        over from another applier. A rollback does not prune them.
                      items:
                        type: string
                      type: array
                    applied:
                      description: Applied is Partly once the sync has written an
                        object other than a hook, and Fully once it has applied all.
                      type: string
                    appliers:
                      description: Appliers is a checksum of the other appliers that
                        the render holds, if any.
                      type: string
                    approver:
                      description: Approver is who asked for the sync, unless it was
                        automatic.
                      type: string
                    artifact:
                      description: Artifact is what was rendered.
                      properties:
                        author:
                          description: Author is the commit's author.
                          type: string
                        digest:
                          description: Digest is the checksum of the file.
                          type: string
                        madeFrom:
                          description: MadeFrom lists the revisions behind a generated
                            artifact, so that it can be made again.
                          type: string
                        originRevision:
                          description: OriginRevision is the revision that the artifact
                            was built from, where its metadata says so.
                          type: string
                        path:
                          description: Path locates the file in the source's storage,
                            as <kind>/<namespace>/<name>/<file>.
                          type: string
                        revision:
                          description: Revision is the source's revision.
                          type: string
                        subject:
                          description: Subject is the first line of the commit's message.
                          type: string
                        url:
                          description: URL is where the file can be downloaded inside
                            the cluster.
                          type: string
                      required:
                      - digest
                      - path
                      - revision
                      - url
                      type: object
                    deleteHooks:
                      description: DeleteHooks is true if the render has PreDelete
                        or PostDelete hooks.
                      type: boolean
                    digest:
                      description: Digest identifies the render.
                      type: string
                    finishedAt:
                      description: FinishedAt is when it reached its result.
                      format: date-time
                      type: string
                    force:
                      description: Force is true if an Application's operation lets
                        objects be recreated.
                      type: boolean
                    hooks:
                      description: Hooks lists the hooks that were started.
                      items:
                        description: HookRecord is one run of a hook.
                        properties:
                          created:
                            description: Created is true once the object is known
                              to have been created.
                            type: boolean
                          deleted:
                            description: Deleted is true once its delete policy has
                              removed it.
                            type: boolean
                          id:
                            description: ID is the hook object's inventory id, with
                              any generated name filled in.
                            type: string
                          message:
                            description: Message says why it failed.
                            type: string
                          phase:
                            description: Phase is the phase that it ran in.
                            type: string
                          result:
                            description: Result is Running, Succeeded or Failed.
                            type: string
                          v:
                            description: Version is the object's API version, without
                              the group.
                            type: string
                        required:
                        - id
                        - phase
                        - result
                        - v
                        type: object
                      type: array
                    id:
                      description: ID counts the applier's syncs from 1.
                      format: int64
                      type: integer
                    message:
                      description: Message says what the sync waits for, or why it
                        did not succeed.
                      type: string
                    phase:
                      description: Phase is the phase that the sync has reached.
                      type: string
                    prune:
                      description: Prune is true if the approver asked for pruning.
                        Except in an Application, that passes its guards too.
                      type: boolean
                    reason:
                      description: Reason is the reason of the Ready condition for
                        a result other than Running and Succeeded.
                      type: string
                    release:
                      description: Release is the Helm revision that a HelmRelease's
                        sync ended with, or is rolling back to.
                      type: integer
                    resources:
                      description: Resources lists the inventory ids that the sync
                        was limited to.
                      items:
                        type: string
                      type: array
                    result:
                      description: |-
                        Result is Running, Succeeded, Failed, Terminated or Superseded. A sync
                        that failed, other than by a hook, is retried and may yet succeed.
                        An Application's retry is a sync of its own.
                      type: string
                    retries:
                      description: Retries counts the failed syncs of an Application,
                        just before this one, that it repeats.
                      format: int64
                      type: integer
                    skipHooks:
                      description: 'SkipHooks is true if the sync runs no hooks: it
                        is limited to some objects, or repeats a render that succeeded.'
                      type: boolean
                    startedAt:
                      description: StartedAt is when the sync began.
                      format: date-time
                      type: string
                    trigger:
                      description: |-
                        Trigger is Auto, Manual, Rollback, AutoRollback or Deletion, or InSync if an
                        Application's cluster already matched the render, so that no hook ran.
                      type: string
                    wave:
                      description: Wave is the wave that it has reached in that phase.
                      format: int32
                      type: integer
                  required:
                  - artifact
                  - digest
                  - id
                  - result
                  - startedAt
                  - trigger
                  type: object
                type: array
              syncsElsewhere:
                description: SyncsElsewhere counts the syncs to earlier clusters,
                  whose IDs are not used again.
                format: int64
                type: integer
              upgradeFailures:
                description: UpgradeFailures counts the failed upgrades among them.
                format: int64
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
