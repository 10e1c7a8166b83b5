# yaml-language-server: $schema=../job.schema.json
# Deduplicated payments: each merchant's takings a minute, counting a payment once however often it is sent.
# A result is the hash takings:MERCHANT:MINUTE_END. Amounts are whole cents, so that sums are exact.
name: payments
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  payments:
    topic: payments
    deduplicate: {by: [paymentId], within: 1h}   # every id of the last hour is kept in memory
  merchants: {reference: merchants.csv}

event_ordering: {out_of_order: 5s, late_arrival: 5m}

outputs:
  takings:
    redis: {prefix: takings, id: [merchant, minuteEnd], ttl: 30d}

query: |
  SELECT p.merchant, m.name, System.Timestamp() AS minuteEnd, COUNT(*) AS payments, SUM(p.cents) AS cents
  INTO takings
  FROM payments p TIMESTAMP BY ts
  LEFT JOIN merchants m ON p.merchant = m.merchant
  WHERE p.merchant IS NOT NULL
  GROUP BY p.merchant, m.name, TumblingWindow(minute, 1)
