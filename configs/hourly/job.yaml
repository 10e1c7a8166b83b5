# yaml-language-server: $schema=../job.schema.json
# Each shop's orders and takings by the hour. The job sleeps between runs, and each run covers one hour.
# It first backfills from SINCE, which the topic must still reach back to. A result is the hash sales:SHOP:HOUR_END.
name: hourly
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  orders: {topic: orders}

event_ordering:
  out_of_order: 8m
  late_arrival: 15m   # an hour's run waits this long for its last orders

triggers:
  hours:
    type: tumbling
    every: 1h
    start: "${SINCE:-2026-01-15T08:00:00Z}"
    concurrency: 4

outputs:
  sales:
    redis: {prefix: sales, id: [shop, hourEnd], ttl: 90d}

query: |
  SELECT shop, System.Timestamp() AS hourEnd, COUNT(*) AS orders, SUM(cents) AS cents
  INTO sales FROM orders TIMESTAMP BY placedAt
  WHERE shop IS NOT NULL
  GROUP BY shop, TumblingWindow(hour, 1)
