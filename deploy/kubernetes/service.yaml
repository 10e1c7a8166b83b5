apiVersion: v1
kind: Service
metadata:
  name: fleet
spec:
  selector:
    app.kubernetes.io/name: tidemark
    app.kubernetes.io/instance: fleet
  # Metrics and the dashboard matter most when a pod is not ready.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
