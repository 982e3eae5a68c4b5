# An ingress controller may reach the dashboard, also where allow-scraping has been narrowed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-dashboard
spec:
  podSelector:
    matchLabels:
      app: dashboard
      app.kubernetes.io/part-of: winch
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
      ports:
        - {protocol: TCP, port: 8080}
