# The example job on one machine, with a generator that feeds it. See docs/deploy.md.
name: tidemark

x-processor: &processor
  image: ${TIDEMARK_IMAGE:-tidemark}
  pull_policy: never # built from this repository
  read_only: true
  cap_drop: [ALL]
  restart: on-failure

services:
  kafka:
    image: ${TIDEMARK_KAFKA_IMAGE:-apache/kafka:4.3.2}
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_LISTENERS: HOST://:9092,COMPOSE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${KAFKA_PORT:-9092},COMPOSE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,COMPOSE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_HEAP_OPTS: -Xmx512m
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 2s
      retries: 90

  redis:
    image: ${TIDEMARK_REDIS_IMAGE:-redis:8}
    command: [redis-server, --appendonly, "yes"]
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 90

  generator:
    <<: *processor
    build: ..
    command: [generate, --brokers, "kafka:19092", --topic, telemetry, --rate, "1000"]
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}

  job:
    <<: *processor
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8080}:8080"]
    volumes: ["../configs/fleet:/etc/tidemark:ro", "spill:/var/lib/tidemark"]
    environment:
      TMPDIR: /var/lib/tidemark # for state that outgrows memory
      KAFKA_BROKERS: kafka:19092
      REDIS_URL: redis://redis:6379
      TIDEMARK_DASHBOARD_TOKEN: ${TIDEMARK_DASHBOARD_TOKEN:?choose a token for the dashboard}
    mem_limit: 512m
    stop_grace_period: 1m
    depends_on:
      redis: {condition: service_healthy}
      # The generator creates the topic. If the job looks for it first, the job is restarted.
      generator: {condition: service_started}

volumes:
  spill:
