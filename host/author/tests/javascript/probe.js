// Takes the place of a new plugin's plugin.js in scripts/test-scaffolds. Its setting `label` says what its gate does.

import { hook, settings } from "./sdk.js";

console.info("at the top level");

/** @type {Record<string, () => unknown>} */
const verdicts = {
  log() {
    const cycle = { self: {} };
    cycle.self = cycle;
    console.warn("seen", 1, { at: 2n, labels: new Map([["a", "b"]]) }, cycle, undefined, "\ud800");
    return { tag: "allow", val: [] };
  },
  text() {
    const bytes = new TextEncoder().encode("é€😀");
    const [whole, cut] = [bytes, bytes.subarray(0, 4)].map((part) => new TextDecoder().decode(part));
    return { tag: "refuse", val: `${bytes.length} bytes: ${whole}, cut: ${cut}` };
  },
  mistyped: () => ({ tag: "wait", val: { reason: "soon", until: 5 } }),
};

export const metadata = {
  describe: hook("metadata.describe", () => ({
    name: "in-javascript",
    version: "0.1.0",
    grants: "{}",
    points: ["cluster-gate"],
    batchSize: 100,
  })),
};

export const gate = {
  check: hook("gate.check", (/** @type {string} */ _point, /** @type {unknown[]} */ subjects) => {
    const { label } = /** @type {{label: string}} */ (settings());
    return subjects.map(() => ({ verdict: verdicts[label]() }));
  }),
};
