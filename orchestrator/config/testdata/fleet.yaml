# Every key that this version accepts.
providers:
  local:
    api: openai-chat
    base_url: http://${LLM_HOST}:8000/v1
    api_key_env: LOCAL_KEY
    auth_origin: lab
    headers:
      X-Token: Bearer ${TOKEN}
      X-Version: 1.10
    timeout: 90s
    limit_field: max_completion_tokens
    models:
      qwen3:0.6b:
        context_window: 128_000
        max_output_tokens: 8192
        vision: false
        price: {input: 1.0, output: 4, cache_read: 0, cache_creation: 1.25}
  tape: {api: replay, file: tape.jsonl}

agents:
  main: &careful
    model: local:qwen3:0.6b
    models: [ollama:qwen3, tape:any]
    tools: [note, refund, read_*]
    deny_tools: [grep, shell]
    temperature: 0
    top_p: 0.9
    stop: END
    seed: -7
    max_output_tokens: 512
    contract: policy.json
  support:
    stop: ["\n\n", END]   # Its own keys win over merged ones.
    <<: *careful
    prompt_file: prompts/support.md
    max_iterations: 5
  brief:
    model: openai:gpt-5
    prompt: |
      Be brief, café style.

      # Prices are in $, as in ${PRICE}.

flows:
  triage: {agent: main}
  batch: {agent: support, session: fresh, sandbox: none, pool: night}

routing:
  - {agent: main, channel: slack, flow: triage}
  - agent: main
    flow: batch

tenants:
  acme:
    agents: [main]
    contract: policy.json
    workspaces: {docs: prompts, data: /srv/data}
  locked: {agents: []}
  open:

tools:
  note: {claim: global, idempotent: true, timeout: 1s, description: Remember.}
  refund:
    command: [./refund.sh, 007, 1.10, True, null, 0x1F, 1e3, "", $HOME]
    env: {KEY: "${TOKEN}", COST: $5, DEBUG: no, RATE: 0.50}
    input_schema:
      type: object
      properties: {order: {type: string}, cents: {type: integer, maximum: 1e6}}
      required: [order]
      additionalProperties: false
    claim: paths
    idempotent: true
    timeout: 1m30s
    description: |
      Refund an order.
