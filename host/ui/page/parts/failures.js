// A rollout's failures by cause, and the labels that set the failed sites apart.

import { h } from "../dom.js";
import { count, number, percent } from "../format.js";
import { hrefWith, siteHref } from "../route.js";
import { toneOf } from "../states.js";
import { empty, icon, panel } from "./basics.js";
import { details } from "./causes.js";

/** @param {RolloutView} view */
export function failures({ failures, otherFailures, shared, card }) {
  const rows = failures.map((failure) => h("li", null, group(failure, card)));
  // What one cause's sites share is told there.
  const isTold = failures.some((failure) => failure.shared.length > 0);
  return panel(
    "Failures by cause",
    rows.length ? h("ul.rows", null, rows) : empty("No site has failed."),
    otherFailures > 0 && empty(`And ${count(otherFailures, "site")} with other causes.`),
    !isTold && shared.map(slice),
  );
}

/** @param {Failure} failure @param {Named} rollout */
function group({ state, step, reason, details: lines, count: sites, examples, shared }, rollout) {
  const names = examples.map((name, at) => [at > 0 && ", ", h("a", { href: siteHref(name, rollout) }, name)]);
  const all = h("a", { href: hrefWith({ like: examples[0], state: "", search: "" }) }, `show all ${number(sites)}`);
  return [
    h("h3", null, icon(toneOf(state)), `${count(sites, "site")} ${state}${step ? ` at ${step}` : ""}`),
    reason && h("p.muted", null, reason),
    details(lines),
    shared.map(slice),
    h("p", null, names, sites > examples.length && [" · ", all]),
  ];
}

/** @param {Slice} slice */
function slice({ selector, aliases, failed, sites, othersFailed, others }) {
  /** @param {Child} name @param {number} part @param {number} whole */
  const row = (name, part, whole) => [
    h("span", null, name),
    h("span.meter.bad", null, h("span", { style: `width: ${percent(part / (whole || 1))}` })),
    h("span", null, `${number(part)} of ${number(whole)} failed`),
  ];
  const link = h("a", { href: hrefWith({ search: selector, like: "", state: "" }) }, h("code", null, selector));
  return [
    h("div.meters.slice", null, row(link, failed, sites), row("Others", othersFailed, others)),
    aliases.length > 0 && empty(`The same sites have ${aliases.join(" and ")}.`),
  ];
}
