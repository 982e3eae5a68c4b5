# List this beside the profile to add the dashboard. Its operator role relies on the profile's policy winch-approvals.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../dashboard
labels:
  - pairs:
      winch.dev/profile: default
