apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {argocd.argoproj.io/hook: PreSync}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: registry.example.com/migrate:1.0.0}]
---
apiVersion: v1
kind: Pod
metadata:
  generateName: smoke-test-
  annotations: {argocd.argoproj.io/hook: PostSync}
spec:
  restartPolicy: Never
  containers: [{name: test, image: registry.example.com/smoke-test:1.0.0}]
