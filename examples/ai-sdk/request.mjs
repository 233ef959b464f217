// Translates the fleet's request into the options of an AI SDK model.

export function callOptions(request) {
  const { sampling = {}, tool_choice: choice, output_schema: schema, think_level: level } = request;
  return {
    prompt: prompt(request.messages),
    tools: request.tools?.map(({ name, description, input_schema }) => ({ type: "function", name, description, inputSchema: input_schema })),
    toolChoice: choice && (choice.name ? { type: "tool", toolName: choice.name } : { type: choice }),
    responseFormat: schema && { type: "json", schema },
    maxOutputTokens: request.max_output_tokens,
    temperature: sampling.temperature,
    topP: sampling.top_p,
    stopSequences: sampling.stop,
    seed: sampling.seed,
    reasoning: { off: "none", ultra: "max" }[level] ?? level,
  };
}

function prompt(messages) {
  const toolNames = new Map(); // by call id, as the SDK wants a result to name its tool
  return messages.map((message) => {
    const { role, tool_call_id: toolCallId } = message;
    const content = parts(message.content);
    switch (role) {
      case "system":
        return { role, content: text(content) };
      case "assistant":
        for (const call of message.tool_calls ?? []) toolNames.set(call.id, call.name);
        return { role, content: [...reasoning(message), ...content, ...(message.tool_calls ?? []).map(toolCall)] };
      case "tool":
        return { role, content: [{ type: "tool-result", toolCallId, toolName: toolNames.get(toolCallId), output: output(content, message.is_error) }] };
      default:
        return { role, content };
    }
  });
}

// Content is text, or a list of parts whose images are in base64.
function parts(content = []) {
  if (typeof content === "string") return content ? [{ type: "text", text: content }] : [];
  return content.map((part) => (part.type === "image" ? { type: "file", mediaType: part.media_type, data: { type: "data", data: part.data } } : part));
}

const text = (content) => content.map((part) => part.text).join("\n");

function output(content, isError) {
  if (content.some((part) => part.type === "file")) return { type: "content", value: content };
  return { type: isError ? "error-text" : "text", value: text(content) };
}

// Opaque data is what serve.mjs wrote: the provider's signatures, which it wants back.
const reasoning = ({ opaque = "[]" }) => JSON.parse(opaque).map((thought) => ({ type: "reasoning", ...thought }));

function toolCall({ id, name, args, opaque }) {
  let input = {};
  try {
    input = JSON.parse(args);
  } catch {
    // The tool's result has told the model what was wrong with its arguments.
  }
  return { type: "tool-call", toolCallId: id, toolName: name, input, providerOptions: opaque && JSON.parse(opaque) };
}
