# A fleet with its dashboards and traces, on loopback. docs/operating.md says how to start it.

name: flowfleet

x-program: &program
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./deploy:/run/config:ro"]
  networks: [bus, default]

x-passwords: &passwords
  OPS_PASSWORD: ${OPS_PASSWORD:?see docs/operating.md}
  APP_PASSWORD: ${APP_PASSWORD:?see docs/operating.md}
  WORKER_PASSWORD: ${WORKER_PASSWORD:?see docs/operating.md}
  METRICS_PASSWORD: ${METRICS_PASSWORD:?see docs/operating.md}

x-settings: &settings
  FLEET_CONFIG: /run/config/fleet.yaml
  FLEET_NATS: nats://nats:4222
  FLEET_LOG_FORMAT: json
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  OTEL_METRICS_EXPORTER: prometheus # Prometheus scrapes them

services:
  nats:
    <<: *program
    # The users and their rights come from the auth section of the fleet's config.
    command:
      - sh
      - -ec
      - |
        umask 077
        { cat /run/config/nats.conf; fleet permissions --config /run/config/fleet.yaml; } > nats.conf
        exec nats-server --config nats.conf
    environment: *passwords
    volumes: ["./deploy:/run/config:ro", "nats:/data"]
    networks: [bus]
    ports: ["127.0.0.1:4222:4222"]
    stop_grace_period: 1m

  coordinator:
    <<: *program
    command: [coordinator, --user, ops, --http, ":8420"]
    environment:
      <<: [*settings, *passwords]
      FLEET_PASSWORD: ${OPS_PASSWORD}
    ports: ["127.0.0.1:8420:8420"]
    depends_on: [nats]

  worker:
    <<: *program
    command: [worker, --user, worker, --http, ":8421"]
    environment:
      <<: *settings
      FLEET_PASSWORD: ${WORKER_PASSWORD}
      MODEL_URL: ${MODEL_URL:-http://host.docker.internal:11434/v1}
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
    extra_hosts: ["host.docker.internal:host-gateway"]
    # A worker that is stopped finishes the model calls and tools in hand, and hands its runs over.
    stop_grace_period: 10m
    depends_on: [nats, coordinator, collector]

  collector:
    image: otel/opentelemetry-collector:0.130.0
    restart: unless-stopped
    command: [--config, /run/config/collector.yaml]
    volumes: ["./deploy:/run/config:ro"]
    ports: ["127.0.0.1:4318:4318"] # for your own programs' spans
    depends_on: [jaeger]

  jaeger:
    image: jaegertracing/jaeger:2.19.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file, /run/config/prometheus/prometheus.yml]
    volumes: ["./deploy:/run/config:ro", "prometheus:/prometheus"]
    secrets: [metrics_password]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/operating.md}
      GF_PATHS_PROVISIONING: /run/config/grafana/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /run/config/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes: ["./deploy:/run/config:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

# Prometheus's token has a worker's rights, so it is kept off the network that NATS is on.
networks:
  bus:

secrets:
  metrics_password: {environment: METRICS_PASSWORD}

volumes:
  nats:
  prometheus:
  grafana:
