---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: helmrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: HelmRepository
    listKind: HelmRepositoryList
    plural: helmrepositories
    shortNames:
    - helmrepo
    singular: helmrepository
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
        description: HelmRepository follows the index of a Helm repository, or describes
          a registry of charts.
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
            description: Spec says where Helm charts are published.
            properties:
              accessFrom:
                description: |-
                  AccessFrom has no meaning in Flux, and is not implemented: setting it
                  stalls the object with reason Unsupported.
                properties:
                  namespaceSelectors:
                    description: NamespaceSelectors select namespaces. One must match.
                    items:
                      description: NamespaceSelector selects namespaces by their labels.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: MatchLabels are labels that the namespace must
                            all have. None selects every namespace.
                          type: object
                      type: object
                    type: array
                required:
                - namespaceSelectors
                type: object
              certSecretRef:
                description: |-
                  CertSecretRef names a Secret with a certificate authority to trust in
                  ca.crt, and a client certificate in tls.crt and tls.key.
                properties:
                  name:
                    description: Name is the name of the object, which must be in
                      the same namespace.
                    type: string
                required:
                - name
                type: object
              insecure:
                description: Insecure allows a registry that speaks plain HTTP. It
                  applies only to type oci.
                type: boolean
              interval:
                description: Interval is how often the index is checked. The default
                  is a minute.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              passCredentials:
                description: |-
                  PassCredentials sends the credentials also to another host that the index
                  names for a chart. They never follow a redirect to another host.
                type: boolean
              provider:
                default: generic
                description: |-
                  Provider selects how to authenticate to a registry: generic uses the
                  Secret, and aws, azure and gcp use the controller's cloud identity unless
                  secretRef is set. It applies only to type oci.
                enum:
                - generic
                - aws
                - azure
                - gcp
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
              secretRef:
                description: SecretRef names a Secret with username and password or,
                  for type oci, .dockerconfigjson.
                properties:
                  name:
                    description: Name is the name of the object, which must be in
                      the same namespace.
                    type: string
                required:
                - name
                type: object
              suspend:
                description: Suspend stops fetching. The current artifact stays.
                type: boolean
              timeout:
                description: Timeout bounds one fetch of the index or of a chart.
                  The default is a minute.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              type:
                description: |-
                  Type is default for an HTTP index, or oci for a registry. One of type oci
                  only holds settings: it has no artifact and no conditions.
                enum:
                - default
                - oci
                type: string
              url:
                description: URL is the folder that holds index.yaml or, for type
                  oci, what precedes a chart's name.
                pattern: ^(http|https|oci)://.*$
                type: string
            required:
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
              url:
                description: URL always serves the current artifact. Prefer artifact.url,
                  which goes with a digest.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
