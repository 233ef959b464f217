// Put a Vercel AI SDK model behind the fleet. Run `npm install` here, and add to fleet.yaml:
//
//   providers:
//     sdk:
//       api: process
//       command: [node, main.mjs]
//       cwd: examples/ai-sdk
//       env: {BASE_URL: "http://127.0.0.1:11434/v1", API_KEY: "${MY_KEY}"}
//
// For another provider, install its package and change this file alone: serve(anthropic) will do.

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { serve } from "./serve.mjs";

await serve(
  createOpenAICompatible({
    name: "compatible",
    baseURL: process.env.BASE_URL,
    apiKey: process.env.API_KEY,
    includeUsage: true,
    supportsStructuredOutputs: true,
  }),
);
