---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: applications.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: Application
    listKind: ApplicationList
    plural: applications
    shortNames:
    - app
    - apps
    singular: application
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.sync.status
      name: Sync Status
      type: string
    - jsonPath: .status.health.status
      name: Health Status
      type: string
    - jsonPath: .status.sync.revision
      name: Revision
      priority: 10
      type: string
    - jsonPath: .spec.project
      name: Project
      priority: 10
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Application renders one or more sources and keeps a cluster equal
          to them.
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
          operation:
            description: Operation asks for a sync, and is removed when that has ended.
            properties:
              info:
                description: Info is shown with the operation, and has no other effect.
                items:
                  description: Info is a fact for people to read.
                  properties:
                    name:
                      description: Name says what the fact is about.
                      type: string
                    value:
                      description: Value is the fact.
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
              initiatedBy:
                description: InitiatedBy says who asked, in their own words.
                properties:
                  automated:
                    description: Automated is true if no person did.
                    type: boolean
                  username:
                    description: Username is the person.
                    type: string
                type: object
              retry:
                description: Retry says how the sync is tried again if it fails.
                properties:
                  backoff:
                    description: Backoff spaces the attempts.
                    properties:
                      duration:
                        description: Duration is the first delay. It defaults to 5s.
                        type: string
                      factor:
                        description: Factor multiplies the delay after each attempt.
                          It defaults to 2.
                        format: int64
                        type: integer
                      maxDuration:
                        description: MaxDuration is the longest delay. It defaults
                          to 3m.
                        type: string
                    type: object
                  limit:
                    description: Limit is how often a failed sync is tried again.
                      A negative one means for ever.
                    format: int64
                    type: integer
                  refresh:
                    description: Refresh lets an attempt take a newer revision.
                    type: boolean
                type: object
              sync:
                description: Sync says what to sync.
                properties:
                  autoHealAttemptsCount:
                    description: AutoHealAttemptsCount is Argo CD's own bookkeeping,
                      and has no effect.
                    format: int64
                    type: integer
                  dryRun:
                    description: DryRun has the server judge the sync, and changes
                      nothing.
                    type: boolean
                  manifests:
                    description: Manifests is not supported.
                    items:
                      type: string
                    type: array
                  prune:
                    description: Prune deletes the objects that left the sources.
                    type: boolean
                  resources:
                    description: Resources limits the sync to these objects, and skips
                      hooks.
                    items:
                      description: OperationResource names an object.
                      properties:
                        group:
                          description: Group is the object's API group.
                          type: string
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: Namespace is the object's namespace.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  revision:
                    description: Revision replaces the source's targetRevision.
                    type: string
                  revisions:
                    description: Revisions replace those of the sources, in order.
                    items:
                      type: string
                    type: array
                  source:
                    description: Source is not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  sources:
                    description: Sources is not supported.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  syncOptions:
                    description: SyncOptions are Key=value settings. Those that differ
                      from the spec's are not supported.
                    items:
                      type: string
                    type: array
                  syncStrategy:
                    description: SyncStrategy says whether hooks run.
                    properties:
                      apply:
                        description: Apply syncs without hooks.
                        properties:
                          force:
                            description: Force recreates an object whose immutable
                              fields changed.
                            type: boolean
                        type: object
                      hook:
                        description: Hook syncs with hooks, which is the default.
                        properties:
                          force:
                            description: Force recreates an object whose immutable
                              fields changed.
                            type: boolean
                        type: object
                    type: object
                type: object
            type: object
          spec:
            description: Spec says what to render, and where and when to apply it.
            properties:
              destination:
                description: Destination is the cluster, and the namespace for objects
                  that name none.
                properties:
                  name:
                    description: Name names the cluster in place of server. The local
                      one is in-cluster.
                    type: string
                  namespace:
                    description: Namespace is given to the objects that name none.
                    type: string
                  server:
                    description: Server is the cluster's URL, or https://kubernetes.default.svc
                      for the local one.
                    type: string
                type: object
              ignoreDifferences:
                description: IgnoreDifferences lists fields that do not make an object
                  OutOfSync.
                items:
                  description: IgnoreDifference selects objects, and fields of them
                    that are not compared.
                  properties:
                    group:
                      description: Group is the objects' API group, or a glob.
                      type: string
                    jqPathExpressions:
                      description: JQPathExpressions select the fields with jq.
                      items:
                        type: string
                      type: array
                    jsonPointers:
                      description: JSONPointers name the fields.
                      items:
                        type: string
                      type: array
                    kind:
                      description: Kind is the objects' kind, or a glob.
                      type: string
                    managedFieldsManagers:
                      description: ManagedFieldsManagers selects the fields that these
                        field managers own.
                      items:
                        type: string
                      type: array
                    name:
                      description: Name limits the rule to objects of this name.
                      type: string
                    namespace:
                      description: Namespace limits the rule to objects in this namespace.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
              info:
                description: Info is shown with the Application, and has no other
                  effect.
                items:
                  description: Info is a fact for people to read.
                  properties:
                    name:
                      description: Name says what the fact is about.
                      type: string
                    value:
                      description: Value is the fact.
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
              project:
                description: Project names the AppProject that limits the Application.
                  It defaults to "default".
                type: string
              revisionHistoryLimit:
                description: RevisionHistoryLimit is how many syncs status.history
                  keeps. It defaults to 10.
                format: int64
                type: integer
              source:
                description: Source is where the objects come from.
                properties:
                  chart:
                    description: Chart names a chart of a Helm repository, in place
                      of path.
                    type: string
                  directory:
                    description: Directory reads the source as plain YAML, JSON and
                      Jsonnet.
                    properties:
                      disableExtensionFilter:
                        description: DisableExtensionFilter reads files of any extension,
                          so that only include and exclude choose them.
                        type: boolean
                      exclude:
                        description: Exclude is a glob that it must not match.
                        type: string
                      include:
                        description: Include is a glob that a file's relative path
                          must match.
                        type: string
                      jsonnet:
                        description: Jsonnet holds the settings for .jsonnet files.
                        properties:
                          extVars:
                            description: ExtVars are read with std.extVar.
                            items:
                              description: JsonnetVariable is one input.
                              properties:
                                code:
                                  description: Code reads the value as Jsonnet, and
                                    not as text.
                                  type: boolean
                                name:
                                  description: Name is the variable's.
                                  type: string
                                value:
                                  description: Value may use $ARGOCD_APP_ variables.
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          libs:
                            description: Libs are folders to import from, relative
                              to the repository's root.
                            items:
                              type: string
                            type: array
                          tlas:
                            description: TLAs are the arguments of a top-level function.
                            items:
                              description: JsonnetVariable is one input.
                              properties:
                                code:
                                  description: Code reads the value as Jsonnet, and
                                    not as text.
                                  type: boolean
                                name:
                                  description: Name is the variable's.
                                  type: string
                                value:
                                  description: Value may use $ARGOCD_APP_ variables.
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                        type: object
                      recurse:
                        description: Recurse reads the folders below it too.
                        type: boolean
                    type: object
                  helm:
                    description: Helm renders the source as a chart.
                    properties:
                      apiVersions:
                        description: APIVersions are shown to templates in place of
                          the destination's APIs.
                        items:
                          type: string
                        type: array
                      fileParameters:
                        description: FileParameters set values from files, as helm's
                          --set-file does.
                        items:
                          description: HelmFileParameter is one value, read from a
                            file.
                          properties:
                            name:
                              description: Name is the value's path.
                              type: string
                            path:
                              description: Path is the file, named as a value file
                                is.
                              type: string
                          type: object
                        type: array
                      ignoreMissingValueFiles:
                        description: IgnoreMissingValueFiles skips the value files
                          that do not exist.
                        type: boolean
                      kubeVersion:
                        description: KubeVersion is shown to templates in place of
                          the destination's version.
                        type: string
                      namespace:
                        description: Namespace is the release's namespace. It defaults
                          to the destination's.
                        type: string
                      parameters:
                        description: Parameters override single values, as helm's
                          --set does.
                        items:
                          description: HelmParameter is one value.
                          properties:
                            forceString:
                              description: ForceString keeps the value as text.
                              type: boolean
                            name:
                              description: Name is the value's path.
                              type: string
                            value:
                              description: Value may use $ARGOCD_APP_ variables.
                              type: string
                          type: object
                        type: array
                      passCredentials:
                        description: PassCredentials sends the repository's credentials
                          to the other hosts that its index names.
                        type: boolean
                      releaseName:
                        description: ReleaseName defaults to the Application's name.
                        type: string
                      skipCrds:
                        description: SkipCRDs leaves out the chart's crds folder.
                        type: boolean
                      skipSchemaValidation:
                        description: SkipSchemaValidation does not check the values
                          against the chart's schema.
                        type: boolean
                      skipTests:
                        description: SkipTests leaves out the chart's tests.
                        type: boolean
                      valueFiles:
                        description: |-
                          ValueFiles are read in order, relative to the chart, to the repository's root if they start with /, or to
                          another source if they start with $REF/.
                        items:
                          type: string
                        type: array
                      values:
                        description: Values is YAML that overrides the value files.
                        type: string
                      valuesObject:
                        description: ValuesObject replaces values.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      version:
                        description: Version is Helm's major version. Only v3 is supported.
                        type: string
                    type: object
                  kustomize:
                    description: Kustomize renders the source with Kustomize.
                    properties:
                      apiVersions:
                        description: APIVersions are for charts that Kustomize inflates,
                          which is not supported.
                        items:
                          type: string
                        type: array
                      commonAnnotations:
                        additionalProperties:
                          type: string
                        description: CommonAnnotations go on every object.
                        type: object
                      commonAnnotationsEnvsubst:
                        description: CommonAnnotationsEnvsubst expands $ARGOCD_APP_
                          variables in them.
                        type: boolean
                      commonLabels:
                        additionalProperties:
                          type: string
                        description: CommonLabels go on every object, and into selectors.
                        type: object
                      components:
                        description: Components are folders of Kustomize components,
                          relative to the path.
                        items:
                          type: string
                        type: array
                      forceCommonAnnotations:
                        description: ForceCommonAnnotations lets commonAnnotations
                          replace those that the kustomization has.
                        type: boolean
                      forceCommonLabels:
                        description: ForceCommonLabels lets commonLabels replace those
                          that the kustomization has.
                        type: boolean
                      ignoreMissingComponents:
                        description: IgnoreMissingComponents skips the components
                          that do not exist.
                        type: boolean
                      images:
                        description: Images are overrides, as [name=]newName[:tag][@digest].
                        items:
                          type: string
                        type: array
                      kubeVersion:
                        description: KubeVersion is for charts that Kustomize inflates,
                          which is not supported.
                        type: string
                      labelIncludeTemplates:
                        description: LabelIncludeTemplates puts them on templates
                          all the same.
                        type: boolean
                      labelWithoutSelector:
                        description: LabelWithoutSelector keeps commonLabels out of
                          selectors and templates.
                        type: boolean
                      namePrefix:
                        description: NamePrefix goes before each object's name.
                        type: string
                      nameSuffix:
                        description: NameSuffix goes after each object's name.
                        type: string
                      namespace:
                        description: Namespace replaces each object's namespace.
                        type: string
                      patches:
                        description: Patches are added to the kustomization's.
                        items:
                          description: KustomizePatch is a strategic merge patch or
                            a JSON patch.
                          properties:
                            options:
                              additionalProperties:
                                type: boolean
                              description: Options are allowNameChange and allowKindChange.
                              type: object
                            patch:
                              description: Patch is the patch itself.
                              type: string
                            path:
                              description: Path is a file that holds it.
                              type: string
                            target:
                              description: Target selects the objects to patch.
                              properties:
                                annotationSelector:
                                  description: AnnotationSelector matches the annotations.
                                  type: string
                                group:
                                  description: Group matches the API group.
                                  type: string
                                kind:
                                  description: Kind matches the kind.
                                  type: string
                                labelSelector:
                                  description: LabelSelector matches the labels.
                                  type: string
                                name:
                                  description: Name matches the name.
                                  type: string
                                namespace:
                                  description: Namespace matches the namespace.
                                  type: string
                                version:
                                  description: Version matches the API version.
                                  type: string
                              type: object
                          type: object
                        type: array
                      replicas:
                        description: Replicas override the size of workloads.
                        items:
                          description: KustomizeReplicas is one workload's size.
                          properties:
                            count:
                              anyOf:
                              - type: integer
                              - type: string
                              description: Count is the number of replicas.
                              x-kubernetes-int-or-string: true
                            name:
                              description: Name is the workload's.
                              type: string
                          required:
                          - count
                          - name
                          type: object
                        type: array
                      version:
                        description: Version names another Kustomize program, which
                          is not supported.
                        type: string
                    type: object
                  name:
                    description: Name is shown for the source.
                    type: string
                  path:
                    description: Path is the folder of the repository to render.
                    type: string
                  plugin:
                    description: Plugin is not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ref:
                    description: Ref lets other sources' value files start with $REF/,
                      this repository's root.
                    type: string
                  repoURL:
                    description: RepoURL is a Git repository, a Helm repository, or
                      an OCI registry.
                    type: string
                  tagPrefix:
                    description: |-
                      TagPrefix limits a semver range to the Git tags that start with it, and is left out when they are
                      compared.
                    type: string
                  targetRevision:
                    description: |-
                      TargetRevision is HEAD, a branch, a tag, a commit, a chart version, or a semver range. It defaults to
                      HEAD.
                    type: string
                required:
                - repoURL
                type: object
              sourceHydrator:
                description: SourceHydrator is not supported.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sources:
                description: Sources replaces source with several. Of two equal objects,
                  the later wins.
                items:
                  description: Source is a folder of a repository, or a chart, and
                    how to render it.
                  properties:
                    chart:
                      description: Chart names a chart of a Helm repository, in place
                        of path.
                      type: string
                    directory:
                      description: Directory reads the source as plain YAML, JSON
                        and Jsonnet.
                      properties:
                        disableExtensionFilter:
                          description: DisableExtensionFilter reads files of any extension,
                            so that only include and exclude choose them.
                          type: boolean
                        exclude:
                          description: Exclude is a glob that it must not match.
                          type: string
                        include:
                          description: Include is a glob that a file's relative path
                            must match.
                          type: string
                        jsonnet:
                          description: Jsonnet holds the settings for .jsonnet files.
                          properties:
                            extVars:
                              description: ExtVars are read with std.extVar.
                              items:
                                description: JsonnetVariable is one input.
                                properties:
                                  code:
                                    description: Code reads the value as Jsonnet,
                                      and not as text.
                                    type: boolean
                                  name:
                                    description: Name is the variable's.
                                    type: string
                                  value:
                                    description: Value may use $ARGOCD_APP_ variables.
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            libs:
                              description: Libs are folders to import from, relative
                                to the repository's root.
                              items:
                                type: string
                              type: array
                            tlas:
                              description: TLAs are the arguments of a top-level function.
                              items:
                                description: JsonnetVariable is one input.
                                properties:
                                  code:
                                    description: Code reads the value as Jsonnet,
                                      and not as text.
                                    type: boolean
                                  name:
                                    description: Name is the variable's.
                                    type: string
                                  value:
                                    description: Value may use $ARGOCD_APP_ variables.
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                          type: object
                        recurse:
                          description: Recurse reads the folders below it too.
                          type: boolean
                      type: object
                    helm:
                      description: Helm renders the source as a chart.
                      properties:
                        apiVersions:
                          description: APIVersions are shown to templates in place
                            of the destination's APIs.
                          items:
                            type: string
                          type: array
                        fileParameters:
                          description: FileParameters set values from files, as helm's
                            --set-file does.
                          items:
                            description: HelmFileParameter is one value, read from
                              a file.
                            properties:
                              name:
                                description: Name is the value's path.
                                type: string
                              path:
                                description: Path is the file, named as a value file
                                  is.
                                type: string
                            type: object
                          type: array
                        ignoreMissingValueFiles:
                          description: IgnoreMissingValueFiles skips the value files
                            that do not exist.
                          type: boolean
                        kubeVersion:
                          description: KubeVersion is shown to templates in place
                            of the destination's version.
                          type: string
                        namespace:
                          description: Namespace is the release's namespace. It defaults
                            to the destination's.
                          type: string
                        parameters:
                          description: Parameters override single values, as helm's
                            --set does.
                          items:
                            description: HelmParameter is one value.
                            properties:
                              forceString:
                                description: ForceString keeps the value as text.
                                type: boolean
                              name:
                                description: Name is the value's path.
                                type: string
                              value:
                                description: Value may use $ARGOCD_APP_ variables.
                                type: string
                            type: object
                          type: array
                        passCredentials:
                          description: PassCredentials sends the repository's credentials
                            to the other hosts that its index names.
                          type: boolean
                        releaseName:
                          description: ReleaseName defaults to the Application's name.
                          type: string
                        skipCrds:
                          description: SkipCRDs leaves out the chart's crds folder.
                          type: boolean
                        skipSchemaValidation:
                          description: SkipSchemaValidation does not check the values
                            against the chart's schema.
                          type: boolean
                        skipTests:
                          description: SkipTests leaves out the chart's tests.
                          type: boolean
                        valueFiles:
                          description: |-
                            ValueFiles are read in order, relative to the chart, to the repository's root if they start with /, or to
                            another source if they start with $REF/.
                          items:
                            type: string
                          type: array
                        values:
                          description: Values is YAML that overrides the value files.
                          type: string
                        valuesObject:
                          description: ValuesObject replaces values.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        version:
                          description: Version is Helm's major version. Only v3 is
                            supported.
                          type: string
                      type: object
                    kustomize:
                      description: Kustomize renders the source with Kustomize.
                      properties:
                        apiVersions:
                          description: APIVersions are for charts that Kustomize inflates,
                            which is not supported.
                          items:
                            type: string
                          type: array
                        commonAnnotations:
                          additionalProperties:
                            type: string
                          description: CommonAnnotations go on every object.
                          type: object
                        commonAnnotationsEnvsubst:
                          description: CommonAnnotationsEnvsubst expands $ARGOCD_APP_
                            variables in them.
                          type: boolean
                        commonLabels:
                          additionalProperties:
                            type: string
                          description: CommonLabels go on every object, and into selectors.
                          type: object
                        components:
                          description: Components are folders of Kustomize components,
                            relative to the path.
                          items:
                            type: string
                          type: array
                        forceCommonAnnotations:
                          description: ForceCommonAnnotations lets commonAnnotations
                            replace those that the kustomization has.
                          type: boolean
                        forceCommonLabels:
                          description: ForceCommonLabels lets commonLabels replace
                            those that the kustomization has.
                          type: boolean
                        ignoreMissingComponents:
                          description: IgnoreMissingComponents skips the components
                            that do not exist.
                          type: boolean
                        images:
                          description: Images are overrides, as [name=]newName[:tag][@digest].
                          items:
                            type: string
                          type: array
                        kubeVersion:
                          description: KubeVersion is for charts that Kustomize inflates,
                            which is not supported.
                          type: string
                        labelIncludeTemplates:
                          description: LabelIncludeTemplates puts them on templates
                            all the same.
                          type: boolean
                        labelWithoutSelector:
                          description: LabelWithoutSelector keeps commonLabels out
                            of selectors and templates.
                          type: boolean
                        namePrefix:
                          description: NamePrefix goes before each object's name.
                          type: string
                        nameSuffix:
                          description: NameSuffix goes after each object's name.
                          type: string
                        namespace:
                          description: Namespace replaces each object's namespace.
                          type: string
                        patches:
                          description: Patches are added to the kustomization's.
                          items:
                            description: KustomizePatch is a strategic merge patch
                              or a JSON patch.
                            properties:
                              options:
                                additionalProperties:
                                  type: boolean
                                description: Options are allowNameChange and allowKindChange.
                                type: object
                              patch:
                                description: Patch is the patch itself.
                                type: string
                              path:
                                description: Path is a file that holds it.
                                type: string
                              target:
                                description: Target selects the objects to patch.
                                properties:
                                  annotationSelector:
                                    description: AnnotationSelector matches the annotations.
                                    type: string
                                  group:
                                    description: Group matches the API group.
                                    type: string
                                  kind:
                                    description: Kind matches the kind.
                                    type: string
                                  labelSelector:
                                    description: LabelSelector matches the labels.
                                    type: string
                                  name:
                                    description: Name matches the name.
                                    type: string
                                  namespace:
                                    description: Namespace matches the namespace.
                                    type: string
                                  version:
                                    description: Version matches the API version.
                                    type: string
                                type: object
                            type: object
                          type: array
                        replicas:
                          description: Replicas override the size of workloads.
                          items:
                            description: KustomizeReplicas is one workload's size.
                            properties:
                              count:
                                anyOf:
                                - type: integer
                                - type: string
                                description: Count is the number of replicas.
                                x-kubernetes-int-or-string: true
                              name:
                                description: Name is the workload's.
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                        version:
                          description: Version names another Kustomize program, which
                            is not supported.
                          type: string
                      type: object
                    name:
                      description: Name is shown for the source.
                      type: string
                    path:
                      description: Path is the folder of the repository to render.
                      type: string
                    plugin:
                      description: Plugin is not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ref:
                      description: Ref lets other sources' value files start with
                        $REF/, this repository's root.
                      type: string
                    repoURL:
                      description: RepoURL is a Git repository, a Helm repository,
                        or an OCI registry.
                      type: string
                    tagPrefix:
                      description: |-
                        TagPrefix limits a semver range to the Git tags that start with it, and is left out when they are
                        compared.
                      type: string
                    targetRevision:
                      description: |-
                        TargetRevision is HEAD, a branch, a tag, a commit, a chart version, or a semver range. It defaults to
                        HEAD.
                      type: string
                  required:
                  - repoURL
                  type: object
                type: array
              syncPolicy:
                description: SyncPolicy says when and how to sync. Without automated,
                  a person starts each sync.
                properties:
                  automated:
                    description: Automated syncs without being asked.
                    properties:
                      allowEmpty:
                        description: AllowEmpty lets a render with no objects prune
                          everything.
                        type: boolean
                      enabled:
                        description: Enabled turns automation off if false.
                        type: boolean
                      prune:
                        description: Prune deletes the objects that left the sources.
                        type: boolean
                      selfHeal:
                        description: SelfHeal puts a drifted object back.
                        type: boolean
                    type: object
                  managedNamespaceMetadata:
                    description: ManagedNamespaceMetadata is put on the namespace
                      that CreateNamespace=true makes.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are set on the namespace.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are set on the namespace.
                        type: object
                    type: object
                  retry:
                    description: Retry says how a failed sync is tried again.
                    properties:
                      backoff:
                        description: Backoff spaces the attempts.
                        properties:
                          duration:
                            description: Duration is the first delay. It defaults
                              to 5s.
                            type: string
                          factor:
                            description: Factor multiplies the delay after each attempt.
                              It defaults to 2.
                            format: int64
                            type: integer
                          maxDuration:
                            description: MaxDuration is the longest delay. It defaults
                              to 3m.
                            type: string
                        type: object
                      limit:
                        description: Limit is how often a failed sync is tried again.
                          A negative one means for ever.
                        format: int64
                        type: integer
                      refresh:
                        description: Refresh lets an attempt take a newer revision.
                        type: boolean
                    type: object
                  syncOptions:
                    description: SyncOptions are Key=value settings, such as CreateNamespace=true.
                    items:
                      type: string
                    type: array
                type: object
            required:
            - destination
            type: object
          status:
            description: Status compares the cluster with the sources.
            properties:
              conditions:
                description: Conditions list errors and warnings. There are none when
                  all is well.
                items:
                  description: Condition is an error or a warning.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when it first read so.
                      format: date-time
                      type: string
                    message:
                      description: Message says what is wrong.
                      type: string
                    type:
                      description: Type ends in Error or Warning.
                      type: string
                  required:
                  - message
                  - type
                  type: object
                type: array
              controllerNamespace:
                description: ControllerNamespace is the control namespace.
                type: string
              health:
                description: Health is that of the worst object.
                properties:
                  lastTransitionTime:
                    description: LastTransitionTime is when the status last changed.
                    format: date-time
                    type: string
                  message:
                    description: Message names what is not healthy.
                    type: string
                  status:
                    description: Status is Healthy, Suspended, Progressing, Missing,
                      Degraded or Unknown.
                    type: string
                type: object
              history:
                description: History lists the whole syncs that succeeded, oldest
                  first.
                items:
                  description: HistoryEntry is a whole sync that succeeded.
                  properties:
                    deployStartedAt:
                      description: DeployStartedAt is when the sync began.
                      format: date-time
                      type: string
                    deployedAt:
                      description: DeployedAt is when it ended.
                      format: date-time
                      type: string
                    id:
                      description: ID grows with each sync.
                      format: int64
                      type: integer
                    initiatedBy:
                      description: InitiatedBy says who asked for it.
                      properties:
                        automated:
                          description: Automated is true if no person did.
                          type: boolean
                        username:
                          description: Username is the person.
                          type: string
                      type: object
                    revision:
                      description: Revision is the commit or version of the source.
                      type: string
                    revisions:
                      description: Revisions are those of the sources, in order.
                      items:
                        type: string
                      type: array
                    source:
                      description: Source is spec.source as it was synced.
                      x-kubernetes-preserve-unknown-fields: true
                    sources:
                      description: Sources is spec.sources as it was synced.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - deployedAt
                  - id
                  type: object
                type: array
              operationState:
                description: OperationState is the latest sync.
                properties:
                  finishedAt:
                    description: FinishedAt is when it ended.
                    format: date-time
                    type: string
                  message:
                    description: Message says what the sync waits for, or how it ended.
                    type: string
                  operation:
                    description: Operation is what was asked for.
                    x-kubernetes-preserve-unknown-fields: true
                  phase:
                    description: Phase is Running, Terminating, Succeeded, Failed
                      or Error.
                    type: string
                  retryCount:
                    description: RetryCount is how often it was tried again.
                    format: int64
                    type: integer
                  startedAt:
                    description: StartedAt is when it began.
                    format: date-time
                    type: string
                  syncResult:
                    description: SyncResult says what was synced.
                    properties:
                      managedNamespaceMetadata:
                        description: ManagedNamespaceMetadata is what was put on the
                          namespace.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations are set on the namespace.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels are set on the namespace.
                            type: object
                        type: object
                      resources:
                        description: Resources lists the objects and hooks.
                        items:
                          description: ResourceResult is what a sync did with one
                            object.
                          properties:
                            group:
                              description: Group is the object's API group.
                              type: string
                            hookPhase:
                              description: HookPhase says how a hook stands.
                              type: string
                            hookType:
                              description: HookType is the phase that a hook belongs
                                to.
                              type: string
                            kind:
                              description: Kind is the object's kind.
                              type: string
                            message:
                              description: Message explains the status.
                              type: string
                            name:
                              description: Name is the object's name.
                              type: string
                            namespace:
                              description: Namespace is the object's namespace.
                              type: string
                            status:
                              description: Status is Synced, SyncFailed, Pruned or
                                PruneSkipped. A hook has none.
                              type: string
                            syncPhase:
                              description: SyncPhase is the phase that the object
                                was handled in.
                              type: string
                            version:
                              description: Version is the object's API version, without
                                the group.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      revision:
                        description: Revision is the source's commit or version.
                        type: string
                      revisions:
                        description: Revisions are those of the sources, in order.
                        items:
                          type: string
                        type: array
                      source:
                        description: Source is spec.source as it was synced.
                        x-kubernetes-preserve-unknown-fields: true
                      sources:
                        description: Sources is spec.sources as it was synced.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              reconciledAt:
                description: ReconciledAt is when a comparison last had a new outcome,
                  or was asked for.
                format: date-time
                type: string
              resources:
                description: Resources lists the objects, with those that left the
                  sources and were not pruned.
                items:
                  description: ResourceStatus is how one object compares.
                  properties:
                    group:
                      description: Group is the object's API group.
                      type: string
                    hook:
                      description: Hook is true for a hook.
                      type: boolean
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is the object's namespace.
                      type: string
                    requiresDeletionConfirmation:
                      description: RequiresDeletionConfirmation is true if its deletion
                        waits for a person.
                      type: boolean
                    requiresPruning:
                      description: RequiresPruning is true if the object left the
                        sources.
                      type: boolean
                    status:
                      description: Status is Synced, OutOfSync or Unknown.
                      type: string
                    syncWave:
                      description: SyncWave is the object's wave.
                      format: int64
                      type: integer
                    version:
                      description: Version is the object's API version, without the
                        group.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              sourceType:
                description: SourceType says how spec.source was rendered.
                type: string
              sourceTypes:
                description: SourceTypes say how spec.sources were rendered.
                items:
                  description: SourceType says how a source is rendered.
                  type: string
                type: array
              summary:
                description: Summary lists what the objects run and serve.
                properties:
                  externalURLs:
                    description: ExternalURLs are those of the rendered Ingresses
                      and link annotations.
                    items:
                      type: string
                    type: array
                  images:
                    description: Images are those of the rendered containers.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sync:
                description: Sync compares the cluster with the sources.
                properties:
                  comparedTo:
                    description: ComparedTo is the spec that was compared.
                    x-kubernetes-preserve-unknown-fields: true
                  revision:
                    description: Revision is the commit or version of spec.source
                      that was compared.
                    type: string
                  revisions:
                    description: Revisions are those of spec.sources, in order.
                    items:
                      type: string
                    type: array
                  status:
                    description: Status is Synced, OutOfSync or Unknown.
                    type: string
                type: object
              winch:
                description: 'Winch is the status that Kustomizations have too: readiness,
                  syncs, differences and the inventory.'
                properties:
                  adopted:
                    description: |-
                      Adopted is true once the objects that Argo CD may have tracked are in the inventory.
                      Until then, status.resources stays as Argo CD left it.
                    type: boolean
                  claims:
                    description: |-
                      Claims tells other appliers what the newest revision holds, so that an
                      object that moves between them is handed over instead of deleted.
                    properties:
                      added:
                        description: Added lists the inventory ids that are rendered
                          and not yet in the inventory.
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
                            description: Artifacts are the digests of up to ten of
                              the latest artifacts with these files.
                            items:
                              type: string
                            type: array
                          files:
                            description: Files is a checksum of every file that the
                              render could read, if that is known.
                            type: string
                          pathMissing:
                            description: PathMissing is true if its only folder does
                              not exist, so that nothing can have moved there.
                            type: boolean
                          since:
                            description: Since is when the source stored the first
                              artifact with these files.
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
                        description: Generation is the generation of the spec that
                          it was rendered with.
                        format: int64
                        type: integer
                      revision:
                        description: Revision is the revision that was rendered, or
                          failed to.
                        type: string
                      whole:
                        description: Whole is the last artifact whose render held
                          the whole inventory.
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
                    description: Conditions describe the object's state. Ready sums
                      up the others.
                    items:
                      description: Condition contains details for one aspect of the
                        current state of this API Resource.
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
                          description: status of the condition, one of True, False,
                            Unknown.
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
                    description: Health sums up the applied objects, whether or not
                      they are in sync.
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
                  inputs:
                    description: Inputs says what the newest revision and each of
                      the syncs were rendered from.
                    items:
                      description: Inputs is all that one render read. A sync's artifact
                        stands for it.
                      properties:
                        artifacts:
                          description: Artifacts has one entry for each source. source-controller
                            keeps them.
                          items:
                            description: |-
                              ArtifactReference names an artifact that may no longer be a source's current
                              one. source-controller keeps the artifacts that are named in this way.
                            properties:
                              author:
                                description: Author is the commit's author.
                                type: string
                              digest:
                                description: Digest is the checksum of the file.
                                type: string
                              madeFrom:
                                description: MadeFrom lists the revisions behind a
                                  generated artifact, so that it can be made again.
                                type: string
                              originRevision:
                                description: OriginRevision is the revision that the
                                  artifact was built from, where its metadata says
                                  so.
                                type: string
                              path:
                                description: Path locates the file in the source's
                                  storage, as <kind>/<namespace>/<name>/<file>.
                                type: string
                              revision:
                                description: Revision is the source's revision.
                                type: string
                              subject:
                                description: Subject is the first line of the commit's
                                  message.
                                type: string
                              url:
                                description: URL is where the file can be downloaded
                                  inside the cluster.
                                type: string
                            required:
                            - digest
                            - path
                            - revision
                            - url
                            type: object
                          type: array
                        charts:
                          description: Charts are the dependencies that were fetched
                            for charts. source-controller keeps them too.
                          items:
                            description: ChartInput is a dependency, and what was
                              fetched for it.
                            properties:
                              artifact:
                                description: Artifact is the packaged chart.
                                properties:
                                  author:
                                    description: Author is the commit's author.
                                    type: string
                                  digest:
                                    description: Digest is the checksum of the file.
                                    type: string
                                  madeFrom:
                                    description: MadeFrom lists the revisions behind
                                      a generated artifact, so that it can be made
                                      again.
                                    type: string
                                  originRevision:
                                    description: OriginRevision is the revision that
                                      the artifact was built from, where its metadata
                                      says so.
                                    type: string
                                  path:
                                    description: Path locates the file in the source's
                                      storage, as <kind>/<namespace>/<name>/<file>.
                                    type: string
                                  revision:
                                    description: Revision is the source's revision.
                                    type: string
                                  subject:
                                    description: Subject is the first line of the
                                      commit's message.
                                    type: string
                                  url:
                                    description: URL is where the file can be downloaded
                                      inside the cluster.
                                    type: string
                                required:
                                - digest
                                - path
                                - revision
                                - url
                                type: object
                              from:
                                description: From is the repository's URL, with any
                                  alias resolved.
                                type: string
                              name:
                                description: Name is the chart's.
                                type: string
                              repository:
                                description: Repository is as the chart gives it.
                                  In status, a login in it is masked.
                                type: string
                              version:
                                description: Version is the locked version, or else
                                  the range that the chart gives.
                                type: string
                            required:
                            - artifact
                            - name
                            - repository
                            type: object
                          type: array
                        digest:
                          description: Digest is that of the sync's artifact.
                          type: string
                        signers:
                          description: Signers are the project's keys, one of which
                            had signed each Git revision.
                          items:
                            type: string
                          type: array
                        sources:
                          description: Sources are the Application's sources as they
                            were.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - digest
                      type: object
                    type: array
                  inventory:
                    description: Inventory lists the objects that this applier is
                      responsible for.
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
                  lastAppliedRevision:
                    description: LastAppliedRevision is the last revision that was
                      synced whole.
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
                        description: Refusal says why the request was not carried
                          out.
                        type: string
                      sync:
                        description: Sync is the entry of status.syncs that the request
                          started or ended.
                        format: int64
                        type: integer
                    required:
                    - id
                    type: object
                  namespaceMetadata:
                    description: NamespaceMetadata is what the last sync put on the
                      destination's namespace.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are set on the namespace.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are set on the namespace.
                        type: object
                    type: object
                  observedGeneration:
                    description: ObservedGeneration is the last generation that ended
                      ready or stalled.
                    format: int64
                    type: integer
                  operation:
                    description: Operation says how far the top-level operation has
                      got, while there is one.
                    properties:
                      digest:
                        description: Digest identifies the operation.
                        type: string
                      endedAt:
                        description: EndedAt is the Application's generation when
                          the operation ended.
                        format: int64
                        type: integer
                      sync:
                        description: Sync is the first sync that it began.
                        format: int64
                        type: integer
                    required:
                    - digest
                    type: object
                  reportedSync:
                    description: ReportedSync is the last sync that operationState
                      has described.
                    format: int64
                    type: integer
                  rollback:
                    description: Rollback is present while the cluster is held at
                      an earlier revision.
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
                            description: Subject is the first line of the commit's
                              message.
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
                        description: FromDigest identifies the render that was left
                          behind.
                        type: string
                      fromRevision:
                        description: FromRevision is the newest revision that is known
                          to render what was left behind.
                        type: string
                    required:
                    - artifact
                    type: object
                  sources:
                    description: Sources lists the source objects in the control namespace
                      that the Application reads.
                    items:
                      description: SourceReference names a source object in the control
                        namespace.
                      properties:
                        kind:
                          description: Kind is the source's kind.
                          type: string
                        name:
                          description: Name is the source's name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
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
                        description: NextWindow is when syncs are next allowed. It
                          is set while windows block them.
                        format: date-time
                        type: string
                      resources:
                        description: |-
                          Resources lists up to twenty objects that differ, and then drift that
                          was healed since the last sync.
                        items:
                          description: ResourceDifference describes one object that
                            differs. It holds no values.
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
                              description: Manager is the field manager that made
                                the edit, where the server recorded one.
                              type: string
                            message:
                              description: Message says why the object is left as
                                it is.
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
                      description: SyncRecord is one attempt to bring a cluster to
                        a render. It holds enough to resume after a restart.
                      properties:
                        adopted:
                          description: Adopted lists the inventory ids that the sync
                            took over from another applier. A rollback does not prune
                            them.
                          items:
                            type: string
                          type: array
                        applied:
                          description: Applied is Partly once the sync has written
                            an object other than a hook, and Fully once it has applied
                            all.
                          type: string
                        appliers:
                          description: Appliers is a checksum of the other appliers
                            that the render holds, if any.
                          type: string
                        approver:
                          description: Approver is who asked for the sync, unless
                            it was automatic.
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
                              description: OriginRevision is the revision that the
                                artifact was built from, where its metadata says so.
                              type: string
                            path:
                              description: Path locates the file in the source's storage,
                                as <kind>/<namespace>/<name>/<file>.
                              type: string
                            revision:
                              description: Revision is the source's revision.
                              type: string
                            subject:
                              description: Subject is the first line of the commit's
                                message.
                              type: string
                            url:
                              description: URL is where the file can be downloaded
                                inside the cluster.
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
                          description: Force is true if an Application's operation
                            lets objects be recreated.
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
                                description: Deleted is true once its delete policy
                                  has removed it.
                                type: boolean
                              id:
                                description: ID is the hook object's inventory id,
                                  with any generated name filled in.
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
                                description: Version is the object's API version,
                                  without the group.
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
                          description: Message says what the sync waits for, or why
                            it did not succeed.
                          type: string
                        phase:
                          description: Phase is the phase that the sync has reached.
                          type: string
                        prune:
                          description: Prune is true if the approver asked for pruning.
                            Except in an Application, that passes its guards too.
                          type: boolean
                        reason:
                          description: Reason is the reason of the Ready condition
                            for a result other than Running and Succeeded.
                          type: string
                        release:
                          description: Release is the Helm revision that a HelmRelease's
                            sync ended with, or is rolling back to.
                          type: integer
                        resources:
                          description: Resources lists the inventory ids that the
                            sync was limited to.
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
                          description: 'SkipHooks is true if the sync runs no hooks:
                            it is limited to some objects, or repeats a render that
                            succeeded.'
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
                          description: Wave is the wave that it has reached in that
                            phase.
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
            type: object
            x-kubernetes-map-type: atomic
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
