apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - source.toolkit.fluxcd.io_gitrepositories.yaml
  - source.toolkit.fluxcd.io_ocirepositories.yaml
  - source.toolkit.fluxcd.io_helmrepositories.yaml
  - source.toolkit.fluxcd.io_helmcharts.yaml
  - source.toolkit.fluxcd.io_buckets.yaml
  - source.toolkit.fluxcd.io_externalartifacts.yaml
  - source.extensions.fluxcd.io_artifactgenerators.yaml
  - kustomize.toolkit.fluxcd.io_kustomizations.yaml
  - helm.toolkit.fluxcd.io_helmreleases.yaml
  - notification.toolkit.fluxcd.io_providers.yaml
  - notification.toolkit.fluxcd.io_alerts.yaml
  - notification.toolkit.fluxcd.io_receivers.yaml
  - image.toolkit.fluxcd.io_imagerepositories.yaml
  - image.toolkit.fluxcd.io_imagepolicies.yaml
  - image.toolkit.fluxcd.io_imageupdateautomations.yaml
  - argoproj.io_applications.yaml
  - argoproj.io_applicationsets.yaml
  - argoproj.io_appprojects.yaml
# `winch install --components` chooses objects by this label.
patches:
  - target: {name: '.*\.source\.(toolkit|extensions)\.fluxcd\.io'}
    patch: |
      - {op: add, path: /metadata/labels, value: {app.kubernetes.io/component: source-controller}}
  - target: {name: '.*\.kustomize\.toolkit\.fluxcd\.io'}
    patch: |
      - {op: add, path: /metadata/labels, value: {app.kubernetes.io/component: kustomize-controller}}
  - target: {name: '.*\.helm\.toolkit\.fluxcd\.io'}
    patch: |
      - {op: add, path: /metadata/labels, value: {app.kubernetes.io/component: helm-controller}}
  - target: {name: '.*\.notification\.toolkit\.fluxcd\.io'}
    patch: |
      - {op: add, path: /metadata/labels, value: {app.kubernetes.io/component: notification-controller}}
  - target: {name: '.*\.image\.toolkit\.fluxcd\.io'}
    patch: |
      - {op: add, path: /metadata/labels, value: {app.kubernetes.io/component: image-automation-controller}}
  - target: {name: '.*\.argoproj\.io'}
    patch: |
      - {op: add, path: /metadata/labels, value: {app.kubernetes.io/component: application-controller}}
