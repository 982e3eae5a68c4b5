apiVersion: v1
kind: ConfigMap
metadata:
  name: [[.Name]]
  [[- with .Note]]
  annotations: {example.com/note: [[printf "%q" .]]}
  [[- end]]
data:
  LOG_LEVEL: info
  RELEASE: "[[.Version]]"
---
apiVersion: v1
kind: Service
metadata:
  name: [[.Name]]
spec:
  selector: {app: [[.Name]]}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: [[.Name]]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: [[.Name]]
  [[- with .Wave]]
  annotations: {argocd.argoproj.io/sync-wave: "[[.]]"}
  [[- end]]
spec:
  replicas: [[.Replicas]]
  [[- if .Crashes]]
  # The moment before the crash must not count as health.
  minReadySeconds: 3
  progressDeadlineSeconds: 4
  [[- end]]
  selector:
    matchLabels: {app: [[.Name]]}
  template:
    metadata:
      labels: {app: [[.Name]]}
    spec:
      nodeName: simulated
      serviceAccountName: [[.Name]]
      containers:
        - name: app
          image: registry.example.com/[[.Name]]:[[.Version]]
          envFrom: [{configMapRef: {name: [[.Name]]}}]
