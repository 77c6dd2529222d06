// What surrounds every view: the header, and the notices of what is stale or missing.

import { h } from "./dom.js";
import { moment, zone } from "./format.js";
import { icon, notice } from "./parts/basics.js";
import { href } from "./route.js";
import { otherTheme, switchTheme } from "./theme.js";

/** @import { Feed } from "./feed.js" */

/** @param {Feed} feed */
export const isStale = ({ answer, error }) => Boolean(error || answer?.outage);

/** @param {Feed} feed */
export function header(feed) {
  /** @param {Route["view"]} view @param {string} title */
  const link = (view, title) =>
    h("a", { href: href({ view }), "aria-current": feed.route?.view === view && "page" }, title);
  return h(
    "header.top",
    null,
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Tranche"),
    h("nav", { "aria-label": "Views" }, link("overview", "Overview"), link("plugins", "Plugins")),
    h("p.source", null, feed.answer && origin(feed.answer, isStale(feed))),
    h(
      "button.theme",
      { type: "button", onclick: switchTheme, "aria-label": `Use the ${otherTheme()} theme` },
      h("svg.icon", { viewBox: "0 0 12 12", "aria-hidden": "true" }, h("path", { d: THEME_ICON })),
    ),
  );
}

const THEME_ICON = "M6 0a6 6 0 1 0 0 12A6 6 0 0 0 6 0zm0 1.2a4.8 4.8 0 0 1 0 9.6z";

/** @param {Answer} answer @param {boolean} stale */
function origin({ source, now }, stale) {
  if (source.kind === "simulation") return [icon("aside"), h("b", null, "Simulation")];
  if (source.kind === "saved")
    return [icon("aside"), h("b", null, "Saved copy"), `${source.name}, as of ${moment(now)}`];
  const scope = source.namespace && ` in ${source.namespace}`;
  return [icon(stale ? "warn" : "good"), h("b", null, stale ? "Stale" : "Live"), `as ${source.user}${scope}`];
}

/** @param {Feed} feed */
export function notices({ answer, error, heardAt }) {
  const outage = answer?.outage;
  /** @param {Time | number} since @param {string} why */
  const stale = (since, why) =>
    notice("warn", h("b", null, `Not updated since ${moment(since)}. `), why, " The page keeps trying.");
  return h(
    "div.notices",
    { role: "status" },
    error
      ? stale(heardAt, `There is no answer from tranche ui (${error.message}).`)
      : outage && stale(outage.since, `The hub cannot be watched: ${outage.cause}.`),
    answer?.gaps.map((gap) => notice("aside", gap)),
  );
}

export const footer = () => h("footer", null, `Times are in ${zone}.`);
