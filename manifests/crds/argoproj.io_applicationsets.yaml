---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: applicationsets.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: ApplicationSet
    listKind: ApplicationSetList
    plural: applicationsets
    shortNames:
    - appset
    - appsets
    singular: applicationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.winch.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.winch.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ApplicationSet makes Applications from a template.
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
            description: Spec says which Applications to make, and how to keep them.
            properties:
              applyNestedSelectors:
                description: ApplyNestedSelectors has no effect, since nested selectors
                  always apply.
                type: boolean
              generators:
                description: Generators yield sets of parameters. Each set makes one
                  Application.
                items:
                  description: Generator yields sets of parameters. One of its kinds
                    is set.
                  properties:
                    clusterDecisionResource:
                      description: ClusterDecisionResource is not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    clusters:
                      description: Clusters yields the registered clusters.
                      properties:
                        flatList:
                          description: FlatList yields one set, with all the clusters
                            under "clusters".
                          type: boolean
                        selector:
                          description: |-
                            Selector matches the labels of cluster Secrets. The local cluster, if it has no Secret, matches only an
                            empty one.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        template:
                          description: Template overrides parts of the ApplicationSet's
                            template.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          description: Values are further parameters, under "values".
                            They may use the others.
                          type: object
                      type: object
                    git:
                      description: Git yields folders or files of a repository.
                      properties:
                        directories:
                          description: Directories select folders.
                          items:
                            description: GitPath selects paths.
                            properties:
                              exclude:
                                description: Exclude drops what it matches, whatever
                                  else matches too.
                                type: boolean
                              path:
                                description: Path is a glob.
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        files:
                          description: Files select YAML or JSON files.
                          items:
                            description: GitPath selects paths.
                            properties:
                              exclude:
                                description: Exclude drops what it matches, whatever
                                  else matches too.
                                type: boolean
                              path:
                                description: Path is a glob.
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        pathParamPrefix:
                          description: PathParamPrefix goes before the names of the
                            path parameters.
                          type: string
                        repoURL:
                          description: RepoURL is the repository.
                          type: string
                        requeueAfterSeconds:
                          description: RequeueAfterSeconds is the time between looks
                            at the repository. It defaults to 180.
                          format: int64
                          type: integer
                        revision:
                          description: Revision is read as an Application's targetRevision
                            is.
                          type: string
                        template:
                          description: Template overrides parts of the ApplicationSet's
                            template.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          description: Values are further parameters, under "values".
                            They may use the others.
                          type: object
                      required:
                      - repoURL
                      type: object
                    list:
                      description: List yields the elements that it holds.
                      properties:
                        elements:
                          description: Elements are the sets of parameters.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        elementsYaml:
                          description: ElementsYAML is a YAML list of further sets.
                          type: string
                        template:
                          description: Template overrides parts of the ApplicationSet's
                            template.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    matrix:
                      description: Matrix yields every pair from two generators.
                      properties:
                        generators:
                          description: Generators are exactly two. The second may
                            use the first's parameters.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        template:
                          description: Template overrides parts of the ApplicationSet's
                            template.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - generators
                      type: object
                    merge:
                      description: Merge yields one generator's sets, with overrides
                        from others.
                      properties:
                        generators:
                          description: Generators are two or more. The later win,
                            and their sets that match none of the first's are dropped.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        mergeKeys:
                          description: MergeKeys are the parameters by which sets
                            are matched.
                          items:
                            type: string
                          type: array
                        template:
                          description: Template overrides parts of the ApplicationSet's
                            template.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - generators
                      - mergeKeys
                      type: object
                    oci:
                      description: OCI is not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    plugin:
                      description: Plugin is not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pullRequest:
                      description: PullRequest yields open pull requests.
                      properties:
                        azuredevops:
                          description: AzureDevOps is not supported.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        bitbucket:
                          description: Bitbucket is not supported.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        bitbucketServer:
                          description: BitbucketServer is not supported.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        continueOnRepoNotFoundError:
                          description: ContinueOnRepoNotFoundError takes a repository
                            that is not found as having no pull requests.
                          type: boolean
                        filters:
                          description: Filters keep the pull requests that match any
                            one of them.
                          items:
                            description: PullRequestFilter matches if all its fields
                              do.
                            properties:
                              branchMatch:
                                description: BranchMatch is a regular expression for
                                  the branch.
                                type: string
                              targetBranchMatch:
                                description: TargetBranchMatch is one for the branch
                                  that it is to be merged into.
                                type: string
                              titleMatch:
                                description: TitleMatch is one for the title.
                                type: string
                            type: object
                          type: array
                        gitea:
                          description: Gitea reads them from Gitea.
                          properties:
                            api:
                              description: API is the server's address.
                              type: string
                            insecure:
                              description: Insecure does not verify the server's certificate.
                              type: boolean
                            labels:
                              description: Labels must all be on a pull request.
                              items:
                                type: string
                              type: array
                            owner:
                              description: Owner is the user or organisation.
                              type: string
                            repo:
                              description: Repo is the repository's name.
                              type: string
                            tokenRef:
                              description: TokenRef holds an access token.
                              properties:
                                key:
                                  description: Key names the entry.
                                  type: string
                                secretName:
                                  description: SecretName names the Secret.
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - api
                          - owner
                          - repo
                          type: object
                        github:
                          description: GitHub reads them from GitHub.
                          properties:
                            api:
                              description: API is the address of a GitHub Enterprise
                                server.
                              type: string
                            appSecretName:
                              description: AppSecretName names a repo-creds Secret
                                that holds a GitHub App.
                              type: string
                            labels:
                              description: Labels must all be on a pull request.
                              items:
                                type: string
                              type: array
                            owner:
                              description: Owner is the user or organisation.
                              type: string
                            repo:
                              description: Repo is the repository's name.
                              type: string
                            tokenRef:
                              description: TokenRef holds an access token.
                              properties:
                                key:
                                  description: Key names the entry.
                                  type: string
                                secretName:
                                  description: SecretName names the Secret.
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - owner
                          - repo
                          type: object
                        gitlab:
                          description: GitLab reads them from GitLab.
                          properties:
                            api:
                              description: API is the server's address. It defaults
                                to https://gitlab.com.
                              type: string
                            caRef:
                              description: CARef holds further certificate authorities.
                              properties:
                                configMapName:
                                  description: ConfigMapName names the ConfigMap.
                                  type: string
                                key:
                                  description: Key names the entry.
                                  type: string
                              required:
                              - configMapName
                              - key
                              type: object
                            insecure:
                              description: Insecure does not verify the server's certificate.
                              type: boolean
                            labels:
                              description: Labels must all be on a merge request.
                              items:
                                type: string
                              type: array
                            project:
                              description: Project is the project's ID or path.
                              type: string
                            pullRequestState:
                              description: PullRequestState is opened, closed, merged
                                or locked. Without it, every state counts.
                              type: string
                            tokenRef:
                              description: TokenRef holds an access token.
                              properties:
                                key:
                                  description: Key names the entry.
                                  type: string
                                secretName:
                                  description: SecretName names the Secret.
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - project
                          type: object
                        requeueAfterSeconds:
                          description: RequeueAfterSeconds is the time between listings.
                            It defaults to 1800.
                          format: int64
                          type: integer
                        template:
                          description: Template overrides parts of the ApplicationSet's
                            template.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          description: Values are further parameters, under "values".
                            They may use the others.
                          type: object
                      type: object
                    scmProvider:
                      description: SCMProvider is not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    selector:
                      description: Selector keeps only the sets whose parameters match.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                type: array
              goTemplate:
                description: GoTemplate reads the template as Go's, with nested parameters,
                  and not as flat {{key}} tags.
                type: boolean
              goTemplateOptions:
                description: GoTemplateOptions may hold missingkey=error.
                items:
                  type: string
                type: array
              ignoreApplicationDifferences:
                description: IgnoreApplicationDifferences lists other fields that
                  are left so.
                items:
                  description: IgnoreApplicationDifference selects fields of Applications.
                  properties:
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
                    name:
                      description: Name limits the rule to one Application.
                      type: string
                  type: object
                type: array
              preservedFields:
                description: PreservedFields lists labels and annotations that are
                  left as they are on an Application.
                properties:
                  annotations:
                    description: Annotations are left as they are.
                    items:
                      type: string
                    type: array
                  labels:
                    description: Labels are left as they are.
                    items:
                      type: string
                    type: array
                type: object
              strategy:
                description: Strategy says in which order the Applications are synced.
                properties:
                  deletionOrder:
                    description: DeletionOrder is AllAtOnce, the default, or Reverse
                      to undo the steps one at a time.
                    type: string
                  rollingSync:
                    description: RollingSync holds the steps.
                    properties:
                      steps:
                        description: Steps run in order. One starts when all before
                          it are synced and healthy.
                        items:
                          description: RollingStep is a group of Applications.
                          properties:
                            matchExpressions:
                              description: MatchExpressions select the Applications
                                by label. All must match.
                              items:
                                description: StepExpression is a test of one label.
                                properties:
                                  key:
                                    description: Key is the label's.
                                    type: string
                                  operator:
                                    description: Operator is In or NotIn.
                                    type: string
                                  values:
                                    description: Values are compared with the label's
                                      value.
                                    items:
                                      type: string
                                    type: array
                                type: object
                              type: array
                            maxUpdate:
                              anyOf:
                              - type: integer
                              - type: string
                              description: MaxUpdate is how many sync at once, as
                                a count or a percentage. With 0, a person syncs each.
                              x-kubernetes-int-or-string: true
                          type: object
                        type: array
                    type: object
                  type:
                    description: Type is AllAtOnce, the default, or RollingSync.
                    type: string
                type: object
              syncPolicy:
                description: SyncPolicy limits the changes to Applications.
                properties:
                  applicationsSync:
                    description: ApplicationsSync is sync, the default, or create-only,
                      create-update or create-delete.
                    enum:
                    - create-only
                    - create-update
                    - create-delete
                    - sync
                    type: string
                  preserveResourcesOnDeletion:
                    description: |-
                      PreserveResourcesOnDeletion gives the Applications no resources finalizer, so that their objects outlive
                      them.
                    type: boolean
                type: object
              template:
                description: Template is the Application, with parameters in its text
                  fields.
                properties:
                  metadata:
                    description: Metadata becomes the Application's.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are put on the Application.
                        type: object
                      finalizers:
                        description: Finalizers replace the resources finalizer that
                          an Application otherwise gets.
                        items:
                          type: string
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are put on the Application.
                        type: object
                      name:
                        description: Name must differ for each set of parameters.
                        type: string
                      namespace:
                        description: 'Namespace has no effect: an Application is made
                          in its ApplicationSet''s namespace.'
                        type: string
                    type: object
                  spec:
                    description: Spec becomes the Application's, and must be a valid
                      one by then.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              templatePatch:
                description: TemplatePatch is a Go template of YAML that is merged
                  into each Application. It needs goTemplate.
                type: string
            required:
            - generators
            - template
            type: object
          status:
            description: Status reports the Applications, and the outcome of the last
              pass.
            properties:
              applicationStatus:
                description: ApplicationStatus says how far a RollingSync has got
                  with each Application.
                items:
                  description: RolloutStatus is one Application's place in a RollingSync.
                  properties:
                    application:
                      description: Application is its name.
                      type: string
                    lastTransitionTime:
                      description: LastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Message explains the status.
                      type: string
                    status:
                      description: Status is Waiting, Pending, Progressing or Healthy.
                      type: string
                    step:
                      description: Step counts from 1, and is -1 if no step selects
                        it.
                      type: string
                    targetRevisions:
                      description: TargetRevisions are the revisions that it is to
                        reach.
                      items:
                        type: string
                      type: array
                  required:
                  - application
                  - message
                  - status
                  - step
                  type: object
                type: array
              conditions:
                description: Conditions are ErrorOccurred, ParametersGenerated, ResourcesUpToDate
                  and RolloutProgressing.
                items:
                  description: ApplicationSetCondition is one fact about an ApplicationSet.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Message is the same for people.
                      type: string
                    reason:
                      description: Reason is one word for why.
                      type: string
                    status:
                      description: Status is True or False.
                      type: string
                    type:
                      description: Type says which fact.
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              resources:
                description: Resources lists the Applications.
                items:
                  description: GeneratedApplication is how one Application stands.
                  properties:
                    group:
                      description: Group is the object's API group.
                      type: string
                    health:
                      description: Health is the Application's.
                      properties:
                        lastTransitionTime:
                          description: LastTransitionTime is when the status last
                            changed.
                          format: date-time
                          type: string
                        message:
                          description: Message names what is not healthy.
                          type: string
                        status:
                          description: Status is Healthy, Suspended, Progressing,
                            Missing, Degraded or Unknown.
                          type: string
                      type: object
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is the object's namespace.
                      type: string
                    status:
                      description: Status is Synced, OutOfSync or Unknown.
                      type: string
                    version:
                      description: Version is the object's API version, without the
                        group.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resourcesCount:
                description: ResourcesCount counts them, including those that the
                  list has no room for.
                format: int64
                type: integer
              winch:
                description: Winch is the status that every kind of Winch's has.
                properties:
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
                  generatedFrom:
                    description: GeneratedFrom lists the revisions of those that the
                      Applications are up to date with.
                    items:
                      description: SourceRevision is a source object at one revision.
                      properties:
                        kind:
                          description: Kind is the source's kind.
                          type: string
                        name:
                          description: Name is the source's name.
                          type: string
                        revision:
                          description: Revision is that of the source's artifact.
                          type: string
                      required:
                      - kind
                      - name
                      - revision
                      type: object
                    type: array
                  lastHandledReconcileAt:
                    description: |-
                      LastHandledReconcileAt echoes the last value of the
                      reconcile.fluxcd.io/requestedAt annotation that was acted on.
                    type: string
                  observedGeneration:
                    description: ObservedGeneration is the last generation that ended
                      ready or stalled.
                    format: int64
                    type: integer
                  sources:
                    description: Sources lists the source objects in the control namespace
                      that the generators read.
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
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
