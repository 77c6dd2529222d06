// How each state looks. A tone has a shape as well as a colour, so that nothing is told by colour alone.

/** @type {Record<Tone, string[]>} In the order in which they are shown. */
const STATES = {
  good: ["complete", "already compliant", "succeeded", "passed", "available", "reporting"],
  bad: ["failed", "timed out", "broken", "straggler", "invalid", "failing", "unavailable", "silent", "not ready"],
  warn: ["refused", "removed", "retrying", "unfit", "held", "paused", "waiting for approval", "degraded"],
  aside: ["skipped", "never started", "not bound", "deselected"],
  busy: ["in flight", "running", "progressing", "soaking"],
  idle: ["waiting", "not started", "pending", "not loaded"],
};

const ORDER = Object.values(STATES).flat();
const TONES = new Map(Object.entries(STATES).flatMap(([tone, states]) => states.map((state) => [state, tone])));

/** @type {Record<Tone, string>} Paths in a box of 12 by 12. */
export const SHAPES = {
  good: "M2.5 .5h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2z",
  busy: "M6 .8a5.2 5.2 0 1 0 0 10.4A5.2 5.2 0 0 0 6 .8zm0 2.9a2.3 2.3 0 1 1 0 4.6 2.3 2.3 0 0 1 0-4.6z",
  idle: "M6 3.6a2.4 2.4 0 1 0 0 4.8 2.4 2.4 0 0 0 0-4.8z",
  warn: "M6 .5 12 11.5H0z",
  bad: "M2.4 0 6 3.6 9.6 0 12 2.4 8.4 6 12 9.6 9.6 12 6 8.4 2.4 12 0 9.6 3.6 6 0 2.4z",
  aside: "M1 4.5h10v3H1z",
};

/** @param {string} state */
export const toneOf = (state) => /** @type {Tone} */ (TONES.get(state) ?? "idle");

/** @param {Counts} counts The states that have any site, in order. */
export const present = (counts) =>
  Object.entries(counts)
    .filter(([, count]) => count > 0)
    .sort(([a], [b]) => ORDER.indexOf(a) - ORDER.indexOf(b));

/** @param {Counts} counts @param {Tone} [tone] */
export const total = (counts, tone) =>
  Object.entries(counts).reduce((sum, [state, count]) => sum + (!tone || toneOf(state) === tone ? count : 0), 0);
