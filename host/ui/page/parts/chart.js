// A rollout's progress over time, with its estimate and its deadline.

import { h } from "../dom.js";
import { moment, number, percent } from "../format.js";
import { timeAxis } from "./axis.js";
import { empty } from "./basics.js";

/** A deadline that is further off than so many times the rest would leave nothing else to see. */
const FURTHEST_DEADLINE = 4;

/** @param {RolloutView} view */
export function progressChart({ progress, card }) {
  const [first, last] = [progress[0], progress.at(-1)];
  if (!first || !last) return empty("It has not started.");
  const sites = last.complete + last.failed + last.inFlight + (card.counts.waiting ?? 0) || 1;
  const { estimatedEnd } = card;
  const reach = timeAxis([first.at, last.at, estimatedEnd]);
  const deadline = card.deadline && reach.share(card.deadline) <= FURTHEST_DEADLINE ? card.deadline : null;
  const { share, labels } = timeAxis([first.at, last.at, estimatedEnd, deadline]);
  /** @param {number} count */
  const y = (count) => 100 - (100 * count) / sites;
  /** @param {Tone} tone @param {(point: ProgressPoint) => number} height */
  const area = (tone, height) => {
    const points = progress.map((point) => `L${100 * share(point.at)} ${y(height(point))}`);
    return h(`path.${tone}`, { d: `M0 100${points.join("")}V100z` });
  };
  /** @param {string} name @param {Time | null} time */
  const marker = (name, time) =>
    time &&
    h(`div.marker.${name.toLowerCase()}`, { style: `right: ${percent(1 - share(time))}` }, h("span", null, name));
  const ended = last.complete + last.failed;
  const summary = `By ${moment(last.at)}, ${last.complete} sites had completed, ${last.failed} had failed and ${last.inFlight} were in flight.`;
  const plot = h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": summary },
    area("busy", (point) => point.complete + point.failed + point.inFlight),
    area("bad", (point) => point.complete + point.failed),
    area("good", (point) => point.complete),
    estimatedEnd && h("line", { x1: 100 * share(last.at), y1: y(ended), x2: 100 * share(estimatedEnd), y2: 0 }),
  );
  return [
    h(
      "div.chart",
      null,
      h("span.scale", null, `${number(sites)} sites`),
      plot,
      marker("Estimate", estimatedEnd),
      marker("Deadline", deadline),
    ),
    labels,
    h("p.muted.caption", null, "From the bottom: complete, failed, in flight."),
  ];
}
