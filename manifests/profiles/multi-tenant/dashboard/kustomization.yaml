# List this beside the profile to add the dashboard. It renders and compares under the appliers' limits.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../default/dashboard
labels:
  - pairs:
      winch.dev/profile: multi-tenant
patches:
  - target: {kind: Deployment, name: dashboard}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --no-cross-namespace-refs=true}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --no-remote-bases=true}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --default-service-account=default}
  - target: {kind: ClusterRoleBinding, name: winch-dashboard-cluster-admin}
    patch: |
      - op: replace
        path: /subjects
        value: [{kind: ServiceAccount, name: winch-admin, namespace: flux-system}]
