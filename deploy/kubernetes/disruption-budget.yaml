apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleet
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tidemark
      app.kubernetes.io/instance: fleet
