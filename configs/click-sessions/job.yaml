# yaml-language-server: $schema=../job.schema.json
# Click sessions: a visitor's session ends after five minutes without a click.
# A result is the hash session:USER:STARTED. One that has lasted four hours is cut at the next four-hour mark.
name: click-sessions
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  clicks: {topic: clicks}

event_ordering: {out_of_order: 10s, late_arrival: 2m}

outputs:
  sessions:
    redis: {prefix: session, id: [userId, started], ttl: 7d}
    on_error: drop   # a row with no usable key becomes a dead letter, and holds nothing up

query: |
  SELECT userId, MIN(ts) AS started, DATEDIFF(second, MIN(ts), MAX(ts)) AS seconds,
         COUNT(*) AS clicks, COUNT(DISTINCT page) AS pages
  INTO sessions FROM clicks TIMESTAMP BY ts
  WHERE userId IS NOT NULL
  GROUP BY userId, SessionWindow(minute, 5, 240) OVER (PARTITION BY userId)
