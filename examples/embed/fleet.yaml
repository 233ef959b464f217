agents:
  main:
    model: ollama:qwen3
    prompt: Help customers with their orders.
    tools: [track] # the worker in main.go brings this one
