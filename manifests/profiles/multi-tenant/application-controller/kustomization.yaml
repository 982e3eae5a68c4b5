# List this beside the profile to add application-controller. Its CRDs would replace those of Argo CD.
# An Application's rights in this cluster are those of its project's destinationServiceAccounts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../default/application-controller
  - rbac.yaml
  - status.yaml
labels:
  - pairs:
      app.kubernetes.io/component: application-controller
      app.kubernetes.io/part-of: winch
      winch.dev/profile: multi-tenant
patches:
  - target: {kind: Deployment, name: application-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --no-remote-bases=true}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --default-service-account=default}
  - target: {kind: ClusterRoleBinding, name: winch-application-cluster-admin}
    patch: |
      - op: replace
        path: /subjects
        value: [{kind: ServiceAccount, name: winch-admin, namespace: flux-system}]
