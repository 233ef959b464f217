# The fleet of compose.yaml. Put your own providers, agents and tools here.

providers:
  local: {base_url: "${MODEL_URL}"}

agents:
  main:
    model: "local:qwen3"
    prompt: You are a careful assistant.
    tools: [note, read_file, list_dir, grep]
    guardrails: [{class: secrets}]

auth:
  users:
    ops: {role: operator, password: "${OPS_PASSWORD}"}
    app: {role: tenant, password: "${APP_PASSWORD}"}
    worker: {role: worker, password: "${WORKER_PASSWORD}"}
    metrics: {role: worker, password: "${METRICS_PASSWORD}"}
