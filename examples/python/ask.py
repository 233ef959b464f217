"""Ask the fleet, with nothing but a NATS client. Needs Python 3.11.

    pip install -r requirements.txt
    NATS_URL=nats://127.0.0.1:4222 python ask.py "What is NATS?"

The answer streams to stderr and the outcome goes to stdout. The exit code is 0 if the run completed.
"""

import asyncio
import contextlib
import json
import os
import sys
import uuid

import nats
from nats.errors import NoRespondersError

TENANT = "default"


class Refusal(Exception):
    pass


class Draft:
    """Shows the reply that the model is writing."""

    request_id, shown = None, 0

    def update(self, event):
        match event["type"]:
            case "provider_request":
                self.request_id, self.shown = event["request_id"], 0
            case _ if event.get("request_id") != self.request_id:
                pass  # from a call that is over
            case "delta" if event["offset"] == self.shown:  # offsets count bytes
                self.show(event["text"].encode())
            case "message":  # the whole reply, which makes up for any missed delta
                self.show(event.get("text", "").encode()[self.shown :] + b"\n")
            case "provider_request_end" if event["outcome"] != "completed":
                if self.shown:
                    self.show(b" [dropped]\n")  # a retry starts the reply afresh
                self.request_id = None

    def show(self, text):
        self.shown += len(text)
        sys.stderr.buffer.write(text)
        sys.stderr.flush()


async def call(nc, verb, body):
    reply = await nc.request(f"fleet.api.{TENANT}.{verb}", json.dumps(body).encode(), timeout=10)
    body = json.loads(reply.data)
    if "Nats-Service-Error" in (reply.headers or {}):
        raise Refusal("{code}: {message}".format(**body["error"]))
    return body


async def ask(nc, prompt):
    # Choosing the id lets us subscribe before there is anything to miss.
    run_id = uuid.uuid4().hex
    events = await nc.subscribe(f"fleet.events.{TENANT}.{run_id}")
    await call(nc, "submit", {"run_id": run_id, "input": prompt})

    draft = Draft()
    while True:
        try:
            event = json.loads((await events.next_msg(timeout=5)).data)
        except TimeoutError:
            # Live events are lost while we are disconnected, but the outcome is stored.
            with contextlib.suppress(TimeoutError, NoRespondersError, Refusal):
                run = await call(nc, "get", {"run_id": run_id})
                if "terminate_reason" in run:
                    return run
            continue
        if event["type"] == "complete":
            return event["outcome"]
        draft.update(event)


async def warn(error):
    print(error, file=sys.stderr)


async def main(prompt):
    async with await nats.connect(os.environ.get("NATS_URL", "nats://127.0.0.1:4222"), error_cb=warn) as nc:
        try:
            outcome = await ask(nc, prompt)
        except Refusal as refusal:
            return f"refused: {refusal}"
    print(json.dumps(outcome, indent=2, ensure_ascii=False))
    return 0 if outcome["status"] == "completed" else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(" ".join(sys.argv[1:]))))
