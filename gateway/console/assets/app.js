// Signs in, and shows the page that the URL's fragment names.
import { get, login } from "./api.js";
import { empty, fill, h, select } from "./dom.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { spendPage } from "./spend.js";
import { tryPage } from "./try.js";
import { workersPage } from "./workers.js";

const pages = { runs: runsPage, try: tryPage, workers: workersPage, spend: spendPage };
const [aside, main] = [document.querySelector("aside"), document.querySelector("main")];
let me;
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [asked, id] = path.split("/");
  const name = Object.hasOwn(pages, asked) ? asked : "runs";
  for (const link of aside.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;

  let content;
  try {
    me ??= await identify();
    const page = name === "runs" && id ? runPage : pages[name];
    content = await page({ me, signal, id: encodeURIComponent(id), query: Object.fromEntries(new URLSearchParams(query)) });
  } catch (error) {
    content = error.status === 401 || (!me && error.status === 403) ? signIn(error) : empty("This page cannot be shown", error.message);
  }
  if (signal.aborted) return;
  aside.hidden = !me;
  fill(main, content);
  document.title = `${main.querySelector("h1")?.textContent ?? "Console"} · Flowfleet`;
  main.querySelector("[autofocus]")?.focus();
}

async function identify() {
  const me = await get("me");
  const restart = () => location.replace(location.pathname);
  const change = (event) => ((login.tenant = event.target.value), restart());
  login.tenant = me.tenant ??= me.tenants[0];
  fill(aside.querySelector("footer"),
    h(".label", "Tenant"),
    me.tenants.length > 1 ? select("Tenant", me.tenants.map((name) => [name]), me.tenant, change) : h("strong", me.tenant),
    login.token && h("button.quiet", { onclick: () => (login.clear(), restart()) }, `Sign out (${me.role})`));
  return me;
}

function signIn(error) {
  const refused = login.token && h("p.error", error.message);
  const token = h("input", { type: "password", ariaLabel: "Token", placeholder: "Token", required: true, autofocus: true });
  const onsubmit = (event) => {
    event.preventDefault();
    login.token = token.value.trim();
    show();
  };
  me = undefined;
  login.clear();
  return h("form.card.sign-in", { onsubmit },
    h("img", { src: "logo.svg", alt: "", width: 44, height: 44 }),
    h("h1", "Sign in"),
    h("p.muted", "Use the token of a tenant, an approver or an operator of this fleet."),
    token, refused, h("button.primary", "Continue"));
}

addEventListener("hashchange", show);
show();
