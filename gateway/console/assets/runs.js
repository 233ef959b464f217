// The list of runs.
import { get, poll } from "./api.js";
import { button, complain, empty, fill, h, pill, runLink, select, table } from "./dom.js";
import * as format from "./format.js";

const statuses = ["running", "waiting", "queued", "completed", "stopped", "failed", "cancelled"];
const pageSize = 50;
// A reply covers a bounded stretch of the store, and so may hold few matches or none.
const repliesPerSearch = 20;

export const runsHref = (query) => `#/runs?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

const columns = [
  ["Status", (run) => pill(run.status)],
  ["Run", (run) => [
    h("a.subject", { href: `#/runs/${run.run_id}` }, run.input || "(no text)"),
    h(".small.muted.mono", run.run_id, run.parent_run_id && [" · subagent of ", runLink(run.parent_run_id)]),
  ], "wide"],
  ["Agent", (run) => run.agent_id || run.model],
  ["Tokens", (run) => format.count(run.total_tokens), "number"],
  ["Cost", (run) => format.cost(run.estimated_cost), "number"],
  ["Duration", (run) => format.duration(run.duration_ms), "number"],
  ["Accepted", (run) => h("span.muted", { title: format.moment(run.accepted) }, format.ago(run.accepted)), "number"],
];

export async function runsPage({ signal, query }) {
  const [list, foot] = [h("div"), h(".foot")];
  let shown, drawn, searching = true, paged = false;

  // search goes on from what has been found, until it has so many runs or has used up its replies.
  async function search(query, found, goal, replies, onProgress) {
    while (replies-- && found.more && found.runs.length < goal) {
      const page = await get("runs", { ...query, after: found.next, limit: pageSize }, signal);
      found = { ...page, runs: found.runs.concat(page.runs) };
      onProgress?.(found);
    }
    return found;
  }
  function show(found) {
    const { runs, more } = (shown = found);
    const state = JSON.stringify([runs, more, searching, runs.map((run) => format.ago(run.accepted))]);
    if (state === drawn) return; // which keeps a selection
    drawn = state;
    fill(list, runs.length ? table(columns, runs) : nothing(Object.keys(query).length > 0, more));
    fill(foot, runs.length > 0 && h("span.muted", format.plural(runs.length, "run")), more && (searching ? h("span.muted", "Searching older runs…") : older));
  }
  async function extend(goal) {
    searching = true;
    await search(query, shown, goal, repliesPerSearch, show).catch(complain);
    searching = false;
    show(shown);
  }
  const older = button("plain", "Show older runs", () => ((paged = true), extend(shown.runs.length + pageSize)));

  const start = { runs: [], more: true };
  const [{ agents }] = await Promise.all([get("agents", {}, signal), search(query, start, pageSize, 1, show)]);
  extend(pageSize);
  poll(signal, 2000, async () => {
    const found = searching || paged ? null : await search(query, start, pageSize, repliesPerSearch);
    if (found && !paged) show(found);
    return !paged;
  });
  // Asking for this count also has the coordinator fill its catalog before anyone picks a filter.
  const waiting = h("span.count");
  poll(signal, 5000, async () => {
    const { runs, more } = await search({ ...query, status: "waiting" }, start, pageSize, repliesPerSearch);
    waiting.textContent = runs.length ? `${runs.length}${more ? "+" : ""}` : "";
  }).catch(complain);
  return [
    h("header", h("h1", "Runs"), h("a.button.primary", { href: "#/try" }, "New run")),
    filters(query, agents.map((agent) => agent.id), waiting),
    h("section.card", list, foot),
  ];
}

function filters(query, agents, waiting) {
  const narrow = (name) => (event) => (location.hash = runsHref({ ...query, [name]: event.target.value }));
  const tab = (status) => h("a", { href: runsHref({ ...query, status }), ariaCurrent: status === query.status ? "true" : null }, status ?? "all", status === "waiting" && waiting);
  const field = (name, label) => h("input", { type: "search", placeholder: label, ariaLabel: label, value: query[name] ?? "", onchange: narrow(name) });
  const names = [...new Set([...agents, query.agent_id])].filter(Boolean);
  return h(".filters",
    h(".tabs", tab(undefined), statuses.map(tab)),
    select("Agent", [["", "All agents"], ...names.map((name) => [name])], query.agent_id ?? "", narrow("agent_id")),
    field("session", "Session"), field("run_id", "Run id"));
}

function nothing(filtered, more) {
  if (more) return empty("No match among the latest runs", "Older ones may match.");
  if (filtered) return empty("No run matches", h("a", { href: "#/runs" }, "Clear the filters"));
  return empty("No runs yet", h("a", { href: "#/try" }, "Try an agent"), ", or send one with ", h("code", 'fleet run "Hello"'));
}
