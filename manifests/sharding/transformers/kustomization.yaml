# These turn an install into one shard, in this order. The shard's name is its nameSuffix.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - select.yaml
  - configure.yaml
  - name.yaml
