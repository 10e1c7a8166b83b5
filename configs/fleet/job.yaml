# yaml-language-server: $schema=../job.schema.json
# Fleet telemetry: each device's event count and mean temperature, every ten seconds.
# A result is the hash stats:DEVICE:WINDOW_END.
name: fleet
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}
start: earliest

inputs:
  telemetry: {topic: telemetry, format: json}

event_ordering:
  out_of_order: 5s   # every result waits this long for stragglers
  late_arrival: 1m   # write none to load history
  action: revise     # an event past either limit corrects the result of its own window
  revise_within: 1h  # for this long; later ones are dead letters

outputs:
  stats:
    redis: {prefix: stats, id: [deviceId, windowEnd], type: hash, ttl: 24h}
    on_error: retry

query: |
  SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean
  INTO stats FROM telemetry TIMESTAMP BY ts
  WHERE deviceId IS NOT NULL
  GROUP BY deviceId, TumblingWindow(second, 10)
