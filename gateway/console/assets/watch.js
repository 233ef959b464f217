// Keeps up with one run: its status, its conversation, and the decisions that it waits for.
import { follow, get, over, poll, post } from "./api.js";
import { Conversation } from "./conversation.js";
import { button, complain, fill, h, pill, runLink } from "./dom.js";
import * as format from "./format.js";

export class Watch {
  conversation = new Conversation();
  status = h("span");
  approvals = h(".approvals");
  cancel;
  #id;
  #me;
  #cards = new Map();
  #ended = false;

  constructor(id, me) {
    [this.#id, this.#me] = [id, me];
    this.cancel = button("danger", "Cancel run", () => post(`runs/${id}/cancel`));
    this.cancel.hidden = true;
  }

  // start resolves when the run's events have ended.
  async start(signal, onEvent = () => {}) {
    let asking = false;
    const refresh = async () => (this.#show(await get(`runs/${this.#id}`, {}, signal)), !this.#ended);
    // A subagent's approvals are in the status, but not among this run's events.
    poll(signal, 1000, refresh).catch(complain);
    await follow(this.#id, signal, (event) => {
      this.conversation.add(event);
      if (event.type === "complete") this.#show(event.outcome);
      if (["started", "waiting", "resumed"].includes(event.type) && !asking && !this.#ended) {
        asking = true;
        refresh().catch(complain).finally(() => (asking = false));
      }
      onEvent(event);
    });
  }

  #show({ status, waiting_for, approvals = [] }) {
    if (this.#ended) return;
    this.#ended = over(status);
    fill(this.status, pill(status), waiting_for && h("span.muted.small", ` for ${format.words(waiting_for)}`));
    this.cancel.hidden = this.#ended || this.#me.role === "approver";

    const pending = new Map(approvals.map((approval) => [`${approval.run_id} ${approval.approval_id}`, approval]));
    for (const [key, card] of this.#cards) if (!pending.has(key)) card.remove(), this.#cards.delete(key);
    for (const [key, approval] of pending) {
      if (!this.#cards.has(key)) this.#cards.set(key, this.approvals.appendChild(this.#ask(approval)));
    }
  }

  #ask({ run_id = this.#id, approval_id, name, args }) {
    const reason = h("input", { placeholder: "Reason (optional)", ariaLabel: "Reason" });
    const decide = (allow) => async () => {
      const decision = await post(`runs/${run_id}/approve`, { approval_id, allow, reason: reason.value });
      card.hidden = true;
      if (decision.allow !== allow) throw new Error(`The call had already been ${decision.allow ? "approved" : "denied"}, and that stands.`);
    };
    const card = h("section.card.approval",
      h("p", h("strong.mono", name), " needs approval", run_id !== this.#id && [" in the subagent ", runLink(run_id)]),
      args == null ? h("p.error", "Its arguments are too large to be shown.") : h("pre", format.json(args)),
      this.#me.role === "tenant"
        ? h("p.muted", "An approver or an operator can decide.")
        : h(".actions", reason, button("plain", "Deny", decide(false)), button("primary", "Approve", decide(true))));
    return card;
  }
}
