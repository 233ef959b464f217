// Calls the gateway. The token lives in this tab alone and goes in a header, never in a cookie or a URL.
import { complain } from "./dom.js";

export const login = sessionStorage;

export const over = (status) => !["queued", "running", "waiting"].includes(status);

async function request(path, { query = {}, headers = {}, ...options }) {
  if (login.token) headers.Authorization = `Bearer ${login.token}`;
  if (login.tenant) headers["X-Fleet-Tenant"] = login.tenant;
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`v1/${path}?${parameters}`, { headers, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The coordinator does not answer.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? response.statusText), { status: response.status });
}

// A tool's arguments may hold numbers that a double would round, and an approver must see the real ones.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

export async function get(path, query, signal) {
  return JSON.parse(await (await request(path, { query, signal })).text(), exact);
}

export async function post(path, body = {}) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

// pause waits, and then for as long as the tab is hidden.
async function pause(ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

// poll refreshes now, and then every so often until the signal ends or refresh returns false. A slow
// refresh is followed by a longer pause, so that an open tab cannot keep a coordinator busy.
export async function poll(signal, ms, refresh) {
  if ((await refresh()) === false) return;
  (async () => {
    for (let took = 0; ; ) {
      await pause(Math.max(ms, 10 * took));
      const start = performance.now();
      if (signal.aborted || (await refresh().catch(complain)) === false) return;
      took = performance.now() - start;
    }
  })();
}

// follow hands on a run's events until its last, and resumes if the connection breaks. A browser
// allows only six connections to a host, so a hidden tab gives up its own.
export async function follow(id, signal, handle) {
  for (let after = 0; !signal.aborted; await pause(500)) {
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const response = await request(`runs/${id}/events`, { query: { after }, signal: AbortSignal.any([signal, hidden.signal]) });
      for await (const event of events(response)) {
        if (event.error?.message) throw new Error(event.error.message);
        after = event.seq ?? after;
        handle(event);
        if (event.type === "complete") return;
      }
    } catch (error) {
      complain(error);
      if (error.status < 500) return;
    } finally {
      hidden.abort();
    }
  }
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = read.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6), exact);
  }
}
