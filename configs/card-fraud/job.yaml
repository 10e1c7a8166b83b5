# yaml-language-server: $schema=../job.schema.json
# Card fraud: one card used in two countries within ten minutes, found by joining the stream to itself.
# Each such pair of payments is an entry of the stream fraud-alerts.
name: card-fraud
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  payments: {topic: card-payments}

event_ordering: {out_of_order: 2s, late_arrival: 1m}

outputs:
  alerts:
    redis: {prefix: fraud-alerts, type: stream, max_len: 100000}

query: |
  SELECT a.card, a.paymentId AS earlierPayment, a.country AS earlierCountry,
         b.paymentId AS payment, b.country, b.amount, System.Timestamp() AS seen
  INTO alerts
  FROM payments a TIMESTAMP BY ts
  JOIN payments b TIMESTAMP BY ts ON a.card = b.card AND DATEDIFF(minute, a, b) BETWEEN 0 AND 10
  WHERE a.country <> b.country
