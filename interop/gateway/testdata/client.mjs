// Calls the gateway with the AI SDK. ../main_test.go has the model's script. The argument is a file
// beside the installed packages.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const installed = (name) => import(createRequire(process.argv[2]).resolve(name));
const { generateText, jsonSchema, Output, stepCountIs, streamText, tool } = await installed("ai");
const { createOpenAI } = await installed("@ai-sdk/openai");
const { createOpenAICompatible } = await installed("@ai-sdk/openai-compatible");

const settings = { baseURL: process.env.OPENAI_BASE_URL, apiKey: process.env.OPENAI_API_KEY };
const place = jsonSchema({ type: "object", properties: { city: { type: "string" } }, required: ["city"] });
const weather = tool({ description: "The weather in a city.", inputSchema: place, execute: async ({ city }) => `sunny in ${city}` });

const compatible = createOpenAICompatible({ name: "fleet", includeUsage: true, supportsStructuredOutputs: true, ...settings });
for (const provider of [compatible, createOpenAI(settings).chat]) {
  for (const name of ["local:m", "agent/main"]) {
    const result = streamText({ model: provider(name), prompt: "weather", tools: { weather }, stopWhen: stepCountIs(3) });
    let text = "";
    for await (const piece of result.textStream) text += piece;
    assert.equal(text, "It is sunny in Oslo.");
    assert.deepEqual((await result.steps).map((step) => step.finishReason), ["tool-calls", "stop"]);
    assert.equal((await result.totalUsage).outputTokens, 20);
  }

  const model = provider("agent/main");
  assert.deepEqual((await generateText({ model, prompt: "json", output: Output.object({ schema: place }) })).output, { city: "Oslo" });
  await assert.rejects(generateText({ model, prompt: "charge and fail" }), { isRetryable: false, message: /the model refuses/ });
}

const errors = [];
const broken = streamText({ model: compatible("agent/main"), prompt: "break off", onError: ({ error }) => errors.push(error) });
for await (const _ of broken.textStream) await fetch(process.env.SEEN_URL);
assert.equal(await broken.text, "Draft 1");
assert.match(errors[0].message, /withdrew the text/);
