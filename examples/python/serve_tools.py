"""Serve a tool to the fleet's agents, with nothing but a NATS client.

    pip install -r requirements.txt
    NATS_URL=nats://127.0.0.1:4222 python serve_tools.py

A run gets the tool if its request has "tool_service": "shop", and its agent's tools allow shop_*.
"""

import asyncio
import json
import os

import nats

SERVICE = "fleet.tools.default.shop"

REFUND = {
    "name": "shop_refund",
    "description": "Refund an order.",
    "input_schema": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    "idempotent": True,  # so the fleet may call it again after a crash, with the same key
}

orders = {"A1": 25, "A2": 40}
receipts = {}  # by idempotency key; a real service stores the key in the refund's own transaction


async def main():
    nc = await nats.connect(os.environ.get("NATS_URL", "nats://127.0.0.1:4222"))

    async def list_tools(msg):
        await msg.respond(json.dumps({"tools": [REFUND]}).encode())

    async def refund(msg):
        order, key = json.loads(msg.data)["order"], msg.headers["Fleet-Idempotency-Key"]
        if key not in receipts:
            if order not in orders:
                await nc.publish(msg.reply, headers={"Nats-Service-Error": "no such order"})
                return
            receipts[key] = f"refunded {orders.pop(order)} for {order}"
        print(receipts[key], msg.headers["Fleet-Run-Id"], msg.headers.get("traceparent"), flush=True)
        await msg.respond(receipts[key].encode())

    # Without a queue group, every copy of the service would get every call.
    await nc.subscribe(f"{SERVICE}.call.shop_refund", queue="shop", cb=refund)
    await nc.subscribe(f"{SERVICE}.list", queue="shop", cb=list_tools)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
