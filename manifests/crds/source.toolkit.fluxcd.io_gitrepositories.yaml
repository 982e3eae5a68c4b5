---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gitrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: GitRepository
    listKind: GitRepositoryList
    plural: gitrepositories
    shortNames:
    - gitrepo
    singular: gitrepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: GitRepository follows a Git reference and serves its files as
          a tarball.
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
            description: Spec says which commit to fetch, and how to package it.
            properties:
              ignore:
                description: |-
                  Ignore lists files to leave out of the artifact, in gitignore syntax. It
                  is applied after .sourceignore files. Any pattern here or there turns
                  off the built-in patterns, except those for Git's own files.
                type: string
              include:
                description: |-
                  Include copies files from the artifacts of other GitRepositories in this
                  namespace, in order, before the ignore rules are applied.
                items:
                  description: GitInclude copies files from another GitRepository's
                    artifact.
                  properties:
                    fromPath:
                      description: FromPath is the file or directory to copy. It defaults
                        to the root.
                      type: string
                    repository:
                      description: Repository names the GitRepository to copy from.
                      properties:
                        name:
                          description: Name is the name of the object, which must
                            be in the same namespace.
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: ToPath is where the copy goes. It defaults to the
                        repository's name.
                      type: string
                  required:
                  - repository
                  type: object
                type: array
              interval:
                description: Interval is how often the remote is asked for a new commit.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              keepAllFiles:
                description: |-
                  KeepAllFiles turns off the built-in ignore patterns and .sourceignore
                  files. It cannot be combined with ignore.
                type: boolean
              provider:
                description: |-
                  Provider selects how to authenticate: generic uses the Secret as it is,
                  and github signs in as the GitHub App that the Secret describes. aws and
                  azure sign in to CodeCommit and Azure DevOps with a cloud identity.
                enum:
                - generic
                - aws
                - azure
                - github
                type: string
              proxySecretRef:
                description: |-
                  ProxySecretRef names a Secret with the address of an HTTP or SOCKS5
                  proxy, and optionally its username and password.
                properties:
                  name:
                    description: Name is the name of the object, which must be in
                      the same namespace.
                    type: string
                required:
                - name
                type: object
              recurseSubmodules:
                description: RecurseSubmodules adds submodules, at any depth, to the
                  artifact.
                type: boolean
              ref:
                description: Reference selects the commit. Without it, the branch
                  master is followed.
                properties:
                  branch:
                    description: Branch is the branch to follow.
                    type: string
                  commit:
                    description: |-
                      Commit is a commit's full hash. If branch is set too, that branch must
                      contain the commit.
                    type: string
                  name:
                    description: Name is a full reference, such as refs/pull/1/head.
                    type: string
                  semver:
                    description: SemVer is a version range. The highest tag in it
                      is fetched.
                    type: string
                  tag:
                    description: Tag is the tag to fetch.
                    type: string
                type: object
              resolveSymlinks:
                description: |-
                  ResolveSymlinks puts a copy of what each symbolic link points at in its
                  place. A link that leaves the repository fails the fetch. It cannot be
                  combined with sparseCheckout.
                type: boolean
              revision:
                description: |-
                  Revision selects the commit in place of ref. It is HEAD for the remote's
                  default branch, or else the first of these that fits: a commit's full hash,
                  the name of a ref, branch or tag, the start of a hash, a semver range.
                type: string
              secretRef:
                description: |-
                  SecretRef names a Secret with credentials. For HTTPS it may hold username
                  and password, bearerToken, ca.crt, and tls.crt with tls.key. For SSH it
                  holds identity and known_hosts, and password if the key has a passphrase.
                properties:
                  name:
                    description: Name is the name of the object, which must be in
                      the same namespace.
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: |-
                  ServiceAccountName names a ServiceAccount in this namespace whose cloud
                  identity signs in, in place of the controller's. It needs provider aws or
                  azure, and the ObjectLevelWorkloadIdentity feature gate.
                type: string
              sparseCheckout:
                description: SparseCheckout lists the only directories that enter
                  the artifact.
                items:
                  type: string
                type: array
              suspend:
                description: Suspend stops fetching. The current artifact stays.
                type: boolean
              tagPrefix:
                description: |-
                  TagPrefix limits a semver range in revision to the tags that start with
                  it, and is left out when they are compared.
                type: string
              timeout:
                default: 60s
                description: 'Timeout bounds one fetch: dial, handshake and transfer
                  together.'
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              url:
                description: |-
                  URL is the repository's HTTP, HTTPS or SSH address. For SSH write
                  ssh://user@host:port/path, or user@host:path.
                pattern: ^((http|https|ssh)://.*|[A-Za-z0-9_.-]+@[A-Za-z0-9_.-]+:.+)$
                type: string
              verify:
                description: Verification requires a trusted signature before an artifact
                  is made.
                properties:
                  mode:
                    default: HEAD
                    description: |-
                      Mode is HEAD to check the commit, Tag to check the tag, or TagAndHEAD
                      for both. The tag modes need a ref that selects a tag. TagOrHEAD checks
                      the tag if an annotated one was selected, and otherwise the commit.
                    enum:
                    - head
                    - HEAD
                    - Tag
                    - TagAndHEAD
                    - TagOrHEAD
                    type: string
                  secretRef:
                    description: |-
                      SecretRef names a Secret of trusted keys. Entries ending .sshpub are SSH
                      keys in authorized_keys format; the others are armored PGP keyrings.
                    properties:
                      name:
                        description: Name is the name of the object, which must be
                          in the same namespace.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            required:
            - interval
            - url
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status reports the current artifact and the outcome of the
              last fetch.
            properties:
              artifact:
                description: Artifact is the last artifact that was made. A failure
                  leaves it in place.
                properties:
                  digest:
                    description: |-
                      Digest is the checksum of the served file, as <algorithm>:<hex>.
                      Consumers verify it after download.
                    pattern: ^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$
                    type: string
                  lastUpdateTime:
                    description: LastUpdateTime is when the content last changed.
                    format: date-time
                    type: string
                  metadata:
                    additionalProperties:
                      type: string
                    description: Metadata holds facts from upstream, such as OCI annotations.
                    type: object
                  path:
                    description: Path locates the file below the root of the controller's
                      storage.
                    type: string
                  revision:
                    description: Revision names the upstream version, such as main@sha1:<commit>.
                    type: string
                  size:
                    description: Size is the file's length in bytes.
                    format: int64
                    type: integer
                  url:
                    description: URL is where the file can be downloaded inside the
                      cluster.
                    type: string
                required:
                - digest
                - lastUpdateTime
                - path
                - revision
                - url
                type: object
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
              includedArtifacts:
                description: IncludedArtifacts are the artifacts that were copied
                  into the current one.
                items:
                  description: Artifact is a file that a source produced and serves
                    over HTTP.
                  properties:
                    digest:
                      description: |-
                        Digest is the checksum of the served file, as <algorithm>:<hex>.
                        Consumers verify it after download.
                      pattern: ^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$
                      type: string
                    lastUpdateTime:
                      description: LastUpdateTime is when the content last changed.
                      format: date-time
                      type: string
                    metadata:
                      additionalProperties:
                        type: string
                      description: Metadata holds facts from upstream, such as OCI
                        annotations.
                      type: object
                    path:
                      description: Path locates the file below the root of the controller's
                        storage.
                      type: string
                    revision:
                      description: Revision names the upstream version, such as main@sha1:<commit>.
                      type: string
                    size:
                      description: Size is the file's length in bytes.
                      format: int64
                      type: integer
                    url:
                      description: URL is where the file can be downloaded inside
                        the cluster.
                      type: string
                  required:
                  - digest
                  - lastUpdateTime
                  - path
                  - revision
                  - url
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
              observedIgnore:
                description: ObservedIgnore is the spec.ignore behind the current
                  artifact.
                type: string
              observedInclude:
                description: ObservedInclude is the spec.include behind the current
                  artifact.
                items:
                  description: GitInclude copies files from another GitRepository's
                    artifact.
                  properties:
                    fromPath:
                      description: FromPath is the file or directory to copy. It defaults
                        to the root.
                      type: string
                    repository:
                      description: Repository names the GitRepository to copy from.
                      properties:
                        name:
                          description: Name is the name of the object, which must
                            be in the same namespace.
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: ToPath is where the copy goes. It defaults to the
                        repository's name.
                      type: string
                  required:
                  - repository
                  type: object
                type: array
              observedRecurseSubmodules:
                description: ObservedRecurseSubmodules is the spec.recurseSubmodules
                  behind the current artifact.
                type: boolean
              observedSparseCheckout:
                description: ObservedSparseCheckout is the spec.sparseCheckout behind
                  the current artifact.
                items:
                  type: string
                type: array
              sourceVerificationMode:
                description: SourceVerificationMode is the mode in which the current
                  artifact was verified.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
