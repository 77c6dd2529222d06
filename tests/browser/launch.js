// Starts the Chromium that $CHROMIUM names. scripts/lib/browser.sh finds one.

import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM;
  if (!executablePath) throw new Error("CHROMIUM is not set. scripts/test finds or installs it");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"], timeout: 120_000 });
}

/**
 * Opens the page, and gives it its key.
 * @param {import("playwright-core").Page} page @param {string} address @param {string} key
 */
export async function open(page, address, key) {
  await page.goto(address);
  await page.getByLabel("Key", { exact: true }).fill(key);
  await page.getByRole("button", { name: "Open" }).click();
}
