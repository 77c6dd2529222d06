// The Plugins: their health, versions, grants and recent failures.

import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { badge, empty, heading, notice } from "../parts/basics.js";
import { details } from "../parts/causes.js";
import { toneOf } from "../states.js";

/** @param {PluginEntry[]} all @param {boolean} isSaved */
export function plugins(all, isSaved) {
  const none = isSaved ? "Plugins are not read from a saved copy." : "There is no Plugin. The default ones need none.";
  const troubledFirst = all.toSorted((a, b) => Number(a.health === "available") - Number(b.health === "available"));
  return [
    heading(count(all.length, "plugin"), "Plugins", null),
    all.length ? h("div.cards", null, troubledFirst.map(plugin)) : h("div.panel", null, empty(none)),
  ];
}

/** @param {PluginEntry} plugin */
function plugin({ name, health, message, version, digest, hookPoints, isMonitored, grants, calls }) {
  /** @param {string[]} all */
  const codes = (all) => (all.length ? all.map((text) => [h("code", null, text), " "]) : "None");
  const granted = Object.entries(grants ?? {}).map(([key, value]) =>
    value === true ? key : `${key}: ${JSON.stringify(value)}`,
  );
  /** @type {[string, Child][]} */
  const facts = [
    ["Version", version || "Unknown"],
    ["Digest", digest ? h("code", { title: digest }, digest.slice(0, 19)) : "None"],
    ["Hook points", codes(hookPoints)],
    ["Grants", grants ? codes(granted) : "Unknown"],
  ];
  const failures = calls?.map(({ at, point, rollout, verdict, message }) =>
    h(
      "li",
      null,
      h("p", null, h("b", null, verdict), ` at ${point}`, rollout && ` in ${rollout}`, at && `, ${moment(at)}`),
      details([message]),
    ),
  );
  return h(
    "section.panel",
    null,
    h("div.title", null, h("h2", null, name), badge(health), isMonitored && badge("monitor mode", "aside")),
    message && notice(toneOf(health), message),
    h(
      "dl.facts",
      null,
      facts.map(([term, value]) => [h("dt", null, term), h("dd", null, value)]),
    ),
    failures && [
      h("h3", null, "Recent failures"),
      failures.length ? h("ul.rows", null, failures) : empty("None is recorded."),
    ],
  );
}
