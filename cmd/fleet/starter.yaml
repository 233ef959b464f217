# One file serves the coordinator and the workers. `fleet check` validates it.

agents:
  main:
    # PROVIDER:MODEL. The providers ollama and openai need no entry below.
    model: "ollama:qwen3"
    prompt: You are a careful assistant.
    tools: [note, read_file, list_dir, grep]

# Any server that speaks OpenAI's Chat Completions:
# providers:
#   local:
#     base_url: http://127.0.0.1:8000/v1
#     api_key_env: LOCAL_KEY

# A program as a tool. It gets its arguments as JSON on stdin, and prints its result.
# tools:
#   today:
#     command: [date, -u]
#     description: Tell the date and the time.
#     claim: shared

# A directory for the agent to read, with `fleet run --workspace docs`:
# tenants:
#   default:
#     workspaces: {docs: ./docs}
