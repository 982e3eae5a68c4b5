apiVersion: v1
kind: Service
metadata:
  name: dashboard
spec:
  type: ClusterIP
  selector:
    app: dashboard
    app.kubernetes.io/part-of: winch
  ports:
    - {name: http, port: 80, targetPort: http, protocol: TCP}
