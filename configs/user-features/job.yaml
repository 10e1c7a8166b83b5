# yaml-language-server: $schema=../job.schema.json
# Online features: each user's purchases over the last hour, 24 hours and 30 days, in one hash.
# Read them with: HGETALL features:USER
name: user-features
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  purchases: {topic: purchases}

event_ordering: {out_of_order: 5s, late_arrival: 1m}

# when_empty sets a window's features to 0 once the user's purchases have left it. Without it they would stay as they last were.
outputs:
  hourly:
    redis: &features {prefix: features, id: userId, merge: true}
    when_empty: zero
    on_error: drop   # a row with no usable key becomes a dead letter, and holds nothing up
  daily: {redis: *features, when_empty: zero, on_error: drop}
  monthly: {redis: *features, when_empty: zero, on_error: drop}

# A sliding window writes when a purchase enters or leaves it, and keeps state for each purchase.
# A hopping window writes every active user at each hop, and keeps state for each hop in which the user bought something.
query: |
  WITH known AS (SELECT userId, amount FROM purchases TIMESTAMP BY ts WHERE userId IS NOT NULL)

  SELECT userId, COUNT(*) AS purchases_1h, SUM(amount) AS spent_1h
  INTO hourly FROM known GROUP BY userId, SlidingWindow(hour, 1)

  SELECT userId, COUNT(*) AS purchases_24h, SUM(amount) AS spent_24h
  INTO daily FROM known GROUP BY userId, HoppingWindow(hour, 24, 1)

  SELECT userId, COUNT(*) AS purchases_30d, SUM(amount) AS spent_30d, MAX(amount) AS largest_30d
  INTO monthly FROM known GROUP BY userId, HoppingWindow(day, 30, 1)
