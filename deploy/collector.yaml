# Passes spans on to Jaeger. To send them elsewhere, change the exporter.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512}
  # A batch of spans with content must stay under gRPC's 4 MiB.
  batch: {send_batch_size: 100, send_batch_max_size: 100}

exporters:
  otlp/jaeger:
    endpoint: jaeger:4317
    tls: {insecure: true}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp/jaeger]
