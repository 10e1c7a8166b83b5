# yaml-language-server: $schema=../job.schema.json
# Anomalies: a reading far from its sensor's last 120, judged once the sensor has sent 12.
# Each is an entry of the stream pressure-anomalies. At 99% confidence, up to one ordinary reading in a hundred is too.
name: anomalies
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  readings: {topic: readings}

event_ordering: {out_of_order: 2s, late_arrival: 1m}

outputs:
  anomalies:
    redis: {prefix: pressure-anomalies, type: stream, max_len: 100000}

query: |
  WITH scored AS (
    SELECT sensor, pressure,
           AnomalyDetection_SpikeAndDip(CAST(pressure AS float), 99, 120, 'spikesanddips')
             OVER (PARTITION BY sensor LIMIT DURATION(second, 120)) AS verdict
    FROM readings TIMESTAMP BY ts
  )
  SELECT sensor, pressure, System.Timestamp() AS seen
  INTO anomalies FROM scored
  WHERE verdict.IsAnomaly = 1
