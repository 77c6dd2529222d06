// An axis of time, with ticks at round times in the reader's zone.

import { h } from "../dom.js";
import { clock, day, percent } from "../format.js";

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 10_080].map((minutes) => minutes * MINUTE);
const MOST_TICKS = 6;

/** @param {(Time | null | undefined)[]} times It spans all of these. */
export function timeAxis(times) {
  const known = times.flatMap((time) => (time ? [Date.parse(time)] : []));
  const start = Math.min(...known);
  const span = Math.max(Math.max(...known) - start, MINUTE);
  const step = STEPS.find((step) => span / step <= MOST_TICKS) ?? Math.ceil(span / MOST_TICKS / DAY) * DAY;
  const offset = new Date(start).getTimezoneOffset() * MINUTE;
  const first = Math.ceil((start - offset) / step) * step + offset;
  const ticks = Array.from({ length: MOST_TICKS + 1 }, (_, at) => first + at * step);
  // Half a day in, a change of daylight saving time does not change the date.
  const labels = ticks
    .filter((tick) => tick <= start + span)
    .map((tick) =>
      h("span", { style: `left: ${percent((tick - start) / span)}` }, step < DAY ? clock(tick) : day(tick + DAY / 2)),
    );
  return {
    /** @param {Time} time */
    share: (time) => (Date.parse(time) - start) / span,
    labels: h("div.axis", { "aria-hidden": "true" }, labels),
  };
}
