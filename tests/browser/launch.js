// Starts the Chromium that $CHROMIUM names. scripts/lib/browser.sh finds one.

import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM;
  if (!executablePath) throw new Error("CHROMIUM is not set. scripts/test finds or installs it");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"], timeout: 120_000 });
}
