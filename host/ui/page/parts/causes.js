// What `tranche explain` says, and what operators have asked for.

import { h } from "../dom.js";
import { capital, moment } from "../format.js";
import { panel } from "./basics.js";

/** @param {string} text With commands in backticks. */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", null, part) : part));

/** @param {string[]} lines */
export const details = (lines) => lines.map((line) => h("p.detail", null, line));

/** @param {Cause} cause */
export const cause = ({ why, details: lines, remedy }) => [
  h("p", null, why),
  details(lines),
  remedy && h("p.muted", null, withCode(remedy)),
];

/** @param {Cause[]} all */
export const causes = (all) =>
  h(
    "ul.rows",
    null,
    all.map((one) => h("li", null, cause(one))),
  );

/** @param {RequestRecord} request */
export const request = ({ verb, subject, until, by, at, reason }) => [
  h(
    "p",
    null,
    h("b", null, capital(verb)),
    subject && ` ${subject}`,
    until && ` until ${moment(until)}`,
    reason && `: ${reason}`,
  ),
  h("p.muted", null, `${by}, ${moment(at)}`),
];

/** @param {RequestRecord[]} all */
export function requests(all) {
  const rows = all.toReversed().map((one) => h("li", null, request(one)));
  return all.length > 0 && panel("What operators asked for", h("ul.rows", null, rows));
}
