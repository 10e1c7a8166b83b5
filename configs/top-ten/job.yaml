# yaml-language-server: $schema=../job.schema.json
# A live top ten: each shop's best-selling items of all time, kept up to date at every sale and return.
# Read it with: ZREVRANGE best:SHOP 0 -1 WITHSCORES
name: top-ten
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  sales: {topic: sales}

event_ordering: {out_of_order: 1s, late_arrival: 5s}

state: {retain: 90d}   # an item that has not sold for so long is forgotten

outputs:
  best:
    redis: {prefix: best, id: [shop], type: sorted_set, member: item, score: sold}
    on_error: drop   # a row with no usable key or score becomes a dead letter, and holds nothing up

query: |
  WITH totals AS (
    SELECT shop, item, SUM(quantity) AS sold
    FROM sales TIMESTAMP BY ts
    WHERE shop IS NOT NULL AND item IS NOT NULL AND quantity IS NOT NULL
    GROUP BY shop, item
  ),
  ranked AS (
    SELECT shop, item, sold, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY sold DESC, item) AS place
    FROM totals
  )
  SELECT shop, item, sold INTO best FROM ranked WHERE place <= 10
