apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: spillway
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
  endpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        credentials: {name: spillway-tokens, key: monitoring}
