// The workers, and the work that waits for them.
import { get, poll } from "./api.js";
import { card, empty, fill, h, meter, pill, table, tile } from "./dom.js";
import * as format from "./format.js";
import { sum } from "./format.js";

const load = (running, slots) => h(".gauge", meter(running, slots), `${format.count(running)} / ${format.count(slots)}`);

const workerColumns = [
  ["Status", (worker) => pill(worker.draining ? "draining" : "ready")],
  ["Worker", (worker) => h("span.mono", worker.id)],
  ["Host", (worker) => [worker.host, h("span.muted", ` pid ${worker.pid}`)]],
  ["Pool", (worker) => worker.pool],
  ["Slots in use", (worker) => load(worker.running, worker.slots), "wide"],
  ["Up for", (worker) => format.duration(Date.now() - Date.parse(worker.started)), "number"],
];

const poolColumns = [
  ["Pool", (pool) => pool.pool],
  ["Workers", (pool) => pool.workers.length || h(pool.queued ? "span.error" : "span.muted", "none")],
  ["Slots in use", (pool) => load(sum(pool.workers, "running"), sum(pool.workers, "slots")), "wide"],
  ["In flight", (pool) => format.count(pool.in_flight), "number"],
  ["Queued", (pool) => format.count(pool.queued), "number"],
  ["Longest wait", (pool) => format.duration(pool.queued ? pool.oldest_ms : null), "number"],
];

export async function workersPage({ signal }) {
  const [tiles, pools, list] = [h(".tiles"), h("div"), h("div")];
  await poll(signal, 2000, async () => {
    const { workers, backlog } = await get("workers", {}, signal);
    const [slots, queued] = [sum(workers, "slots"), sum(backlog, "queued")];
    fill(tiles,
      tile("Workers", format.count(workers.length), `${workers.filter((worker) => worker.draining).length} draining`),
      tile("Slots in use", format.count(sum(workers, "running")), `of ${format.count(slots)}, for all tenants`),
      tile("Queued", format.count(queued), "this tenant's runs"),
      tile("Longest wait", format.duration(queued ? Math.max(...backlog.map((pool) => pool.oldest_ms)) : null), "for a slot"));
    fill(pools, table(poolColumns, backlog.map((pool) => ({ ...pool, workers: workers.filter((worker) => worker.pool === pool.pool) }))));
    fill(list, workers.length ? table(workerColumns, workers) : empty("No worker is up", "Runs stay queued until you start one with ", h("code", "worker --config fleet.yaml")));
  });
  return [h("header", h("h1", "Workers")), tiles, card("Backlog by pool", pools), card("Workers", list)];
}
