name: demo
kafka: {brokers: "BROKERS"}
redis: {url: "redis://REDIS"}

inputs:
  telemetry: {topic: telemetry}

event_ordering:
  out_of_order: 1s
  late_arrival: 5s

outputs:
  stats:
    redis: {prefix: stats, id: [deviceId, windowEnd], ttl: 10m, changes: {stream: changes, values: true, max_len: 1000}}
    provisional: 1s

query: |
  SELECT deviceId, System.Timestamp() AS windowEnd,
    COUNT(*) AS n, ROUND(AVG(temperature), 1) AS mean
  INTO stats FROM telemetry TIMESTAMP BY ts
  WHERE deviceId IS NOT NULL
  GROUP BY deviceId, TumblingWindow(second, 3)
