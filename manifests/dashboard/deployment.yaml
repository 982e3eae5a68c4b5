apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  replicas: 1
  selector:
    matchLabels:
      app: dashboard
  template:
    metadata:
      labels:
        app: dashboard
    spec:
      serviceAccountName: dashboard
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          # No images are published. This name never resolves, so nobody else's image can run by mistake.
          image: registry.invalid/dashboard:dev
          imagePullPolicy: IfNotPresent
          args:
            - --control-namespace=argocd
          # It has no metrics. Prometheus would look for them on a port named http-prom.
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: healthz, containerPort: 9440, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: healthz}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: sign-in, mountPath: /etc/winch/dashboard, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Optional, so that without it the dashboard exits and says why. The pod would otherwise wait in silence.
        - name: sign-in
          secret: {secretName: dashboard-sign-in, optional: true}
        - {name: tmp, emptyDir: {}}
