---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: kustomizations.kustomize.toolkit.fluxcd.io
spec:
  group: kustomize.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-appliers
    kind: Kustomization
    listKind: KustomizationList
    plural: kustomizations
    shortNames:
    - ks
    singular: kustomization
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
    name: v1
    schema:
      openAPIV3Schema:
        description: Kustomization renders a directory of a source and keeps a cluster
          equal to it.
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
            description: Spec says what to render, and how to apply it.
            properties:
              buildMetadata:
                description: |-
                  BuildMetadata replaces the kustomization file's list of that name, such
                  as originAnnotations and transformerAnnotations.
                items:
                  type: string
                type: array
              commonMetadata:
                description: CommonMetadata adds labels and annotations to every object.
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
              components:
                description: Components are directories of Kustomize components, relative
                  to path.
                items:
                  type: string
                type: array
              decryption:
                description: Decryption decrypts SOPS files and objects in memory.
                properties:
                  provider:
                    description: Provider is the encryption format, which must be
                      sops.
                    enum:
                    - sops
                    type: string
                  secretRef:
                    description: |-
                      SecretRef names a Secret of keys and credentials: *.agekey, *.asc,
                      sops.vault-token, sops.aws-kms, sops.azure-kv and sops.gcp-kms.
                    properties:
                      name:
                        description: Name is the name of the object, which must be
                          in the same namespace.
                        type: string
                    required:
                    - name
                    type: object
                  serviceAccountName:
                    description: |-
                      ServiceAccountName names a ServiceAccount in this namespace whose cloud
                      identity unwraps keys in place of the controller's. It needs the
                      ObjectLevelWorkloadIdentity feature gate.
                    type: string
                required:
                - provider
                type: object
              deletionPolicy:
                description: |-
                  DeletionPolicy says what happens to the applied objects when this
                  Kustomization is deleted. MirrorPrune, the default, deletes them if prune
                  is true. Delete deletes them. WaitForTermination also waits, up to
                  timeout, until they are gone. Orphan keeps them.
                enum:
                - MirrorPrune
                - Delete
                - WaitForTermination
                - Orphan
                type: string
              dependsOn:
                description: DependsOn lists Kustomizations that must be ready before
                  this one is applied.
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
              force:
                default: false
                description: |-
                  Force deletes and recreates an object when a change touches an immutable
                  field and the replacement is valid.
                type: boolean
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
              healthChecks:
                description: HealthChecks lists objects that must be healthy for this
                  Kustomization to be Ready.
                items:
                  description: ObjectReference names an object of any kind.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version, such
                        as apps/v1.
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: |-
                        Namespace is the object's namespace. For a namespaced kind it defaults
                        to the namespace of the referring object.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              ignore:
                description: Ignore lists fields that are set when an object is created
                  and never corrected.
                items:
                  description: IgnoreRule names fields that are set at creation and
                    never corrected.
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
                          description: AnnotationSelector tests annotations, in label
                            selector syntax.
                          type: string
                        group:
                          description: Group is a regular expression for the API group.
                          type: string
                        kind:
                          description: Kind is a regular expression for the kind.
                          type: string
                        labelSelector:
                          description: LabelSelector tests labels, such as "tier in
                            (web,api)".
                          type: string
                        name:
                          description: Name is a regular expression for the name.
                          type: string
                        namespace:
                          description: Namespace is a regular expression for the namespace.
                          type: string
                        version:
                          description: Version is a regular expression for the API
                            version.
                          type: string
                      type: object
                  required:
                  - paths
                  type: object
                type: array
              ignoreMissingComponents:
                description: IgnoreMissingComponents skips entries of components that
                  do not exist.
                type: boolean
              images:
                description: |-
                  Images rewrite container images. They are merged by name with those of
                  the kustomization file.
                items:
                  description: Image rewrites references to a container image.
                  properties:
                    digest:
                      description: Digest pins the image to a digest.
                      type: string
                    name:
                      description: Name is the image to rewrite, without tag or digest.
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
              interval:
                description: |-
                  Interval is how often whatever cannot be watched is checked. New
                  revisions, drift and health are seen at once.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              jsonnet:
                description: |-
                  Jsonnet takes the objects from a Jsonnet program instead of YAML files.
                  The other fields then apply to them as usual.
                properties:
                  entrypoint:
                    default: main.jsonnet
                    description: |-
                      Entrypoint is the file to evaluate, relative to path. It yields an
                      object, or any nesting of arrays and maps of objects.
                    type: string
                  extVars:
                    additionalProperties:
                      type: string
                    description: ExtVars are the strings that std.extVar returns.
                    type: object
                  libs:
                    description: Libs are directories, relative to path, that imports
                      are searched in.
                    items:
                      type: string
                    type: array
                  tlas:
                    additionalProperties:
                      type: string
                    description: TLAs are the string arguments of a top-level function.
                    type: object
                type: object
              kubeConfig:
                description: KubeConfig applies the objects to a remote cluster.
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
              namePrefix:
                description: NamePrefix is put before the name of every object.
                maxLength: 200
                minLength: 1
                type: string
              nameSuffix:
                description: NameSuffix is put after the name of every object.
                maxLength: 200
                minLength: 1
                type: string
              patches:
                description: Patches are applied after those of the kustomization
                  file.
                items:
                  description: Patch changes rendered objects.
                  properties:
                    patch:
                      description: Patch is a strategic merge patch or a JSON 6902
                        patch, in YAML or JSON.
                      type: string
                    target:
                      description: |-
                        Target picks the objects to patch. A strategic merge patch without it
                        applies to the object that it names.
                      properties:
                        annotationSelector:
                          description: AnnotationSelector tests annotations, in label
                            selector syntax.
                          type: string
                        group:
                          description: Group is a regular expression for the API group.
                          type: string
                        kind:
                          description: Kind is a regular expression for the kind.
                          type: string
                        labelSelector:
                          description: LabelSelector tests labels, such as "tier in
                            (web,api)".
                          type: string
                        name:
                          description: Name is a regular expression for the name.
                          type: string
                        namespace:
                          description: Namespace is a regular expression for the namespace.
                          type: string
                        version:
                          description: Version is a regular expression for the API
                            version.
                          type: string
                      type: object
                  required:
                  - patch
                  type: object
                type: array
              path:
                description: |-
                  Path is the directory to render, from the artifact's root. Without a
                  kustomization file there, every YAML file below it is used.
                type: string
              postBuild:
                description: PostBuild substitutes ${variables} in the rendered objects.
                properties:
                  substitute:
                    additionalProperties:
                      type: string
                    description: Substitute gives variables inline. They win over
                      substituteFrom.
                    type: object
                  substituteFrom:
                    description: |-
                      SubstituteFrom reads variables from ConfigMaps and Secrets in this
                      namespace. Later entries win.
                    items:
                      description: SubstituteReference names a ConfigMap or Secret
                        of variables.
                      properties:
                        kind:
                          description: Kind is Secret or ConfigMap.
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          default: false
                          description: Optional treats a missing object as one with
                            no variables.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  substituteStrategy:
                    description: |-
                      SubstituteStrategy is WithVariables, the default, to substitute only when
                      some variable is defined, or Always, to apply defaults even with none.
                    enum:
                    - WithVariables
                    - Always
                    type: string
                type: object
              prune:
                description: Prune deletes objects that were applied earlier and are
                  no longer rendered.
                type: boolean
              retryInterval:
                description: |-
                  RetryInterval is the time until a failed pass is tried again. It
                  defaults to interval.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              serviceAccountName:
                description: |-
                  ServiceAccountName is the account, in this namespace, to impersonate for
                  every request about the applied objects.
                type: string
              sourceRef:
                description: SourceRef names the source whose artifact holds the manifests.
                properties:
                  apiVersion:
                    description: APIVersion is the source's group and version. The
                      kind alone decides.
                    type: string
                  kind:
                    description: |-
                      Kind is the source's kind. An ExternalArtifact that no ArtifactGenerator
                      makes needs the ExternalArtifact feature gate.
                    enum:
                    - OCIRepository
                    - GitRepository
                    - Bucket
                    - ExternalArtifact
                    type: string
                  name:
                    description: Name is the source's name.
                    type: string
                  namespace:
                    description: Namespace is the source's namespace. It defaults
                      to the Kustomization's.
                    type: string
                required:
                - kind
                - name
                type: object
              suspend:
                description: Suspend stops all work. Deleting a suspended Kustomization
                  keeps its objects.
                type: boolean
              sync:
                description: Sync says when changes are applied, and what is done
                  about drift.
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
                description: |-
                  TargetNamespace puts every namespaced object in this namespace, which is
                  not created for you.
                maxLength: 63
                minLength: 1
                type: string
              timeout:
                description: |-
                  Timeout bounds each of rendering, applying and waiting for health. It
                  defaults to interval less 30s, and is never below 30s.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              wait:
                description: Wait holds Ready until every applied object is healthy.
                  It overrides healthChecks.
                type: boolean
            required:
            - interval
            - prune
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status reports what was applied, and the outcome of the last
              pass.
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
              history:
                description: History holds the last five pairs of render and outcome,
                  newest first.
                items:
                  description: Snapshot records what came of applying one render.
                  properties:
                    digest:
                      description: Digest is the checksum of the rendered manifests.
                      type: string
                    firstReconciled:
                      description: FirstReconciled is when this render first had this
                        outcome.
                      format: date-time
                      type: string
                    lastReconciled:
                      description: |-
                        LastReconciled is when this render last had this outcome. A pass that
                        finds nothing to do does not move it.
                      format: date-time
                      type: string
                    lastReconciledDuration:
                      description: LastReconciledDuration is how long that pass took.
                      type: string
                    lastReconciledStatus:
                      description: LastReconciledStatus is the reason of the Ready
                        condition after that pass.
                      type: string
                    metadata:
                      additionalProperties:
                        type: string
                      description: Metadata holds the source's revision and originRevision.
                      type: object
                    totalReconciliations:
                      description: TotalReconciliations counts the passes with this
                        render and outcome.
                      format: int64
                      type: integer
                  required:
                  - digest
                  - firstReconciled
                  - lastReconciled
                  - lastReconciledDuration
                  - lastReconciledStatus
                  - totalReconciliations
                  type: object
                type: array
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
              lastAppliedOriginRevision:
                description: |-
                  LastAppliedOriginRevision is the revision that the last applied artifact
                  was built from, where its metadata says so.
                type: string
              lastAppliedRevision:
                description: |-
                  LastAppliedRevision is the last source revision that was applied and
                  passed its health checks.
                type: string
              lastAttemptedRevision:
                description: LastAttemptedRevision is the last source revision whose
                  build was started.
                type: string
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt echoes the last value of the
                  reconcile.fluxcd.io/requestedAt annotation that was acted on.
                type: string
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
              observedGeneration:
                description: ObservedGeneration is the last generation that ended
                  ready or stalled.
                format: int64
                type: integer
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
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
