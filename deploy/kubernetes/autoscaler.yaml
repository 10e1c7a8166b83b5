apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: fleet
spec:
  scaleTargetRef: {name: fleet}
  minReplicaCount: 2 # never 0: windows must close when input goes quiet
  maxReplicaCount: 8 # KEDA also stops at the topic's partition count
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Every change moves tasks, and a moved task restores its state, so change slowly.
        scaleUp:
          stabilizationWindowSeconds: 120
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: KAFKA_BROKERS
        consumerGroup: fleet # the job's name
        topic: telemetry
        offsetResetPolicy: earliest
        # Events of lag per replica. Offsets are committed with each checkpoint, so keep this
        # well above what one replica reads in a checkpoint_interval.
        lagThreshold: "5000000"
        # Leave this off. It takes an offset that has not moved since KEDA last looked for no lag,
        # so a job that is far behind would read as idle between two checkpoints.
        excludePersistentLag: "false"
