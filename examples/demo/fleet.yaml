providers:
  script:
    base_url: ${DEMO_MODEL_URL}

agents:
  main:
    model: script:small
    models: [script:large] # a request may ask for it, but policy.json does not allow it
    prompt: Answer from the files in your workspace.
    tools: [list_dir, read_file, grep]

tenants:
  default:
    workspaces: {shop: ./workspace}
