# yaml-language-server: $schema=../job.schema.json
# Leaderboard: each player's points so far today (UTC), updated at every score.
# Read the top ten with: ZREVRANGE leaderboard:GAME:2026-01-15 0 9 WITHSCORES
name: leaderboard
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  scores: {topic: scores}

event_ordering: {out_of_order: 1s, late_arrival: 1m}

outputs:
  ranking:
    redis: {prefix: leaderboard, id: [game, day], type: sorted_set, member: player, score: total, ttl: 7d}
    on_error: drop   # a row with no usable key or score becomes a dead letter, and holds nothing up

query: |
  WITH dated AS (
    SELECT game, player, points, SUBSTRING(CAST(System.Timestamp() AS nvarchar(max)), 1, 10) AS day
    FROM scores TIMESTAMP BY ts
    WHERE game IS NOT NULL AND player IS NOT NULL AND points IS NOT NULL
  )
  SELECT game, day, player, SUM(points) OVER (PARTITION BY game, day, player LIMIT DURATION(day, 1)) AS total
  INTO ranking FROM dated
