// Ask the fleet, with nothing but a NATS client.
//
//   npm install
//   NATS_URL=nats://127.0.0.1:4222 node ask.mjs "What is NATS?"
//
// The answer streams to stderr and the outcome goes to stdout. The exit code is 0 if the run completed.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";

const tenant = "default";

class Refusal extends Error {}

async function call(nc, verb, body) {
  const reply = await nc.request(`fleet.api.${tenant}.${verb}`, JSON.stringify(body), { timeout: 10_000 });
  if (reply.headers?.has("Nats-Service-Error")) {
    const { code, message } = reply.json().error;
    throw new Refusal(`${code}: ${message}`);
  }
  return reply.json();
}

// Shows each reply as the model writes it, and returns the outcome.
async function follow(events) {
  let requestId = null;
  let shown = 0;
  const show = (text) => {
    shown += Buffer.byteLength(text); // offsets count bytes
    process.stderr.write(text);
  };

  for await (const message of events) {
    const event = message.json();
    if (event.type === "complete") {
      return event.outcome;
    } else if (event.type === "provider_request") {
      [requestId, shown] = [event.request_id, 0];
    } else if (event.request_id !== requestId) {
      continue; // from a call that is over
    } else if (event.type === "delta" && event.offset === shown) {
      show(event.text);
    } else if (event.type === "message") {
      // The whole reply, which makes up for any missed delta.
      show(`${Buffer.from(event.text ?? "").subarray(shown)}\n`);
    } else if (event.type === "provider_request_end" && event.outcome !== "completed") {
      if (shown > 0) show(" [dropped]\n"); // a retry starts the reply afresh
      requestId = null;
    }
  }
  throw new Error("the connection to NATS closed");
}

// Live events are lost while we are disconnected, but the outcome is stored.
async function poll(nc, runId) {
  while (!nc.isClosed()) {
    await sleep(5_000, null, { ref: false });
    const run = await call(nc, "get", { run_id: runId }).catch(() => null);
    if (run?.terminate_reason) return run;
  }
}

async function ask(nc, prompt) {
  // Choosing the id lets us subscribe before there is anything to miss.
  const runId = randomUUID();
  const events = nc.subscribe(`fleet.events.${tenant}.${runId}`);
  await call(nc, "submit", { run_id: runId, input: prompt });
  return Promise.race([follow(events), poll(nc, runId)]);
}

const nc = await connect({ servers: process.env.NATS_URL ?? "nats://127.0.0.1:4222" });
try {
  const outcome = await ask(nc, process.argv.slice(2).join(" "));
  console.log(JSON.stringify(outcome, null, 2));
  process.exitCode = outcome.status === "completed" ? 0 : 1;
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(`refused: ${error.message}`);
  process.exitCode = 1;
} finally {
  await nc.close();
}
