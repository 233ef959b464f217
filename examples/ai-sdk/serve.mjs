// Answers the request on stdin with one call of a model, in the lines that the fleet reads.

import { json } from "node:stream/consumers";
import { APICallError, LoadAPIKeyError, NoSuchModelError, UnsupportedFunctionalityError, wrapLanguageModel } from "ai";
import { callOptions } from "./request.mjs";

const stops = { stop: "end", "tool-calls": "tool_calls", length: "length", "content-filter": "refusal" };

const write = (record) => process.stdout.write(`${JSON.stringify(record)}\n`);

/** serve takes a provider, or any other function from a model's name to the model. */
export async function serve(provider) {
  try {
    const request = await json(process.stdin);
    // The wrapper brings a model of an older version of the SDK up to date. Calling it directly
    // leaves out the SDK's retries and its tool loop, which are the fleet's job.
    const model = wrapLanguageModel({ model: provider(request.model), middleware: [] });
    const { stream } = await model.doStream(callOptions(request));
    write({ result: await collect(stream) });
  } catch (error) {
    console.error(error); // for whoever runs this by hand; the fleet does not show it
    write({ failure: classify(error) });
  }
}

class BrokenStream extends Error {}

async function collect(stream) {
  const message = { content: "", tool_calls: [] };
  const result = { message };
  const thoughts = new Map();

  for await (const part of stream) {
    if (part.type === "stream-start") {
      result.warnings = part.warnings.map((w) => w.message ?? `${w.feature}: ${w.details ?? w.type}`);
    } else if (part.type === "response-metadata") {
      result.model ??= part.modelId;
    } else if (part.type === "text-delta") {
      message.content += part.delta;
      write({ delta: { text: part.delta } });
    } else if (["reasoning-start", "reasoning-delta", "reasoning-end"].includes(part.type)) {
      const { text = "", providerOptions } = thoughts.get(part.id) ?? {};
      thoughts.set(part.id, { text: text + (part.delta ?? ""), providerOptions: part.providerMetadata ?? providerOptions });
      if (part.delta) write({ delta: { kind: "reasoning", text: part.delta } });
    } else if (part.type === "tool-input-delta") {
      write({ delta: { kind: "tool_call", text: part.delta } });
    } else if (part.type === "tool-call" && !part.providerExecuted) {
      const opaque = JSON.stringify(part.providerMetadata);
      message.tool_calls.push({ id: part.toolCallId, name: part.toolName, args: part.input || "{}", opaque });
    } else if (part.type === "file") {
      (result.warnings ??= []).push("the model made a file, which was left out");
    } else if (part.type === "error") {
      throw APICallError.isInstance(part.error) ? part.error : new BrokenStream("error in the stream", { cause: part.error });
    } else if (part.type === "finish") {
      result.stop = stops[part.finishReason.unified];
      result.usage = usage(part.usage);
    }
  }
  if (!result.stop) throw new BrokenStream("no finish reason");

  const reasoning = [...thoughts.values()];
  message.reasoning = reasoning.map((thought) => thought.text).join("");
  if (reasoning.some((thought) => thought.providerOptions)) message.opaque = JSON.stringify(reasoning);
  return result;
}

function usage({ inputTokens: { total = 0, noCache, cacheRead = 0, cacheWrite = 0 }, outputTokens }) {
  return {
    input: noCache ?? total - cacheRead - cacheWrite,
    cache_read: cacheRead,
    cache_creation: cacheWrite,
    output: outputTokens.total,
    reasoning: outputTokens.reasoning,
  };
}

// The messages are fixed, because a provider's own can quote the prompt or the key.
function classify(error) {
  const status = error?.statusCode ?? 0;
  const says = (pattern) => pattern.test(`${error?.message} ${error?.responseBody}`);
  const failure = (code, message, more) => ({ code, message: status >= 400 ? `${message} (HTTP ${status})` : message, ...more });
  const later = { retryable: true, retry_after_ms: 1000 * error?.responseHeaders?.["retry-after"] || 0 };

  if (status === 401 || status === 403 || LoadAPIKeyError.isInstance(error)) {
    return failure("authentication_failed", "there is no key that the provider accepts");
  } else if (status === 402 || says(/insufficient_quota|credit balance/i)) {
    return failure("rate_limited", "the quota is exhausted");
  } else if (status === 429) {
    return failure("rate_limited", "the provider is limiting the rate of requests", later);
  } else if (status >= 400 && status < 500 && says(/context[ _](length|window|size)|prompt is too long/i)) {
    return failure("invalid_request", "the conversation does not fit the context window", { cause: "context_overflow" });
  } else if (status === 404 || NoSuchModelError.isInstance(error)) {
    return failure("invalid_request", "the provider has no such model", { cause: "no_such_model" });
  } else if (error?.isRetryable || error instanceof BrokenStream || (APICallError.isInstance(error) && status < 400)) {
    return failure("provider_unavailable", "the provider gave no whole answer", later);
  } else if (status >= 400 || UnsupportedFunctionalityError.isInstance(error)) {
    return failure("invalid_request", "the provider refused the request");
  }
  return failure("runtime_failure", `${error?.name ?? "an error"} in the program; run it by hand to see more`);
}
