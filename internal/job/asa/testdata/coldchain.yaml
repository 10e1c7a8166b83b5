# Imported from asaproj.json. Paths are relative to this file. Check it with: processor check FILE
# TODO: The project lists the file Outputs/gone.json, which is missing.
name: Cold-chain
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

# The first run reads all that the topics hold. ASA starts from the present unless told otherwise: for that,
# write now.
start: earliest

inputs:
  readings:
    # Was an event hub in the namespace cold.
    topic: freezer-readings
    # ASA was told that all events with one value of this field share a partition. Remove it if that is not so in
    # Kafka.
    partition_key: freezer
    format: json
    compression: gzip
    # Not carried over: ConsumerGroupName, SharedAccessPolicyKey, SharedAccessPolicyName.
  sites:
    # TODO: This is the project's local sample. Name the real file.
    reference: Inputs/sites.csv
    format: csv
    delimiter: ";"

event_ordering:
  # As in ASA. An event that reaches Kafka more than 5s after its own time is late; to load history, write none.
  out_of_order: 0s
  late_arrival: 5s
  action: adjust

outputs:
  latest:
    # Was a Cosmos DB container.
    redis:
      prefix: freezers
      id: [freezer]
      type: hash
    on_error: drop
    # Not carried over: AccountId, AccountKey, Database.
  archive:
    files:
      url: "azblob://archive"
      # TODO: Set this variable to a connection string of the storage account cold.
      connection_string: "${STORAGE_COLD}"
      path: "{date}"
      date_format: yyyy/MM/dd
      format: csv
      # A file appears whole, when it rolls. ASA added to its files as rows came.
      roll_every: 5m
    on_error: drop
    # Not carried over: StorageAccounts.AccountKey.
  alarms:
    kafka:
      # TODO: The definition does not say where this is in the cloud. Name its topic.
      topic: alarms
    on_error: drop

functions:
  kelvin:
    returns: float
    source: |
      function main(celsius) {
          return Number(`${celsius}`) + 273.15;
      }

query: |
  WITH minutes AS (
      SELECT freezer, MAX(celsius) AS warmest, System.Timestamp() AS minute
      FROM readings TIMESTAMP BY ts
      GROUP BY freezer, TumblingWindow(minute, 1)
  )
  SELECT m.freezer, s.site, udf.kelvin(m.warmest) AS kelvin, m.minute
  INTO latest
  FROM minutes m JOIN sites s ON m.freezer = s.freezer

  SELECT freezer, warmest INTO archive FROM minutes
  SELECT freezer INTO alarms FROM minutes WHERE warmest > -10

# Not carried over: StreamingUnits.
