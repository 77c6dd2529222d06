// One campaign.

import { h } from "../dom.js";
import { moment, number, words } from "../format.js";
import { badge, bar, empty, figure, figures, heading, legend, panel, table, timeFigure } from "../parts/basics.js";
import { calendar } from "../parts/calendar.js";
import { causes, requests } from "../parts/causes.js";
import { actions } from "../parts/steering.js";
import { hrefOf } from "../route.js";
import { total } from "../states.js";

const MOST_ROLLOUTS = 20;

/** @param {CampaignView} view @param {Time} now */
export function campaign(view, now) {
  const { card, plan, hubs } = view;
  const { namespace, name, counts } = card;
  const subject = /** @type {const} */ ({ kind: "campaign", namespace, name });
  return [
    heading(`Campaign in ${namespace}`, name, badge(card.phase), actions(view.offers, { subject })),
    h(
      "div.panel",
      null,
      figures(
        figure("Succeeded", number(total(counts, "good")), `of ${number(total(counts))}`),
        figure("In flight", number(total(counts, "busy")), `${number(total(counts, "idle"))} waiting`),
        timeFigure("Started", card.startedAt, now),
        timeFigure("Ended", card.endedAt, now),
        plan && [timeFigure("Planned end", plan.likelyEnd, now), timeFigure("Planned end, if late", plan.lateEnd, now)],
      ),
      bar(counts),
      legend(counts),
    ),
    h(
      "div.columns",
      null,
      h(
        "div",
        null,
        panel("Calendar", calendar(view, now)),
        panel("Rings", h("ol.rows", null, card.rings.map(ring))),
        hubs.length > 0 && panel("Hubs", h("ul.rows", null, hubs.map(hub))),
        rollouts(view),
      ),
      h(
        "div",
        null,
        panel("Where it stands", causes(view.causes)),
        panel("Hops", h("ol.rows", null, view.hops.map(hop))),
        requests(view.steering),
      ),
    ),
  ];
}

/** @param {string} name @param {string} state @param {string} note @param {Counts} counts */
const part = (name, state, note, counts) =>
  h(
    "li",
    null,
    h("div.title", null, h("h3", null, name), badge(state), h("span.muted", null, note)),
    bar(counts),
    legend(counts),
  );

/** @param {Ring} ring */
function ring({ name, phase, counts, passedAt, soakEnd, approvedBy }) {
  const soak = phase === "Soaking" && soakEnd && `until ${moment(soakEnd)}`;
  const notes = [soak, passedAt && moment(passedAt), approvedBy && `approved by ${approvedBy}`];
  return part(name, words(phase), notes.filter(Boolean).join(", "), counts);
}

/** @param {CampaignView["hubs"][0]} hub */
const hub = ({ name, state, isHeld, message, counts }) =>
  part(name, isHeld && state === "Reporting" ? "held" : words(state), message, counts);

/** @param {CampaignView["hops"][0]} hop */
const hop = ({ version, steps, counts }) =>
  h("li", null, h("h3", null, `To ${version}`), h("p.muted", null, steps.join(", ")), counts && legend(counts));

/** @param {CampaignView} view */
function rollouts({ rollouts, card: { namespace } }) {
  const latest = rollouts.slice(-MOST_ROLLOUTS).toReversed();
  const rows = latest.map(({ name, ring, version, createdAt, endedAt, completed, failed, isKept }) => [
    isKept ? h("a", { href: hrefOf("rollout", { namespace, name }) }, name) : name,
    ring,
    version,
    moment(createdAt),
    endedAt ? `${number(completed)} complete, ${number(failed)} failed` : "Not ended",
  ]);
  return panel(
    rollouts.length > MOST_ROLLOUTS ? `The latest ${MOST_ROLLOUTS} of ${number(rollouts.length)} rollouts` : "Rollouts",
    rows.length ? table(["Rollout", "Ring", "Hop", "Made", "Result"], rows) : empty("It has made none."),
  );
}
