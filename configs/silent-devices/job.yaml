# yaml-language-server: $schema=../job.schema.json
# Silent devices: a heartbeat that no other from the same device follows within five minutes.
# The hash silent:DEVICE holds the device's latest silence.
name: silent-devices
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  heartbeats: {topic: heartbeats}

# If every device stops, the clock raises the alerts, late_arrival after they are due. With none it never would.
event_ordering: {out_of_order: 5s, late_arrival: 30s}

outputs:
  silent:
    redis: {prefix: silent, id: [deviceId], ttl: 7d}

query: |
  SELECT beat.deviceId, beat.ts AS lastSeen, System.Timestamp() AS noticed
  INTO silent
  FROM heartbeats beat TIMESTAMP BY ts
  LEFT JOIN heartbeats later TIMESTAMP BY ts
    ON beat.deviceId = later.deviceId AND DATEDIFF(millisecond, beat, later) BETWEEN 1 AND 300000
  WHERE later.deviceId IS NULL AND beat.deviceId IS NOT NULL
