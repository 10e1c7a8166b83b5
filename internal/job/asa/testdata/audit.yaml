# Imported from orders.json and orders.parameters.json. Paths are relative to this file. Check it with:
# processor check FILE
# TODO: The function score has no JavaScript that could be read. Only JavaScript functions run here: write it
# under functions.
name: audit-live
compatibility_level: 1.2

kafka:
  brokers: "${KAFKA_BROKERS:-localhost:9092}"
  # For a secured cluster, add:
  #   tls: true
  #   sasl: {mechanism: scram-sha-512, username: "${KAFKA_USERNAME}", password: "${KAFKA_PASSWORD}"}
  # To go on reading from Event Hubs, replace brokers with:
  #   event_hubs: "${EVENT_HUBS_CONNECTION_STRING}"
redis:
  url: "${REDIS_URL:-redis://localhost:6379}"

start: now

inputs:
  events:
    # TODO: The definition does not say where this is in the cloud. Name its topic.
    topic: events

event_ordering:
  # As in ASA. An event that reaches Kafka more than 60s after its own time is late; to load history, write
  # none.
  out_of_order: 0s
  late_arrival: 60s
  action: adjust

outputs:
  copy:
    kafka:
      # Was an event hub in the namespace (not given).
      topic: audit
      key: user
      # Rows were batched in JSON arrays. Here each is one record.
    on_error: retry

query: |
  SELECT * INTO copy FROM events
