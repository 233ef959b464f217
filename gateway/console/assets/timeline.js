// A run's model calls, tools, subagents, waits and takeovers, against time.
import { h, runLink, setVars } from "./dom.js";
import * as format from "./format.js";

// Bars are placed by CSS from their times and the length of the whole, so that a run with
// thousands of steps costs one change for each event.
export class Timeline {
  element = h(".timeline");
  #open = new Map();
  #origin;

  constructor(accepted) {
    this.#origin = Date.parse(accepted);
    this.#begin("queue", 0, "wait", "Queued");
  }

  // extend stretches the timeline to a moment, and returns its length.
  extend(time) {
    this.span = Math.max(this.span ?? 1, time - this.#origin);
    setVars(this.element, { span: this.span });
    return this.span;
  }

  add(event) {
    if (!event.seq) return;
    const at = Date.parse(event.time) - this.#origin;
    this.extend(this.#origin + at);
    switch (event.type) {
      case "started":
        this.#end("queue", at);
        return event.attempt > 1 && this.#mark(at, "takeover", "Takeover", event.worker);
      case "provider_request":
        return this.#begin(event.request_id, at, "model", `${event.provider}:${event.model}`, event.purpose !== "main" && event.purpose);
      case "provider_request_end":
        return this.#end(event.request_id, at, event.outcome !== "completed" && event.outcome);
      case "provider_denied":
        return this.#mark(at, "bad", `${event.provider}:${event.model}`, `denied: ${event.violation ?? event.reason}`);
      case "tool_call_start":
        this.#end(`tool ${event.id}`, at, "lost");
        if (event.child_run_id) return this.#begin(`tool ${event.id}`, at, "subagent", runLink(event.child_run_id, event.args?.agent ?? event.name), "subagent");
        return this.#begin(`tool ${event.id}`, at, "tool", event.name);
      case "tool_call_done":
        return this.#end(`tool ${event.id}`, at, event.error && "failed");
      case "approval_required":
        return this.#begin(`approval ${event.approval_id}`, at, "approval", "Approval", event.name);
      case "approval_decided":
        return this.#end(`approval ${event.approval_id}`, at, !event.allow && "denied");
      case "compacted":
        return this.#mark(at, "wait", "Compacted");
      case "safety_block":
        return this.#mark(at, event.masked ? "wait" : "bad", event.masked ? "Masked" : "Blocked", format.words(event.surface));
      case "waiting": // approvals and subagents have bars of their own
        return ["budget", "provider"].includes(event.waiting_for) && this.#begin("wait", at, "wait", "Waiting", event.waiting_for);
      case "resumed":
        return this.#end("wait", at);
      case "complete":
        for (const key of this.#open.keys()) this.#end(key, at);
    }
  }

  #begin(key, from, kind, name, note) {
    const step = { from, bar: h(".bar.open", { vars: { from } }), took: h(".took") };
    this.#open.set(key, step);
    this.element.append(h(`.step.${kind}`, h(".name", name, note && h("small", note)), h(".track", step.bar), step.took));
  }

  #end(key, to, fault) {
    const step = this.#open.get(key);
    if (!this.#open.delete(key)) return;
    setVars(step.bar, { to });
    step.bar.classList.remove("open");
    step.took.textContent = fault || format.duration(to - step.from);
    if (fault) step.took.parentElement.classList.add("bad");
  }

  #mark(at, kind, name, note) {
    this.#begin("mark", at, kind, name, note);
    this.#open.get("mark").bar.className = "bar mark";
    this.#open.delete("mark");
  }
}
