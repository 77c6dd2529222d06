// What needs a person, and then the campaigns, the rollouts and the fleet.

import { h } from "../dom.js";
import { count, moment, number, percent, relative, words } from "../format.js";
import {
  badge,
  bar,
  empty,
  figure,
  figures,
  heading,
  icon,
  legend,
  notice,
  pager,
  panel,
  searchField,
} from "../parts/basics.js";
import { request } from "../parts/causes.js";
import { actions } from "../parts/steering.js";
import { currentRoute, hrefOf } from "../route.js";
import { toneOf, total } from "../states.js";

const MOST_VERSIONS = 10;

/** @param {OverviewView} view @param {Time} now */
export function overview(view, now) {
  const { campaigns, freezes, offers } = view;
  return [
    heading(moment(now), "Overview", null, actions(offers, {})),
    h(
      "div.notices",
      null,
      freezes.map((freeze) => notice("warn", request(freeze))),
    ),
    needs(view),
    h(
      "div.columns",
      null,
      h(
        "div",
        null,
        campaigns.length > 0 && panel("Campaigns", h("ul.rows", null, campaigns.map(campaignRow))),
        rollouts(view, now),
      ),
      h("div", null, fleet(view)),
    ),
  ];
}

/** @param {OverviewView} view */
function needs({ needs, needCount, isPartial }) {
  if (isPartial && !needCount) {
    return h("section.panel.needs", null, h("h2", null, icon("aside"), "Nothing that could be read needs a person"));
  }
  const rows = needs.map(({ need, subject, text }) => {
    const tone = need === "approval" || need === "hold" ? "warn" : "bad";
    const link = h("a", { href: hrefOf(subject.kind, subject) }, `${subject.namespace}/${subject.name}`);
    return h("li.need", null, badge(need, tone), link, h("p", null, text));
  });
  return h(
    needCount ? "section.panel.needs.any" : "section.panel.needs",
    null,
    h("h2", null, icon(needCount ? "warn" : "good"), needCount ? "Needs a person" : "Nothing needs a person"),
    needCount ? h("ul.rows", null, rows) : empty("No approval is waiting, nothing is held, and no failure is open."),
    needCount > needs.length && empty(`And ${number(needCount - needs.length)} more.`),
  );
}

/** @param {Subject["kind"]} kind @param {Card} card @param {Child} note @param {Child} [more] */
function row(kind, card, note, more) {
  const link = h("a", { href: hrefOf(kind, card) }, card.name);
  const all = total(card.counts);
  const share = all > 0 && h("span.share", null, `${Math.floor((100 * total(card.counts, "good")) / all)}%`);
  return h(
    "li.card",
    null,
    h("div.title", null, h("h3", null, link), badge(card.phase), share),
    h("p.muted", null, card.namespace, " · ", note),
    bar(card.counts),
    legend(card.counts),
    more,
  );
}

/** @param {CampaignCard} card */
function campaignRow(card) {
  const rings = card.rings.map(({ name, phase }) =>
    h("li.chip", null, icon(toneOf(words(phase))), h("b", null, name), words(phase)),
  );
  return row("campaign", card, `to ${card.hops.join(", then ")}`, h("ol.filters", { "aria-label": "Rings" }, rings));
}

/** @param {OverviewView} view @param {Time} now */
function rollouts({ rollouts }, now) {
  const { search } = currentRoute();
  const rows = rollouts.rows.map((card) => {
    const estimate = card.estimatedEnd && `likely to end ${relative(card.estimatedEnd, now)}`;
    return row("rollout", card, estimate || (card.endedAt && `ended ${relative(card.endedAt, now)}`) || card.message);
  });
  return h(
    "section.panel",
    null,
    h("div.toolbar", null, h("h2", null, "Rollouts"), searchField("Search rollouts", "Search")),
    rows.length ? h("ul.rows", null, rows) : empty(search ? "No rollout matches." : "There are no rollouts."),
    pager(rollouts),
  );
}

/** @param {OverviewView} view */
function fleet({ fleet: { sites, inFlight, unavailable, stragglers, versions } }) {
  if (!sites) return panel("Fleet", empty("No ManagedCluster is known."));
  const rows = versions
    .slice(0, MOST_VERSIONS)
    .map(({ version, sites: own }) => [
      h("span", null, version ?? "Unknown"),
      h("span.meter.busy", null, h("span", { style: `width: ${percent(own / sites)}` })),
      h("span", null, number(own)),
    ]);
  return panel(
    "Fleet",
    figures(
      figure("Sites", number(sites)),
      figure("In flight", number(inFlight)),
      figure("Unavailable", number(unavailable), null, unavailable ? "bad" : undefined),
      figure("Stragglers", number(stragglers), null, stragglers ? "warn" : undefined),
    ),
    h("h3", null, "Versions"),
    h("div.meters", null, rows),
    versions.length > MOST_VERSIONS && empty(`And ${count(versions.length - MOST_VERSIONS, "older version")}.`),
  );
}
