// The page of one run.
import { get, over, poll } from "./api.js";
import { prompt } from "./conversation.js";
import { card, complain, empty, fill, h, runLink, table, tile } from "./dom.js";
import * as format from "./format.js";
import { runsHref } from "./runs.js";
import { Timeline } from "./timeline.js";
import { Watch } from "./watch.js";

const prompted = ({ usage }) => usage && usage.input + usage.cache_read + usage.cache_creation;

const ledgerColumns = [
  ["Model", (call) => h("span.mono", `${call.provider}:${call.served_model ?? call.model}`)],
  ["Purpose", (call) => call.purpose],
  ["Outcome", (call) => h(call.outcome === "completed" || !call.outcome ? "span" : "span.error",
    [call.outcome ?? "under way", call.violation ?? call.error_code].filter(Boolean).join(": "))],
  ["Worker", (call) => h("span.mono.muted", call.worker)],
  ["Input", (call) => format.count(prompted(call)), "number"],
  ["Cached", (call) => format.count(call.usage?.cache_read), "number"],
  ["Output", (call) => format.count(call.usage?.output), "number"],
  ["Cost", (call) => (call.usage_source === "estimated" ? "about " : "") + format.cost(call.cost), "number"],
  ["Time", (call) => format.duration(Date.parse(call.ended) - Date.parse(call.started)), "number"],
];

export async function runPage({ id, me, signal }) {
  const [run] = (await get("runs", { run_id: id }, signal)).runs;
  if (!run) return empty("There is no such run", h("a", { href: "#/runs" }, "Back to the runs"));
  const [watch, timeline, tiles, ledger] = [new Watch(id, me), new Timeline(run.accepted), h(".tiles"), h("div")];
  let calls = [], tools = 0, attempts = 0, outcome, stale = true;

  const showTiles = () => {
    const sum = (of) => calls.reduce((total, call) => total + (of(call) ?? 0), 0);
    const usage = outcome?.token_breakdown;
    const [input, output] = usage ? [prompted({ usage }), usage.output] : [sum(prompted), sum((call) => call.usage?.output)];
    const usd = sum((call) => call.cost?.usd);
    const elapsed = outcome || over(run.status) ? timeline.span : timeline.extend(Date.now());
    fill(tiles,
      tile("Elapsed", format.duration(elapsed), attempts > 1 ? format.plural(attempts - 1, "takeover") : "since it was accepted"),
      tile("Steps", format.count(calls.length + tools), `${format.plural(calls.length, "model call")}, ${format.plural(tools, "tool")}`),
      tile("Tokens", format.count(input + output), `${format.count(input)} in, ${format.count(output)} out`),
      tile("Cost", outcome ? format.cost(outcome.estimated_cost) : format.cost(usd && { usd, status: "complete" }), outcome ? "with retries and subagents" : "so far"));
  };
  const showLedger = async () => {
    if (stale) {
      stale = false;
      ({ calls } = await get(`runs/${id}/audit`, {}, signal).catch((error) => {
        stale = true; // or the last calls of a run that has ended would never be shown
        throw error;
      }));
      fill(ledger, calls.length ? table(ledgerColumns, calls) : h("p.body.muted", "No model has been called."));
    }
    showTiles();
    return stale || !outcome;
  };

  await poll(signal, 500, showLedger);
  watch.start(signal, (event) => {
    timeline.add(event);
    stale ||= event.type.startsWith("provider_");
    attempts = event.attempt ?? attempts;
    if (event.type === "tool_call_done") tools++;
    if (event.type === "complete") (outcome = event.outcome), showTiles();
  }).catch(complain);

  const fact = (label, value) => value && h("span", h("span.muted", `${label} `), value);
  return [
    h("a.back", { href: "#/runs" }, "← Runs"),
    h("header", h("h1.mono", run.run_id), watch.status, watch.cancel),
    h(".facts",
      fact("Agent", run.agent_id && h("a", { href: runsHref({ agent_id: run.agent_id }) }, run.agent_id)),
      fact("Flow", run.flow_id), fact("Model", run.model),
      fact("Session", h("a", { href: runsHref({ session: run.session }) }, run.session)),
      fact("Parent", run.parent_run_id && runLink(run.parent_run_id)),
      fact("Accepted", format.moment(run.accepted))),
    tiles,
    watch.approvals,
    h(".columns",
      card("Conversation", h(".body", run.input && prompt(run.input), watch.conversation.element)),
      card("Timeline", timeline.element)),
    card("Ledger", ledger),
  ];
}
