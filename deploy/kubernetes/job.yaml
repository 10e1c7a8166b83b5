# The fleet example in a shape that scales: each replica takes some of the topic's partitions.
name: fleet
revision: 1 # raise it with an edit that changes the job's state; `processor diff` says when
kafka: {brokers: "${KAFKA_BROKERS}"}
redis: {url: "${REDIS_URL}"}

inputs:
  # Producers must key their records by deviceId. If they do not, remove partition_key and set repartition.
  telemetry: {topic: telemetry, partition_key: deviceId}

event_ordering: {out_of_order: 5s, late_arrival: 1m}

outputs:
  stats:
    redis: {prefix: stats, id: [deviceId, windowEnd], ttl: 24h}

query: |
  SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean
  INTO stats FROM telemetry TIMESTAMP BY ts
  WHERE deviceId IS NOT NULL
  GROUP BY deviceId, TumblingWindow(second, 10)
