// Keeps the present view up to date. It asks again and again, so it recovers from any failure by asking once more.

import { fetchView } from "./api.js";

const POLL_MS = 600;
/** Estimates and what is read on demand move with no change on the hub. */
const REFRESH_MS = 5000;
/** A request that takes this long makes the page stale, though it has not failed yet. */
const SLOW_MS = 10_000;

export class Feed {
  /** @type {Answer | undefined} */
  answer;
  /** @type {Route | undefined} What the answer is to. */
  route;
  /** @type {Error | undefined} */
  error;
  heardAt = Date.now();
  #answeredAt = 0;
  #isBusy = false;
  #isDue = false;
  #timer = 0;

  /** @param {() => Route} wanted @param {() => void} onChange */
  constructor(wanted, onChange) {
    this.wanted = wanted;
    this.onChange = onChange;
    document.addEventListener("visibilitychange", () => this.ask());
  }

  /** Asks now, or as soon as the request under way has ended. */
  async ask() {
    this.#isDue = this.#isBusy;
    if (this.#isBusy) return;
    clearTimeout(this.#timer);
    this.#isBusy = true;
    const slow = setTimeout(() => this.#fail(new Error("it is slow to answer")), SLOW_MS);
    await this.#fetch().catch((error) => this.#fail(error));
    clearTimeout(slow);
    this.#isBusy = false;
    const pause = document.hidden || this.error ? REFRESH_MS / 2 : POLL_MS;
    this.#timer = setTimeout(() => this.ask(), this.#isDue ? 0 : pause);
  }

  async #fetch() {
    const route = this.wanted();
    const isFresh = !this.error && Date.now() - this.#answeredAt < REFRESH_MS;
    const isSame = JSON.stringify(route) === JSON.stringify(this.route);
    const answer = await fetchView(route, isFresh && isSame ? this.answer?.revision : undefined);
    this.heardAt = Date.now();
    if (!answer && !this.error) return;
    this.error = undefined;
    if (answer) [this.answer, this.route, this.#answeredAt] = [answer, route, this.heardAt];
    this.onChange();
  }

  /** @param {Error} error */
  #fail(error) {
    this.error = error;
    this.onChange();
  }
}
