// What a run said and did, as it happens.
import { h, runLink } from "./dom.js";
import * as format from "./format.js";

export const prompt = (text) => h(".turn.user", h(".text", text));

export class Conversation {
  element = h(".conversation");
  #texts = new Map(); // by request and kind
  #tools = new Map(); // by call
  #latest = []; // the replies since the last tool call

  add(event) {
    switch (event.type) {
      case "reasoning":
        return this.#text(event).append(event.text);
      case "delta": // after a reconnection, the text so far comes again
        return event.offset ? this.#text(event).append(event.text) : this.#text(event).replaceChildren(event.text);
      case "provider_request_end":
        if (event.outcome !== "completed") this.#withdraw([this.#texts.get(`delta ${event.request_id}`)]);
        return;
      case "steer":
        if (event.reason !== "continue") this.#withdraw(this.#latest.splice(0));
        return this.#note(`The model was asked again: ${format.words(event.reason)}.`);
      case "tool_call_start":
        return this.#startTool(event);
      case "tool_call_done":
        return this.#endTool(event);
      case "started":
        return event.attempt > 1 && this.#note(`Taken over by ${event.worker}.`);
      case "safety_block":
        return this.#note(`A guardrail ${event.masked ? "masked" : "blocked"} text in the ${format.words(event.surface)}.`, event.masked ? "muted" : "error");
      case "complete":
        return this.#end(event.outcome);
    }
  }

  #text({ type, request_id }) {
    const key = `${type} ${request_id}`;
    if (!this.#texts.has(key)) {
      const text = h(".text");
      this.#texts.set(key, text);
      this.element.append(type === "delta" ? h(".turn.reply", text) : h("details.thought", h("summary", "Reasoning"), text));
      if (type === "delta") this.#latest.push(text);
    }
    return this.#texts.get(key);
  }

  #withdraw(texts) {
    for (const text of texts) text?.classList.add("withdrawn");
  }

  #note(text, kind = "muted") {
    this.element.append(h(`p.aside.${kind}`, text));
  }

  #startTool(event) {
    const state = h("span.state", "running");
    const tool = h("details.tool",
      h("summary", h("strong.mono", event.name), h("span.args.mono", format.json(event.args, 0).slice(0, 200)),
        event.child_run_id && runLink(event.child_run_id, "open"), state),
      h("pre", format.json(event.args)));
    this.#latest = [];
    this.#tools.get(event.id)?.tool.remove(); // it is run again after a takeover
    this.#tools.set(event.id, { tool, state });
    this.element.append(tool);
  }

  #endTool(event) {
    if (!this.#tools.has(event.id)) this.#startTool(event);
    const { tool, state } = this.#tools.get(event.id);
    this.#tools.delete(event.id);
    state.textContent = event.error ? "failed" : format.duration(event.duration_ms);
    state.classList.toggle("error", Boolean(event.error));
    tool.append(h("pre", event.error || event.result || "(no output)"));
  }

  #end({ status, error, terminate_reason, final_text, warnings = [] }) {
    const shown = [...this.#texts.values()].map((text) => text.textContent).join("");
    if (final_text && !shown.includes(final_text)) this.element.append(h(".turn.reply", h(".text", final_text)));
    for (const warning of warnings) this.#note(warning);
    if (error) this.#note(`${error.code}: ${error.message}`, "error");
    else if (status !== "completed") this.#note(status === "cancelled" ? "Cancelled." : `Stopped: ${format.words(terminate_reason.kind)}.`);
  }
}
