# yaml-language-server: $schema=../job.schema.json
# Guessed passwords: three failed sign-ins in a row and then a success, all within five minutes.
# Each match is an entry of the stream suspect-sign-ins.
name: guessed-passwords
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  signins: {topic: sign-ins}

event_ordering: {out_of_order: 2s, late_arrival: 1m}

outputs:
  suspects:
    redis: {prefix: suspect-sign-ins, type: stream, max_len: 100000}

# Matches may overlap, so Failed{3,} would report one attack again for every failure past the third.
query: |
  SELECT * INTO suspects
  FROM signins TIMESTAMP BY ts
  MATCH_RECOGNIZE (
    LIMIT DURATION(minute, 5)
    PARTITION BY account
    MEASURES Last(Passed.account) AS account, First(Failed.ts) AS firstFailure,
             Last(Passed.ts) AS signedIn, Last(Passed.address) AS address
    AFTER MATCH SKIP TO NEXT ROW
    PATTERN (Failed{3} Passed)
    DEFINE Failed AS Failed.outcome = 'failure', Passed AS Passed.outcome = 'success'
  ) AS matches
