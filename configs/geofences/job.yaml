# yaml-language-server: $schema=../job.schema.json
# Geofences: the zone that each vehicle is in, written when it changes. The fences must not overlap.
# The hash vehicle:ID holds the latest change, and the stream zone-changes gets every one.
name: geofences
kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
redis: {url: "${REDIS_URL:-redis://localhost:6379}"}

inputs:
  positions: {topic: positions}
  fences: {reference: fences.json}   # GeoJSON polygons, longitude first; edits are picked up within a minute

event_ordering: {out_of_order: 5s, late_arrival: 1m}

outputs:
  zones:
    redis:
      prefix: vehicle
      id: [vehicle]
      changes: {stream: zone-changes, values: true}

query: |
  WITH placed AS (
    SELECT p.vehicle, COALESCE(f.name, 'outside') AS zone
    FROM positions p TIMESTAMP BY ts
    LEFT JOIN fences f ON ST_WITHIN(CreatePoint(p.lat, p.lon), f.shape) = 1
    WHERE p.vehicle IS NOT NULL AND p.lat IS NOT NULL AND p.lon IS NOT NULL
  ),
  compared AS (
    SELECT vehicle, zone, LAG(zone, 1, 'unknown') OVER (PARTITION BY vehicle LIMIT DURATION(hour, 1)) AS previous
    FROM placed
  )
  SELECT vehicle, zone, previous, System.Timestamp() AS seen
  INTO zones FROM compared
  WHERE zone <> previous
