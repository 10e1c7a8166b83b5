# yaml-language-server: $schema=../job.schema.json
# Enrichment from a Debezium table: each order gets the tier and country that its customer had when it was placed.
# A result is the hash order:ORDER_ID. An order of an unknown or deleted customer has neither field.
name: enrichment
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  orders: {topic: orders}
  customers:
    # _ts is when the database made the change. Each instance holds the columns that the query reads, for every customer.
    reference: {topic: shop.public.customers, key: [id], time: _ts}
    format: debezium

event_ordering: {out_of_order: 30s, late_arrival: 5m}

outputs:
  enriched:
    redis: {prefix: order, id: [orderId], ttl: 30d}

query: |
  SELECT o.orderId, o.customerId, o.cents, c.tier, c.country
  INTO enriched
  FROM orders o TIMESTAMP BY ts
  LEFT JOIN customers c ON c.id = o.customerId
  WHERE o.orderId IS NOT NULL
