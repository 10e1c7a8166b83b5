# Imported from orders.json and orders.parameters.json. Paths are relative to this file. Check it with:
# processor check FILE
# TODO: Name the job: the name is its consumer group. Unresolved: the parameter jobName has no value (import
# takes --parameter jobName=VALUE).
name: jobName
# The definition states no compatibility level. Check that ASA ran the job at this one.
# At this level, as in ASA, scripts and outputs see names in lower case.
compatibility_level: 1.0
# TODO: The job's locale is it-IT. Here numbers are read and written with a decimal point, and dates as ISO
# 8601.

kafka:
  brokers: "${KAFKA_BROKERS:-localhost:9092}"
  # For a secured cluster, add:
  #   tls: true
  #   sasl: {mechanism: scram-sha-512, username: "${KAFKA_USERNAME}", password: "${KAFKA_PASSWORD}"}
  # To go on reading from Event Hubs, replace brokers with:
  #   event_hubs: "${EVENT_HUBS_CONNECTION_STRING}"
redis:
  url: "${REDIS_URL:-redis://localhost:6379}"

start: "2026-03-01T00:00:00Z"

inputs:
  orders:
    # Was an event hub in the namespace shop.
    topic: orders
    format: csv
    delimiter: "\t"
    # TODO: Check the setting that stands for datasource.eventHubName. Unresolved: the parameter hub has no value
    # (import takes --parameter hub=VALUE).
    # Not carried over: DataSource.sharedAccessPolicyKey.
  prices:
    reference:
      url: "azblob://ref/{date}/{time}/prices.json"
      # TODO: Set this variable to a connection string of the storage account (not given).
      connection_string: "${STORAGE_PRICES}"
    date_format: yyyy/MM/dd
    time_format: HH
    format: json

event_ordering:
  # As in ASA. With no late-arrival limit, a quiet partition holds results back until it has events again.
  out_of_order: 10s
  late_arrival: none
  action: drop

outputs:
  north:
    # Was a Cosmos DB container.
    redis:
      prefix: live-totals
      # It had no document id setting, so the column id names each document. A repeat, an error in ASA, replaces it.
      # Cosmos DB tells documents apart by partition key and id together.
      id: [shop, id]
      type: hash
      # Before level 1.2 an upsert kept the document's other fields.
      merge: true
    on_error: retry
    # Not carried over: accountKey.
  south:
    # Was a Cosmos DB container.
    redis:
      # The prefix live-totals is taken, and outputs may not write each other's keys.
      prefix: live-totals-south
      # TODO: It had no document id, so every row was an insert, and is now an entry of a stream that grows without
      # limit. Set max_len; or, for documents, type: hash and id: [COLUMN].
      # Its partition key, shop, has no part to play in a stream.
      type: stream
    on_error: retry
    # Not carried over: accountKey.

functions:
  total:
    type: aggregate
    returns: bigint
    source: |
      function main() {
        this.init = () => { this.n = 0; };
        this.accumulate = v => { this.n += v; };
        this.computeResult = () => this.n;
      }

query: |
  SELECT shop, item AS id INTO north FROM orders -- http://wiki
  SELECT item INTO south FROM orders WHERE stage = 'live'

# Not carried over: sku.name.
