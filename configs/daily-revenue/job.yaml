# yaml-language-server: $schema=../job.schema.json
# Daily revenue: each shop's orders and takings for the day in Berlin, kept right when a till uploads its orders late.
# A result is the hash revenue:SHOP:DAY_END. Today's is renewed every ten seconds, with _final set to false until midnight.
name: daily-revenue
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  orders: {topic: till-orders}

event_ordering:
  action: revise      # a late order is added to the day on which it was placed, and that day is written again
  revise_within: 7d   # an order that is later than this becomes a dead letter
  out_of_order: 5s
  late_arrival: 1m

windows: {time_zone: Europe/Berlin, include: start}   # an order at midnight belongs to the new day

outputs:
  revenue:
    redis: {prefix: revenue, id: [shop, dayEnd], ttl: 400d}
    provisional: 10s

query: |
  SELECT shop, System.Timestamp() AS dayEnd,
         DATE_FORMAT(DATEADD(hour, -12, System.Timestamp()) AT TIME ZONE 'Europe/Berlin', 'yyyy-MM-dd') AS day,
         COUNT(*) AS orders, SUM(cents) AS cents
  INTO revenue FROM orders TIMESTAMP BY placedAt
  WHERE shop IS NOT NULL
  GROUP BY shop, TumblingWindow(day, 1)
