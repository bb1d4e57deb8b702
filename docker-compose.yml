# One Kafka node, Redis and the service. Neither server has a password, so ports stay on 127.0.0.1.
# `--profile monitoring` adds Prometheus and Grafana.
name: signal-stream

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:9092:9092"
    volumes:
      - kafka-data:/var/lib/kafka/data
    # Setting any property drops the image's default configuration, so all of it is here.
    environment:
      CLUSTER_ID: c2lnbmFsLXN0cmVhbS0wMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # Clients are sent to the advertised address, which differs inside and outside the network.
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic made by a producer's first write would lack the retention that a rebuild needs.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 60s

  redis:
    image: redis:8.8-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:6379:6379"
    volumes:
      - redis-data:/data
    healthcheck:
      # Without -e, the error that Redis gives while it loads its data would pass for health.
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      timeout: 5s
      retries: 5
      start_period: 60s

  signal-stream:
    build: .
    # A published port needs --host 0.0.0.0, which needs a token. The first start makes one:
    #   docker compose exec signal-stream cat /var/lib/signal-stream/token
    command:
      - sh
      - -ec
      - |
        token=/var/lib/signal-stream/token
        [ -s $$token ] || python -c 'import secrets; print(secrets.token_hex(16))' > $$token
        STREAM_TOKEN=$$(cat $$token) exec signal-stream run --host 0.0.0.0
    ports:
      - "127.0.0.1:8080:8080"
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      kafka:
        condition: service_healthy
      redis:
        condition: service_healthy
    environment:
      STREAM_KAFKA: kafka:19092
      STREAM_REDIS: redis://redis:6379
    volumes:
      - compiled-code:/var/cache/signal-stream
      - token:/var/lib/signal-stream
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8080/healthz")
      interval: 30s
      timeout: 20s
      retries: 3
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports:
      - "127.0.0.1:9090:9090"
    volumes:
      - ./monitoring:/etc/prometheus:ro
      - token:/var/lib/signal-stream:ro
      - prometheus-data:/prometheus
    # The service has to be the first to mount the token's volume, which makes it the owner.
    depends_on:
      signal-stream:
        condition: service_healthy

  grafana:
    image: grafana/grafana:12.1.1
    profiles: [monitoring]
    restart: unless-stopped
    ports:
      - "127.0.0.1:3000:3000"
    # Anyone on this machine may look, and nobody can log in with the default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dashboard.json
    volumes:
      - ./monitoring/grafana/datasources.yml:/etc/grafana/provisioning/datasources/default.yml:ro
      - ./monitoring/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/default.yml:ro
      - ./monitoring/grafana/dashboard.json:/etc/grafana/dashboards/dashboard.json:ro
    depends_on: [prometheus]

volumes:
  kafka-data:
  redis-data:
  compiled-code:
  token:
  prometheus-data:
