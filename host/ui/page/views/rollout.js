// One rollout.

import { h } from "../dom.js";
import { number } from "../format.js";
import { badge, bar, figure, figures, heading, notice, panel, timeFigure } from "../parts/basics.js";
import { cause, causes, requests } from "../parts/causes.js";
import { progressChart } from "../parts/chart.js";
import { failures } from "../parts/failures.js";
import { siteCells, siteList } from "../parts/sites.js";
import { actions } from "../parts/steering.js";
import { hrefOf } from "../route.js";
import { toneOf, total } from "../states.js";

/** So many are told above the sites. The explanation has them all. */
const MOST_NOTICES = 3;

/** @param {RolloutView} view @param {Time} now */
export function rollout(view, now) {
  const { card, obstacles, warnings, explanation } = view;
  const { namespace, name, campaign } = card;
  const owner = campaign && [
    ", of campaign ",
    h("a", { href: hrefOf("campaign", { namespace, name: campaign }) }, campaign),
  ];
  const tone = card.phase === "running" ? "warn" : toneOf(card.phase);
  const subject = /** @type {const} */ ({ kind: "rollout", namespace, name });
  return [
    heading([`Rollout in ${namespace}`, owner], name, badge(card.phase), actions(view.offers, { subject })),
    h(
      "div.notices",
      null,
      obstacles.slice(0, MOST_NOTICES).map((obstacle) => notice(tone, cause(obstacle))),
      warnings.slice(0, MOST_NOTICES).map((warning) => notice("warn", warning)),
    ),
    summary(view, now),
    h(
      "div.columns",
      null,
      h("div", null, siteCells(view), siteList(view, now)),
      h(
        "div",
        null,
        panel("Progress", progressChart(view)),
        failures(view),
        requests(view.steering),
        explanation.length > 0 &&
          h("details.panel", null, h("summary", null, "The full explanation"), causes(explanation)),
      ),
    ),
  ];
}

/** @param {RolloutView} view @param {Time} now */
function summary({ card, batch, batches }, now) {
  const { counts } = card;
  const failed = total(counts, "bad");
  return h(
    "div.panel",
    null,
    figures(
      figure("Complete", number(total(counts, "good")), `of ${number(total(counts))}`),
      figure(
        "In flight",
        number(total(counts, "busy")),
        batch ? `batch ${batch} of ${batches}` : `${number(total(counts, "idle"))} waiting`,
      ),
      figure("Failed", number(failed), null, failed ? "bad" : undefined),
      timeFigure("Started", card.startedAt, now),
      timeFigure("Ended", card.endedAt, now),
      timeFigure("Estimated end", card.estimatedEnd, now),
      timeFigure("Deadline", card.deadline, now),
    ),
    bar(counts),
  );
}
