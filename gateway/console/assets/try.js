// A box in which to talk to an agent.
import { get, post } from "./api.js";
import { prompt } from "./conversation.js";
import { complain, empty, fill, h, runLink, select } from "./dom.js";
import * as format from "./format.js";
import { Watch } from "./watch.js";

export async function tryPage({ me, signal }) {
  if (me.role === "approver") return empty("An approver cannot start runs", "Sign in as a tenant or an operator.");
  const { agents, flows = [] } = await get("agents", {}, signal);
  if (!agents.length) return empty("This tenant has no agents", "List some in fleet.yaml.");
  const targets = [
    ...agents.map(({ id }) => ({ label: id, route: { agent_id: id } })),
    ...flows.map((id) => ({ label: `${id} (flow)`, route: { flow_id: id } })),
  ];
  const thread = h(".thread");
  let session;

  const restart = () => {
    session = undefined;
    fill(thread, empty("Ask an agent something", "Each message is a real run on the fleet, with the agent's tools. They share one session."));
  };
  const target = select("Agent", targets.map(({ label }, i) => [i, label]), Math.max(0, agents.findIndex(({ id }) => id === "main")), restart);
  const send = h("button.primary", "Send");
  const input = h("textarea", { ariaLabel: "Message", placeholder: "Message the agent…", rows: 2, required: true, autofocus: true });
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send.click();
  };

  async function ask() {
    const receipt = await post("runs", { ...targets[target.value].route, input: input.value, session });
    const [watch, bill] = [new Watch(receipt.run_id, me), h("span.muted")];
    if (!session) fill(thread);
    thread.append(prompt(input.value), watch.conversation.element, watch.approvals,
      h(".receipt.small", watch.status, bill, runLink(receipt.run_id, "Details"), watch.cancel));
    [session, input.value] = [receipt.session, ""];
    thread.scrollTop = thread.scrollHeight;
    await watch.start(signal, ({ type, outcome }) => {
      if (type === "complete") bill.textContent = `${format.plural(outcome.total_tokens, "token")} · ${format.duration(outcome.duration_ms)}`;
      if (thread.scrollHeight - thread.scrollTop - thread.clientHeight < 240) thread.scrollTop = thread.scrollHeight;
    });
  }
  const reset = h("button.plain", { onclick: restart }, "New conversation");
  const onsubmit = async (event) => {
    event.preventDefault();
    send.disabled = target.disabled = reset.disabled = true;
    await ask().catch(complain);
    send.disabled = target.disabled = reset.disabled = false;
  };

  restart();
  return [
    h("header", h("h1", "Try an agent"), h(".actions", target, reset)),
    h("section.card.playground", thread, h("form.composer", { onsubmit }, input, send)),
  ];
}
