// A rollout's sites: the filters, the cells and the list.

import "./site-grid.js";
import { h, withValue } from "../dom.js";
import { between, count, moment, number } from "../format.js";
import { currentRoute, hrefWith, siteHref } from "../route.js";
import { present, toneOf, total } from "../states.js";
import { badge, empty, icon, pager, panel, searchField, table, tally } from "./basics.js";

/** Up to so many sites, each cell has room for its name. */
const MOST_NAMED = 48;

/** @param {RolloutView} view */
export function siteCells({ card, sites }) {
  const all = total(card.counts);
  const groups = sites.groups.map(({ title, cells }) =>
    h(
      "div",
      null,
      title && groupTitle(title, cells),
      all <= MOST_NAMED ? tiles(cells, card) : grid(title, cells, all, card),
    ),
  );
  return h(
    "section.panel",
    null,
    h(
      "div.toolbar",
      null,
      h("h2", null, "Sites"),
      searchField("Search sites", "A name, or region=east"),
      grouping(sites.labels),
    ),
    filters(card.counts),
    sites.searchError && h("p.error", { role: "status" }, `The selector cannot be read: ${sites.searchError}`),
    all ? h(groups.length > 1 ? "div.groups.several" : "div.groups", null, groups) : empty("It has no sites yet."),
  );
}

/** @param {string[]} labels */
function grouping(labels) {
  const { by = "" } = currentRoute();
  const own = { "": "Nothing", ":batch": "Batch", ":step": "Step" };
  const keys = new Set([...Object.keys(own), ...labels, by]);
  const names = new Map(Object.entries(own));
  const options = [...keys].map((value) =>
    h("option", { value, ".selected": value === by }, names.get(value) ?? value),
  );
  const onchange = withValue((by) => location.assign(hrefWith({ by })));
  return h("label", null, "Group by", h("select", { key: labels.join(), onchange }, options));
}

/** @param {Counts} counts */
function filters(counts) {
  const { state: chosen, like, search } = currentRoute();
  const chips = present(counts).map(([state, count]) => {
    const isChosen = state === chosen;
    const href = hrefWith({ state: isChosen ? "" : state, like: "" });
    return h("a.chip", { key: state, href, "aria-current": isChosen && "true" }, tally(state, count));
  });
  const clear = h("a", { href: hrefWith({ state: "", like: "", search: "" }) }, "Clear the filters");
  return h(
    "div.filters",
    null,
    chips,
    like && h("span.muted", null, `With the same cause as ${like}`),
    (chosen || like || search) && clear,
  );
}

/** @param {string} title @param {Cell[]} cells */
function groupTitle(title, cells) {
  /** @param {Tone} tone */
  const having = (tone) => cells.filter(([, state]) => toneOf(state) === tone).length;
  const failed = having("bad") > 0 && h("span.bad", null, icon("bad"), `${number(having("bad"))} failed`);
  return h(
    "div.group-title",
    null,
    h("h3", null, title),
    failed,
    h("span.muted", null, `${number(having("good"))} of ${number(cells.length)}`),
  );
}

/** @param {Cell[]} cells @param {Named} rollout */
function tiles(cells, rollout) {
  const shown = cells.filter(([, , isFound]) => isFound);
  const links = shown.map(([name, state]) =>
    h(
      `a.tile.${toneOf(state)}`,
      { href: siteHref(name, rollout) },
      h("b", null, name),
      h("span", null, icon(toneOf(state)), state),
    ),
  );
  return h("div.tiles", null, links);
}

/** @param {string} title @param {Cell[]} cells @param {number} all @param {Named} rollout */
function grid(title, cells, all, rollout) {
  const area = Math.min(innerWidth, 1000) * 440;
  const pitch = Math.max(7, Math.min(26, Math.floor(Math.sqrt(area / all))));
  return h("site-grid", {
    tabindex: 0,
    role: "application",
    "aria-label": `${title || "All"}: ${count(cells.length, "site")}. The arrow keys pick one, and Enter opens it.`,
    ".model": { cells, pitch, link: (/** @type {string} */ name) => siteHref(name, rollout) },
  });
}

/** @param {RolloutView} view @param {Time} now */
export function siteList({ card, sites }, now) {
  const rows = sites.rows.map(({ name, state, step, startedAt, endedAt, reason }) => {
    const end = state === "in flight" ? now : endedAt;
    const link = h("a", { href: siteHref(name, card) }, name);
    return [
      link,
      badge(state),
      step,
      startedAt && moment(startedAt),
      startedAt && end && between(startedAt, end),
      reason,
    ];
  });
  return panel(
    sites.total === total(card.counts) ? "All sites, the most pressing first" : `${count(sites.total, "site")} found`,
    rows.length ? table(["Site", "State", "Step", "Started", "Duration", "Reason"], rows) : empty("No site matches."),
    pager(sites),
  );
}
