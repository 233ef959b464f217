// Words for numbers, times and JSON.
const none = "–";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);

export const count = (n) => (n == null ? none : n < 10000 ? n.toLocaleString("en") : compact.format(n));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function dollars(usd) {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  const digits = usd > 0 && usd < 0.1 ? 4 : 2;
  return usd.toLocaleString("en", { style: "currency", currency: "USD", minimumFractionDigits: digits, maximumFractionDigits: digits });
}

// A cost with a missing price is a lower bound.
export function cost(cost) {
  if (!cost || cost.status === "unknown") return none;
  return (cost.status === "complete" ? "" : "≥ ") + dollars(cost.usd);
}

export function duration(ms) {
  if (ms == null || Number.isNaN(ms)) return none;
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  return `${Math.floor(seconds / 86400)} d ${Math.floor(seconds / 3600) % 24} h`;
}

export const moment = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium" });

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString("en", { dateStyle: "medium" });
}

export const words = (name) => name.replaceAll("_", " ");

// visible spells out the characters that could hide or reorder what an approver reads.
export const visible = (text) => text.replace(/[\p{Cf}\u2028\u2029]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

export const json = (value, indent = 2) => visible(JSON.stringify(value, null, indent) ?? "");
