---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: appprojects.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: AppProject
    listKind: AppProjectList
    plural: appprojects
    shortNames:
    - appproj
    - appprojs
    singular: appproject
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AppProject limits the sources, destinations, kinds and times
          of a group of Applications.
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
            description: Spec limits what the project's Applications may do.
            properties:
              clusterResourceBlacklist:
                description: ClusterResourceBlacklist lists those that are forbidden
                  all the same.
                items:
                  description: ClusterKind matches cluster-scoped objects.
                  properties:
                    group:
                      description: Group is a glob for the API group.
                      type: string
                    kind:
                      description: Kind is a glob for the kind.
                      type: string
                    name:
                      description: Name is a glob for the object's name. Without it
                        every name matches.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              clusterResourceWhitelist:
                description: ClusterResourceWhitelist lists the cluster-scoped kinds
                  that are allowed. Without it none is.
                items:
                  description: ClusterKind matches cluster-scoped objects.
                  properties:
                    group:
                      description: Group is a glob for the API group.
                      type: string
                    kind:
                      description: Kind is a glob for the kind.
                      type: string
                    name:
                      description: Name is a glob for the object's name. Without it
                        every name matches.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              description:
                description: Description is for people to read.
                type: string
              destinationServiceAccounts:
                description: DestinationServiceAccounts says whom to impersonate.
                  The first that matches is used.
                items:
                  description: DestinationServiceAccount is the identity for some
                    destinations.
                  properties:
                    defaultServiceAccount:
                      description: DefaultServiceAccount is NAME in the destination's
                        namespace, or NAMESPACE:NAME.
                      type: string
                    namespace:
                      description: Namespace is a glob for the destination's namespace.
                      type: string
                    server:
                      description: Server is a glob for the cluster's URL.
                      type: string
                  required:
                  - defaultServiceAccount
                  - server
                  type: object
                type: array
              destinations:
                description: Destinations are globs. A destination must match one,
                  and none with a part that starts with "!".
                items:
                  description: Destination is a cluster and a namespace.
                  properties:
                    name:
                      description: Name names the cluster in place of server. The
                        local one is in-cluster.
                      type: string
                    namespace:
                      description: Namespace is given to the objects that name none.
                      type: string
                    server:
                      description: Server is the cluster's URL, or https://kubernetes.default.svc
                        for the local one.
                      type: string
                  type: object
                type: array
              namespaceResourceBlacklist:
                description: NamespaceResourceBlacklist lists those that are forbidden
                  all the same.
                items:
                  description: KindPattern matches kinds.
                  properties:
                    group:
                      description: Group is a glob for the API group.
                      type: string
                    kind:
                      description: Kind is a glob for the kind.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              namespaceResourceWhitelist:
                description: NamespaceResourceWhitelist lists the namespaced kinds
                  that are allowed. Without it all are.
                items:
                  description: KindPattern matches kinds.
                  properties:
                    group:
                      description: Group is a glob for the API group.
                      type: string
                    kind:
                      description: Kind is a glob for the kind.
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              orphanedResources:
                description: OrphanedResources looks for objects in a destination's
                  namespace that no Application has.
                properties:
                  ignore:
                    description: Ignore lists objects that do not count.
                    items:
                      description: OrphanPattern matches objects.
                      properties:
                        group:
                          description: Group is a glob for the API group.
                          type: string
                        kind:
                          description: Kind is a glob for the kind.
                          type: string
                        name:
                          description: Name is a glob for the name.
                          type: string
                      type: object
                    type: array
                  warn:
                    description: Warn reports them in a condition.
                    type: boolean
                type: object
              permitOnlyProjectScopedClusters:
                description: PermitOnlyProjectScopedClusters allows only the clusters
                  whose Secret names this project.
                type: boolean
              roles:
                description: Roles grant access to the project's Applications. Only
                  the dashboard reads them.
                items:
                  description: ProjectRole is a set of rights within the project.
                  properties:
                    description:
                      description: Description is for people to read.
                      type: string
                    groups:
                      description: Groups have the role.
                      items:
                        type: string
                      type: array
                    jwtTokens:
                      description: JWTTokens are the tokens that Argo CD issued. Winch
                        does not accept them.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    name:
                      description: Name is the role's.
                      type: string
                    policies:
                      description: Policies are lines of Argo CD's RBAC for the subject
                        proj:PROJECT:ROLE.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  type: object
                type: array
              signatureKeys:
                description: SignatureKeys are the PGP keys, one of which must have
                  signed each Git revision.
                items:
                  description: SignatureKey names a PGP key.
                  properties:
                    keyID:
                      description: KeyID is the key's entry in the ConfigMap argocd-gpg-keys-cm.
                      type: string
                  required:
                  - keyID
                  type: object
                type: array
              sourceIntegrity:
                description: SourceIntegrity is not supported.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sourceNamespaces:
                description: |-
                  SourceNamespaces are globs for the namespaces, besides the control namespace, whose Applications may use
                  the project.
                items:
                  type: string
                type: array
              sourceRepos:
                description: SourceRepos are globs. A repository must match one, and
                  none that starts with "!".
                items:
                  type: string
                type: array
              syncWindows:
                description: SyncWindows limit when a sync may start.
                items:
                  description: SyncWindow is a recurring span of time, for some Applications.
                  properties:
                    andOperator:
                      description: AndOperator needs every list that is given to match,
                        and not just one.
                      type: boolean
                    applications:
                      description: Applications are globs for Applications' names.
                      items:
                        type: string
                      type: array
                    clusters:
                      description: Clusters are globs for destinations' URLs or names.
                      items:
                        type: string
                      type: array
                    description:
                      description: Description is for people to read.
                      type: string
                    duration:
                      description: Duration is how long it stays open.
                      type: string
                    kind:
                      description: Kind is allow or deny.
                      type: string
                    manualSync:
                      description: ManualSync lets a person's sync through when this
                        window would block it.
                      type: boolean
                    namespaces:
                      description: Namespaces are globs for destinations' namespaces.
                      items:
                        type: string
                      type: array
                    schedule:
                      description: Schedule is a five-field cron expression for when
                        the window opens.
                      type: string
                    syncOverrun:
                      description: SyncOverrun lets a running sync finish, as in Winch
                        it always may.
                      type: boolean
                    timeZone:
                      description: TimeZone is the schedule's IANA zone. It defaults
                        to UTC.
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: Status is kept as Argo CD left it.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
