# Imported from Tolls.asaproj. Paths are relative to this file. Check it with: processor check FILE
# TODO: Fee.json is of the kind CSharpFunction, which does not run here. A function can be rewritten in
# JavaScript, under functions.
name: Tolls
# The definition states no compatibility level. Check that ASA ran the job at this one.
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
  cars:
    # TODO: Was the IoT hub booths. Under its Built-in endpoints, put the Event Hub-compatible endpoint in this
    # variable, and check the topic against the Event Hub-compatible name. If the query reads
    # IoTHub.ConnectionDeviceId or the like, the events must carry that record.
    kafka:
      event_hubs: "${IOT_HUB_BOOTHS}"
    topic: booths
    # TODO: The format CustomClr cannot be read here. Supply this input as JSON.
    # Not carried over: SharedAccessPolicyKey.
  owners:
    # TODO: Export this data, from wherever it is, to the file below. It is read again when it changes.
    reference: owners.json

event_ordering:
  # As in ASA. An event that reaches Kafka more than 5s after its own time is late; to load history, write none.
  out_of_order: 0s
  late_arrival: 5s
  action: adjust

outputs:
  output:
    kafka:
      # TODO: The definition does not say where this is in the cloud. Name its topic.
      topic: output
    on_error: retry

query: |2
  	SELECT c.plate, o.owner FROM cars c JOIN owners o ON c.plate = o.plate
