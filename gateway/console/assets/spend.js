// What the tenant has spent, by day, and how its budget stands.
import { get } from "./api.js";
import { card, empty, h, meter, table, tile } from "./dom.js";
import * as format from "./format.js";
import { sum } from "./format.js";

const periods = ["7", "30", "90"];
const tones = ["accent", "teal", "gold", "violet", "green", "muted"]; // the last is for all the rest
const dayMs = 86_400_000;

const dayName = (day) => new Date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
const owner = (row, by) => row[by] || "direct calls";

export async function spendPage({ signal, query }) {
  const [period, by] = [periods.includes(query.days) ? query.days : "30", query.by === "model" ? "model" : "agent"];
  const days = Array.from({ length: period }, (_, i) => new Date(Date.now() - (period - 1 - i) * dayMs).toISOString().slice(0, 10));
  const { rows, total, budget } = await get("usage", { since: days[0] }, signal);
  // Local models have no price, and then tokens are the only measure.
  const measure = total.usd > 0 ? { field: "usd", show: format.dollars } : { field: "total_tokens", show: format.count };

  const tabs = (name, current, choices, label) => h(".tabs", choices.map((choice) =>
    h("a", { href: `#/spend?${new URLSearchParams({ days: period, by, [name]: choice })}`, ariaCurrent: choice === current ? "true" : null }, label(choice))));
  return [
    h("header", h("h1", "Spend"),
      h(".actions", tabs("by", by, ["agent", "model"], (name) => `by ${name}`), tabs("days", period, periods, (n) => `${n} days`))),
    h(".tiles",
      tile("Cost", format.dollars(total.usd), total.unpriced_calls ? `without ${format.plural(total.unpriced_calls, "unpriced call")}` : `in ${period} days`),
      tile("Tokens", format.count(total.total_tokens), `${format.count(total.token_breakdown.output)} of them output`),
      tile("Model calls", format.count(total.calls), total.estimated_calls ? `${format.count(total.estimated_calls)} with estimated usage` : "with retries and summaries"),
      budgetTile(budget?.usd, format.dollars, budget?.per), budgetTile(budget?.tokens, format.count, budget?.per),
      !budget && tile("Budget", "None", "set one in fleet.yaml")),
    card(`${measure.field === "usd" ? "Cost" : "Tokens"} by day (UTC)`,
      rows.length ? chart(days, rows, by, measure) : empty("Nothing was spent", "No model was called in these days.")),
    rows.length > 0 && h(".columns", ["agent", "model"].map((by) => card(`By ${by}`, breakdown(rows, by, measure)))),
  ];
}

function budgetTile(balance, show, per) {
  if (!balance) return null;
  const used = meter(balance.spent, balance.limit);
  used.classList.toggle("full", balance.left === 0);
  return tile(per ? `Left this ${per}` : "Left in the budget", show(balance.left), h(".gauge.inline", used, `of ${show(balance.limit)}`));
}

// ranked groups rows by agent or model, with the largest first.
function ranked(rows, by, { field }) {
  const groups = [...Map.groupBy(rows, (row) => owner(row, by))];
  return groups.map(([name, rows]) => ({ name, rows, amount: sum(rows, field) })).sort((a, b) => b.amount - a.amount);
}

function chart(days, rows, by, measure) {
  const series = ranked(rows, by, measure);
  if (series.length > tones.length) series.push({ name: "others", rows: series.splice(tones.length - 1).flatMap(({ rows }) => rows) });
  const byDay = series.map(({ rows }) => Map.groupBy(rows, (row) => row.day));
  const amounts = days.map((day) => byDay.map((rows) => sum(rows.get(day) ?? [], measure.field)));
  const top = 4 * roundUp(Math.max(...amounts.map((day) => day.reduce((a, b) => a + b))) / 4);
  const tone = (i) => `var(--${tones[i]})`;

  const column = (amounts, d) => h(".day",
    { title: [dayName(days[d]), ...amounts.flatMap((amount, i) => (amount ? `${series[i].name}: ${measure.show(amount)}` : []))].join("\n") },
    amounts.map((amount, i) => amount > 0 && h("div", { vars: { part: amount / top, tone: tone(i) } })));
  return h(".body",
    h(".legend", series.map(({ name }, i) => h("span", { vars: { tone: tone(i) } }, name))),
    h(".chart", { role: "img", ariaLabel: "Spend by day. The tables below have the totals." },
      h(".scale", [4, 3, 2, 1, 0].map((line) => h("span", measure.show((top * line) / 4)))),
      h(".plot", amounts.map(column)),
      h(".dates", [0, days.length >> 1, days.length - 1].map((d) => h("span", dayName(days[d]))))));
}

// roundUp returns the next number that reads well on an axis.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n || 1));
  return unit * [1, 2, 2.5, 5, 10].find((step) => step * unit >= n);
}

function breakdown(rows, by, measure) {
  const whole = sum(rows, measure.field);
  return table([
    ["Name", ({ name }) => name],
    ["Share", ({ amount }) => meter(amount, whole), "share"],
    ["Calls", ({ rows }) => format.count(sum(rows, "calls")), "number"],
    ["Tokens", ({ rows }) => format.count(sum(rows, "total_tokens")), "number"],
    ["Cost", ({ rows }) => (sum(rows, "unpriced_calls") ? "≥ " : "") + format.dollars(sum(rows, "usd")), "number"],
  ], ranked(rows, by, measure));
}
