// The other half of tests/harness/browser.rs. Each line of input is a step and its arguments, as a JSON array. Each
// line of output is its failure, or null.

import { createInterface } from "node:readline";
import axe from "axe-core";
import { launch, open } from "./launch.js";

/** @typedef {Parameters<import("playwright-core").Page["getByRole"]>[0]} Role */

const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };

const browser = await launch();
const page = await browser.newPage({ viewport: DESKTOP, locale: "en-US", timezoneId: "Asia/Tokyo" });
// Far longer than anything takes, so that a loaded machine fails no test.
page.setDefaultTimeout(120_000);

/** @type {string[]} */
const errors = [];
page.on("console", (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()));
page.on("pageerror", (error) => errors.push(String(error)));

/** @param {string} text */
const shown = (text) => page.getByText(text).filter({ visible: true }).first();

/** An open dialog makes the rest of the page inert. @param {Role} role @param {string} name */
async function control(role, name) {
  const dialog = page.locator("dialog[open]");
  return ((await dialog.count()) ? dialog : page).getByRole(role, { name, exact: true }).first();
}

/** @param {"light" | "dark"} colorScheme @param {typeof PHONE} size */
async function audit(colorScheme, size) {
  await page.setViewportSize(size);
  await page.emulateMedia({ colorScheme });
  await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
  await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
  await page.evaluate(`globalThis.axe ? null : void function () { ${axe.source} }()`);
  /** @type {axe.AxeResults} */
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  errors.push(...violations.flatMap(({ id, nodes }) => nodes.map((it) => `${id}: ${it.html}: ${it.failureSummary}`)));
}

/** @type {Record<string, (first: string, second: string) => Promise<unknown>>} */
const steps = {
  open: (address, key) => open(page, address, key),
  go: (fragment) => page.goto(new URL(fragment, page.url()).href),
  back: () => page.goBack(),
  reload: () => page.reload(),
  see: (text) => shown(text).waitFor(),
  miss: (text) => shown(text).waitFor({ state: "detached" }),
  click: async (role, name) => (await control(/** @type {Role} */ (role), name)).click(),
  fill: (label, text) => page.getByLabel(label).fill(text),
  choose: (label, option) => page.getByLabel(label).selectOption({ label: option }),
  press: (label, key) => page.getByLabel(label).first().press(key),
  offers: (verbs) =>
    page.waitForFunction(
      (verbs) => [...document.querySelectorAll(".heading button")].map((it) => it.textContent).join(", ") === verbs,
      verbs,
    ),
  audit: async () => {
    await audit("dark", PHONE);
    await audit("light", DESKTOP);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [step, first, second] = JSON.parse(line);
  await steps[step](first, second).catch((error) => errors.push(String(error)));
  const failure = errors.length > 0 && [...errors, page.url(), await page.locator("body").innerText()].join("\n");
  console.log(JSON.stringify(failure || null));
}
await browser.close();
