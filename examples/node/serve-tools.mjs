// Serve a tool to the fleet's agents, with nothing but a NATS client.
//
//   npm install
//   NATS_URL=nats://127.0.0.1:4222 node serve-tools.mjs
//
// A run gets the tool if its request has "tool_service": "shop", and its agent's tools allow shop_*.

import { connect, headers } from "@nats-io/transport-node";

const service = "fleet.tools.default.shop";

const refundTool = {
  name: "shop_refund",
  description: "Refund an order.",
  input_schema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
  idempotent: true, // so the fleet may call it again after a crash, with the same key
};

const orders = new Map([["A1", 25], ["A2", 40]]);
const receipts = new Map(); // by idempotency key; a real service stores the key in the refund's own transaction

function refund(message) {
  const { order } = message.json();
  const key = message.headers.get("Fleet-Idempotency-Key");
  if (!receipts.has(key)) {
    if (!orders.has(order)) {
      const failure = headers();
      failure.set("Nats-Service-Error", "no such order");
      return message.respond("", { headers: failure });
    }
    receipts.set(key, `refunded ${orders.get(order)} for ${order}`);
    orders.delete(order);
  }
  console.log(receipts.get(key), message.headers.get("Fleet-Run-Id"), message.headers.get("traceparent"));
  message.respond(receipts.get(key));
}

const nc = await connect({ servers: process.env.NATS_URL ?? "nats://127.0.0.1:4222" });

// Without a queue group, every copy of the service would get every call.
const serve = (subject, handle) =>
  nc.subscribe(`${service}.${subject}`, { queue: "shop", callback: (error, message) => (error ? console.error(error) : handle(message)) });

serve("call.shop_refund", refund);
serve("list", (message) => message.respond(JSON.stringify({ tools: [refundTool] })));
await nc.closed();
