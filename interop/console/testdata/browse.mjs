// Uses the console as a person would. ../console_test.go has the model's script.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [executablePath, url, token, screenshots] = process.argv.slice(2);
const { chromium } = createRequire(executablePath)("playwright-core"); // it is installed beside the link to the browser

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(20_000);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => message.type() === "error" && !message.text().includes("401") && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(url) || faults.push(`loaded ${request.url()}`));

const see = (text) => page.getByText(text).first().waitFor();
const press = (name) => page.getByRole("button", { name }).click();
const visit = (name) => page.getByRole("link", { name, exact: true }).first().click();
const status = (name) => page.locator(`:is(header, .receipt:last-child) .pill.${name}`).waitFor();
const rows = async (count) => {
  await page.waitForFunction((count) => document.querySelectorAll(".subject").length === count, count);
};
async function photograph(name) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${screenshots}/${name}-${colorScheme}.png` });
  }
}
async function ask(text) {
  await visit("Try an agent");
  await page.getByLabel("Message").fill(text);
  await press("Send");
}
async function submit(request, query = "") {
  const response = await fetch(`${url}/v1/runs${query}`, { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(request) });
  assert.ok(response.ok, await response.text());
}

// Sign in.
await page.goto(url);
await page.getByLabel("Token").fill("wrong");
await press("Continue");
await see("not one of this fleet's");
await photograph("sign-in");
await page.getByLabel("Token").fill(token);
await press("Continue");
await see("No runs yet");

// Markup from a user or a model stays text.
const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
await ask(markup);
await status("completed");
assert.equal(await page.locator(".reply").textContent(), markup);
await visit("Details");
await page.locator(".timeline .model").waitFor();
assert.equal(await page.locator("main img, main script").count(), 0);

// Deny a call, and see the reason reach the model.
const complaint = "Order A-1042 arrived damaged. Can I get my money back?";
await ask(complaint);
await page.getByLabel("Reason").fill("too much");
await photograph("try");
await press("Deny");
await see("The refund was denied: too much.");

// Approve one, on the run's own page.
await submit({ input: complaint, run_id: "refund-a-1042", session: "ticket-7731" });
await page.goto(`${url}/#/runs/refund-a-1042`);
await status("waiting");
await see("needs approval");
await photograph("approval");
await visit("Runs");
await page.locator(".tabs .count", { hasText: "1" }).waitFor();
await page.goBack();
await press("Approve");
await status("completed");
await see("I refunded $84.50");
await page.locator("tbody tr").nth(3).waitFor();
for (const kind of ["model", "tool", "subagent", "approval"]) assert.ok(await page.locator(`.step.${kind}`).count(), kind);
assert.equal(await page.locator(".step.bad").count(), 0, await page.locator(".conversation").textContent());
await photograph("run");

// Watch text that is still being written, through a reload and a takeover, and cancel.
await ask("Draft the October newsletter.");
await see("Dear customers,");
await visit("Details");
await page.reload();
await status("running");
await see("Dear customers,");
console.log("kill the worker");
await page.locator(".step.takeover").waitFor();
await page.locator(".withdrawn").waitFor();
await page.locator(".reply :not(.withdrawn)", { hasText: "Dear customers," }).waitFor();
await photograph("takeover");
await submit({ input: "Summarise yesterday's tickets.", flow_id: "nightly" });
await visit("Workers");
await see("batch");
await photograph("workers");
await page.goBack();
await press("Cancel run");
await status("cancelled");

// Filter the list.
await submit({ input: "Translate the returns policy into Norwegian." }, "?wait=true");
await visit("Runs");
await rows(8);
await photograph("runs");
await visit("failed");
await rows(1);
await visit("all");
await rows(8);
await page.getByLabel("Agent").selectOption("researcher");
await rows(3);
await page.goto(`${url}/#/runs?session=ticket-7731`);
await rows(1);

await visit("Spend");
await page.locator(".day > *").nth(1).waitFor();
await see("Left this month");
await visit("by model");
await page.locator(".legend", { hasText: "local:large" }).waitFor();
await photograph("spend");

await page.setViewportSize({ width: 390, height: 800 });
await page.goto(`${url}/#/runs/refund-a-1042`);
await status("completed");
await photograph("phone");
assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is wider than a phone");

assert.deepEqual(faults, []);
await browser.close();
