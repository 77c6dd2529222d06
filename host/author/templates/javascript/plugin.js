// Keeps a cluster from starting while it has a label.
//
// The engine gives `null` for an absent option, where the generated types say `undefined`: test for both with `??`.

import * as clusters from "tranche:plugin/clusters@0.1.1";
import { hook, settings } from "./sdk.js";

/** @typedef {{label: string}} Settings */
const settingsSchema = {
  type: "object",
  required: ["label"],
  properties: { label: { type: "string", description: "The key of the label that holds a cluster" } },
  additionalProperties: false,
};

/** @type {typeof import("tranche:plugin/metadata@0.1.1")} */
export const metadata = {
  describe: hook("metadata.describe", () => ({
    name: "plugin-name",
    version: "0.1.0",
    settingsSchema: JSON.stringify(settingsSchema),
    grants: JSON.stringify({}),
    points: ["cluster-gate"],
    batchSize: 100,
  })),
};

/** @type {typeof import("tranche:plugin/gate@0.1.1")} */
export const gate = {
  check: hook("gate.check", (_point, subjects) => {
    const { label } = /** @type {Settings} */ (settings());
    return subjects.map((subject) => ({ verdict: decide(subject.cluster ?? "", label) }));
  }),
};

/**
 * @param {string} name
 * @param {string} label
 * @returns {import("tranche:plugin/gate@0.1.1").Verdict}
 */
function decide(name, label) {
  // The host notes this lookup, and asks again when the cluster changes.
  const [cluster] = clusters.get([name]);
  const why = new Map(cluster?.labels).get(label);
  return why === undefined ? { tag: "allow", val: [] } : { tag: "wait", val: { reason: `held for ${why}` } };
}
