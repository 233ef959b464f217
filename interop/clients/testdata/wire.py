"""Submit a request and print every message that comes back: wire.py ENCODING TRACEPARENT REQUEST.

It only translates to and from JSON, with an encoder that shares nothing with the fleet's. The Go
test does the judging. A MessagePack type that JSON lacks, such as bytes or a timestamp, is an error.
"""

import asyncio
import json
import os
import sys

import msgpack
import nats

CODECS = {
    "application/json": (lambda value: json.dumps(value).encode(), json.loads),
    "application/msgpack": (msgpack.packb, msgpack.unpackb),
}
PATIENCE = 60


async def exchange(nc, encoding, traceparent, request):
    encode, decode = CODECS[encoding]
    headers = {"Content-Type": encoding, "traceparent": traceparent}

    def read(message):
        return {"headers": message.headers or {}, "body": decode(message.data)}

    async def call(verb):
        return read(await nc.request(f"fleet.api.default.{verb}", encode(request), PATIENCE, headers=headers))

    events = await nc.subscribe("fleet.events.default." + request["run_id"])
    outcomes = await nc.subscribe("fleet.outcomes.default." + request["run_id"])
    seen = {"submit": await call("submit"), "events": []}
    if "Nats-Service-Error" in seen["submit"]["headers"]:
        return seen

    while not seen["events"] or seen["events"][-1]["body"]["type"] != "complete":
        seen["events"].append(read(await events.next_msg(PATIENCE)))
    seen["outcome"] = read(await outcomes.next_msg(PATIENCE))
    seen["run"] = await call("run")
    return seen


async def main(encoding, traceparent, request):
    async with await nats.connect(os.environ["NATS_URL"]) as nc:
        print(json.dumps(await exchange(nc, encoding, traceparent, json.loads(request))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
