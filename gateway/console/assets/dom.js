// Builds elements. A string is always text: nothing here parses markup.

// h("a.quiet", {href}, "text") makes an element. Properties are optional, and those of `vars` become CSS variables.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { vars = {}, ...properties } = children.shift();
    Object.assign(element, properties);
    setVars(element, vars);
  }
  return fill(element, ...children);
}

// fill replaces an element's children, leaving out those that are absent.
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

export function setVars(element, vars) {
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
}

export const pill = (status) => h(`span.pill.${status}`, status);

export const tile = (label, value, note) => h(".tile", h(".label", label), h(".value", value), h(".note", note));

export const card = (title, ...body) => h("section.card", h("h2", title), ...body);

export const empty = (title, ...advice) => h(".empty", h("strong", title), h("p", ...advice));

export const meter = (part, whole) => h(".meter", { vars: { part: Math.min(1, part / whole || 0) } });

export const runLink = (id, text = id) => h("a.mono", { href: `#/runs/${encodeURIComponent(id)}` }, text);

// table takes columns of [heading, cell(row), class].
export function table(columns, rows) {
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  return h(".scroll", h("table",
    h("thead", h("tr", columns.map(([heading, , kind]) => cell("th", kind, heading)))),
    h("tbody", rows.map((row) => h("tr", columns.map(([, content, kind]) => cell("td", kind, content(row))))))));
}

export function select(label, options, value, onchange) {
  const choices = options.map(([value, text = value]) => h("option", { value }, text));
  return Object.assign(h("select", { ariaLabel: label, onchange }, choices), { value });
}

const trouble = document.getElementById("trouble");
let hiding;

// complain shows an error for a while.
export function complain(error) {
  if (error.name === "AbortError") return;
  trouble.textContent = error.message;
  trouble.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => (trouble.hidden = true), 6000);
}

// button makes one that is disabled while its action is under way.
export function button(kind, text, action) {
  const element = h(`button.${kind}`, { type: "button" }, text);
  element.onclick = async () => {
    element.disabled = true;
    await action().catch(complain);
    element.disabled = false;
  };
  return element;
}
