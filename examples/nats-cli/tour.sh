#!/bin/sh
# A tour of the API with the nats CLI (github.com/nats-io/natscli), which reads NATS_URL.
set -eu
api=fleet.api.default

echo '# The API is a NATS service, so it can be discovered.'
nats micro ls

echo '# A refusal has its code in a header, and in the body.'
nats request $api.run '{"input": "Hello", "agent_id": "nobody"}'

echo '# run replies with the outcome.'
nats request --raw --timeout 5m $api.run '{"input": "What is NATS?"}'

echo '# submit replies at once. With an id of our own, we can subscribe to the events first.'
id=tour-$(date +%s)-$$
request='{"run_id": "'$id'", "input": "What is JetStream?"}'
nats subscribe --raw "fleet.events.default.$id" >&2 &
trap 'kill $!' EXIT
nats request --raw $api.submit "$request"

echo '# The same request again starts nothing new: it waits for the first.'
outcome=$(nats request --raw --timeout 5m $api.run "$request")
printf '%s\n\n' "$outcome"

echo '# A subscriber that was slow to connect has missed some events. All but the deltas are stored.'
nats request --raw $api.events '{"run_id": "'"$id"'"}'

# nats exits 0 even if it was refused or had no reply.
printf '%s' "$outcome" | grep -q '"status":"completed"'
