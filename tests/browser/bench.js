// Measures the page on a simulated night. scripts/bench-ui runs it.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { launch, open } from "./launch.js";

const [binary, sites = "10000"] = process.argv.slice(2);
const TRIES = 9;
const ROUNDS = 5;
const UPDATES = 200;

const server = spawn(binary, ["ui", "--demo", `--clusters=${sites}`], { stdio: ["ignore", "pipe", "inherit"] });
process.on("exit", () => server.kill());
const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
const printed = async () => (await lines.next()).value.split(/\s+/)[1];
const [link, key] = [await printed(), await printed()];
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1920, height: 1080 }, reducedMotion: "reduce" });
const devtools = await page.context().newCDPSession(page);

const [first] = await Promise.all([page.waitForResponse("**/api/view"), open(page, link, key)]);
const { source } = await first.json();
const [start, end] = [source.start, source.end].map(Date.parse);

/** @param {number} step Of the 400 that the night is cut into. */
const timeAt = (step) => new Date(start + ((end - start) * step) / 400).toISOString();
/** @param {number} step */
const address = (step) => new URL(`#/rollout/fleet/platform-upgrade?by=region&at=${timeAt(step)}`, link).href;
const painted = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));

/** @param {() => Promise<unknown>} work */
async function timed(work) {
  const began = performance.now();
  await work();
  await painted();
  return performance.now() - began;
}

/** @param {number} step */
const moveTo = (step) =>
  Promise.all([
    page.waitForResponse((reply) => reply.request().postDataJSON()?.at === timeAt(step)).then((it) => it.finished()),
    page.goto(address(step)),
  ]);

/** @param {string} what @param {number[]} times */
function print(what, times) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  console.log(`${what}: median ${sorted[sorted.length >> 1]} ms, slowest ${sorted.at(-1)} ms`);
}

const [loads, changes] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
for (let turn = 0; turn < TRIES; turn++) {
  await page.goto("about:blank");
  loads.push(await timed(() => page.goto(address(240)).then(() => page.waitForSelector("site-grid canvas"))));
  changes.push(await timed(() => moveTo(250 + turn)));
}
print(`${sites} sites, from the address to the drawn cells`, loads);
print("From asking for a change to drawing it", changes);

for (let round = 1; round <= ROUNDS; round++) {
  for (let update = 0; update < UPDATES; update++) await moveTo(2 * update + 1).then(painted);
  await devtools.send("HeapProfiler.collectGarbage");
  const { usedSize } = await devtools.send("Runtime.getHeapUsage");
  const { nodes, jsEventListeners } = await devtools.send("Memory.getDOMCounters");
  const resident = Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))?.[1]);
  const memory = `page heap ${(usedSize / 2 ** 20).toFixed(1)} MiB, ${nodes} nodes, ${jsEventListeners} listeners`;
  console.log(`After ${round * UPDATES} updates: ${memory}; server ${Math.round(resident / 1024)} MiB`);
}
await browser.close();
server.kill();
