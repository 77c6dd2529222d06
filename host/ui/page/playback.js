// Plays, pauses and scrubs a simulation. The moment is the page's own, so two readers can be at different ones.

import { h, withValue } from "./dom.js";
import { between, moment } from "./format.js";
import { currentRoute, href } from "./route.js";

const TICK_MS = 250;
/** How long the whole simulation plays at normal speed. */
const WHOLE_MS = 60_000;
const SPEEDS = [0.25, 1, 4];
const STEPS = 500;

export class Playback {
  /** @type {{ start: number, end: number } | undefined} */
  #range;
  #time = 0;
  #speed = 1;
  #timer = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** The moment to show, if there is one. */
  get at() {
    const time = this.#range ? this.#time : Date.parse(currentRoute().at ?? "");
    return Number.isNaN(time) ? undefined : new Date(time).toISOString();
  }

  /**
   * Takes in what the server says it shows. A simulation whose address names no moment plays at once.
   * @param {Answer} answer
   */
  follow({ source, now }) {
    const isFirst = !this.#range;
    const isSimulation = source.kind === "simulation";
    this.#range = isSimulation ? { start: Date.parse(source.start), end: Date.parse(source.end) } : undefined;
    if (!isSimulation || !isFirst) return;
    this.#time = Date.parse(now);
    if (!currentRoute().at && !matchMedia("(prefers-reduced-motion)").matches) this.#play();
  }

  /** Goes to the moment that a new address names, or else has the address name the present one. */
  navigated() {
    if (!this.#range) return;
    const named = Date.parse(currentRoute().at ?? "");
    if (!Number.isNaN(named)) this.#pauseAt(named);
    else this.#record();
  }

  #record() {
    history.replaceState(null, "", href({ ...currentRoute(), at: this.#timer ? undefined : this.at }));
  }

  /** @param {number} time */
  #pauseAt(time) {
    this.#scrubTo(time);
    this.#record();
  }

  /**
   * This leaves the address alone, since browsers limit how often a page may change it.
   * @param {number} time
   */
  #scrubTo(time) {
    const { start = 0, end = 0 } = this.#range ?? {};
    clearInterval(this.#timer);
    [this.#timer, this.#time] = [0, Math.min(end, Math.max(start, time))];
    this.onChange();
  }

  #play() {
    const { start = 0, end = 0 } = this.#range ?? {};
    if (this.#time >= end) this.#time = start;
    this.#timer = setInterval(() => {
      this.#time += ((end - start) * this.#speed * TICK_MS) / WHOLE_MS;
      if (this.#time >= end) this.#pauseAt(end);
      else this.onChange();
    }, TICK_MS);
    this.#record();
  }

  controls() {
    if (!this.#range || !this.at) return null;
    const { start, end } = this.#range;
    const toggle = () => (this.#timer ? this.#pauseAt(this.#time) : this.#play());
    const slider = h("input", {
      type: "range",
      max: STEPS,
      "aria-label": "Simulated time",
      "aria-valuetext": moment(this.#time),
      ".value": Math.round((STEPS * (this.#time - start)) / (end - start || 1)),
      oninput: withValue((step) => this.#scrubTo(start + ((end - start) * Number(step)) / STEPS)),
      onchange: () => this.#record(),
    });
    const choose = withValue((speed) => {
      this.#speed = Number(speed);
    });
    const speeds = SPEEDS.map((speed) => h("option", { value: speed }, `${speed}×`));
    return h(
      "section.playback",
      { "aria-label": "Simulation" },
      h("button.primary", { type: "button", onclick: toggle }, this.#timer ? "Pause" : "Play"),
      slider,
      h(
        "p",
        null,
        h("b", null, moment(this.#time)),
        h("small", null, `${between(new Date(start).toISOString(), this.at)} in`),
      ),
      h("select", { "aria-label": "Speed", ".value": this.#speed, onchange: choose }, speeds),
    );
  }
}
