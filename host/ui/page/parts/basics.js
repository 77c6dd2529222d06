// The small parts that several views share.

import { h, withValue } from "../dom.js";
import { capital, moment, number, relative } from "../format.js";
import { currentRoute, hrefWith, refine } from "../route.js";
import { present, SHAPES, toneOf } from "../states.js";

/** @param {Tone} tone */
export const icon = (tone) =>
  h(`svg.icon.${tone}`, { viewBox: "0 0 12 12", "aria-hidden": "true" }, h("path", { d: SHAPES[tone] }));

/** @param {string} state @param {Tone} [tone] */
export const badge = (state, tone = toneOf(state)) => h(`span.badge.${tone}`, null, icon(tone), capital(state));

/** @param {Tone} tone @param {Child[]} content */
export const notice = (tone, ...content) => h(`div.notice.${tone}`, null, icon(tone), h("div", null, content));

/** @param {string} title @param {Child[]} content */
export const panel = (title, ...content) => h("section.panel", null, h("h2", null, title), content);

/** @param {string} text */
export const empty = (text) => h("p.muted", null, text);

/** @param {Child} context @param {string} title @param {Child} state @param {Child} [actions] */
export const heading = (context, title, state, actions) =>
  h(
    "div.heading",
    null,
    h("div", null, h("p.muted", null, context), h("div.title", null, h("h1", null, title), state)),
    actions,
  );

/** @param {Counts} counts */
export function bar(counts) {
  const parts = present(counts);
  const label = parts.map(([state, count]) => `${number(count)} ${state}`).join(", ") || "No sites";
  const segments = parts.map(([state, count]) => h(`span.${toneOf(state)}`, { style: `flex-grow: ${count}` }));
  return h("div.bar", { role: "img", "aria-label": label }, segments);
}

/** @param {string} state @param {number} count */
export const tally = (state, count) => [icon(toneOf(state)), h("b", null, number(count)), ` ${state}`];

/** @param {Counts} counts */
export const legend = (counts) =>
  h(
    "ul.legend",
    null,
    present(counts).map(([state, count]) => h("li", null, tally(state, count))),
  );

/** @param {string} name @param {Child} value @param {Child} [note] @param {Tone} [tone] */
export const figure = (name, value, note, tone) =>
  h(
    "div",
    null,
    h("dt", null, name),
    h(tone ? `dd.value.${tone}` : "dd.value", null, value),
    h("dd.muted", null, note),
  );

/** @param {string} name @param {Time | null} time @param {Time} now */
export const timeFigure = (name, time, now) =>
  time && figure(name, h("time", { datetime: time }, moment(time)), relative(time, now));

/** @param {Child[]} all */
export const figures = (...all) => h("dl.figures", null, all);

/**
 * At a phone's width each row becomes a block, whose cells name their columns.
 * @param {string[]} headings @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  /** @param {Child[]} row */
  const cells = (row) => row.map((cell, at) => h("td", { "data-column": at > 0 && headings[at] }, cell));
  const body = rows.map((row) => h("tr", null, cells(row)));
  return h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body));
}

/** @param {Paged<unknown>} list */
export function pager({ offset, total, rows }) {
  const end = offset + rows.length;
  /** @param {number} to @param {string} text */
  const link = (to, text) => h("a.button", { href: hrefWith({ offset: String(to) }) }, text);
  return (
    total > rows.length &&
    h(
      "div.pager",
      null,
      h("span.muted", null, `${number(offset + 1)}–${number(end)} of ${number(total)}`),
      offset > 0 && link(offset - 1, "Previous"),
      end < total && link(end, "Next"),
    )
  );
}

/** @param {string} label @param {string} placeholder */
export const searchField = (label, placeholder) =>
  h("input", {
    type: "search",
    "aria-label": label,
    placeholder,
    spellcheck: "false",
    ".value": currentRoute().search ?? "",
    oninput: withValue((search) => refine({ search })),
  });
