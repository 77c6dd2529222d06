// <site-grid>: sites as cells on a canvas, since 10,000 elements would be slow to draw and to update.
//
// The pointer or the arrow keys pick a cell, and a click or Enter opens it.

import { SHAPES, toneOf } from "../states.js";

const PATHS = Object.fromEntries(Object.entries(SHAPES).map(([tone, path]) => [tone, new Path2D(path)]));
const SHAPE_SIZE = 12;

/** @typedef {{ cells: Cell[], pitch: number, link: (site: string) => string }} Model */

class SiteGrid extends HTMLElement {
  /** @type {Model} */
  #model = { cells: [], pitch: 1, link: String };
  #canvas = document.createElement("canvas");
  #cursor = document.createElement("span");
  #tip = document.createElement("span");
  #resizes = new ResizeObserver(() => this.#canvas.clientWidth !== this.#width && requestAnimationFrame(this.#draw));
  #width = 0;
  #picked = -1;

  /** @param {Model} model */
  set model(model) {
    this.#model = model;
    if (this.isConnected) this.#draw();
  }

  connectedCallback() {
    this.#cursor.className = "cursor";
    this.#tip.className = "tip";
    this.#tip.ariaLive = "polite";
    this.replaceChildren(this.#canvas, this.#cursor, this.#tip);
    this.#canvas.onpointermove = (event) => this.#pick(this.#cellAt(event));
    this.#canvas.onpointerleave = this.onblur = () => this.#pick(-1);
    this.#canvas.onclick = (event) => this.#open(this.#cellAt(event));
    this.onfocus = () => this.#pick(Math.max(0, this.#picked));
    this.onkeydown = this.#press.bind(this);
    this.#resizes.observe(this);
    addEventListener("themechange", this.#draw);
    this.#draw();
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    removeEventListener("themechange", this.#draw);
  }

  get #columns() {
    return Math.max(1, Math.floor(this.#width / this.#model.pitch));
  }

  /** @param {number} place @returns {[number, number]} */
  #corner(place) {
    return [(place % this.#columns) * this.#model.pitch, Math.floor(place / this.#columns) * this.#model.pitch];
  }

  #draw = () => {
    const { cells, pitch } = this.#model;
    const context = this.#canvas.getContext("2d");
    if (!context || !this.isConnected) return;
    this.#width = this.clientWidth;
    const height = Math.ceil(cells.length / this.#columns) * pitch;
    this.#canvas.width = this.#width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    this.#canvas.style.height = `${height}px`;
    const style = getComputedStyle(this);
    const colours = Object.fromEntries(Object.keys(SHAPES).map((tone) => [tone, style.getPropertyValue(`--${tone}`)]));
    const scale = (devicePixelRatio * pitch * 0.86) / SHAPE_SIZE;
    cells.forEach(([, state, isFound], place) => {
      const [tone, [x, y]] = [toneOf(state), this.#corner(place)];
      context.setTransform(scale, 0, 0, scale, x * devicePixelRatio, y * devicePixelRatio);
      context.globalAlpha = isFound ? 1 : 0.14;
      context.fillStyle = colours[tone];
      context.fill(PATHS[tone]);
    });
    this.#pick(this.#picked);
  };

  /** @param {MouseEvent} event */
  #cellAt({ offsetX, offsetY }) {
    const column = Math.floor(offsetX / this.#model.pitch);
    return column < this.#columns ? Math.floor(offsetY / this.#model.pitch) * this.#columns + column : -1;
  }

  /** @param {number} place */
  #pick(place) {
    const cell = this.#model.cells[place];
    const text = cell ? `${cell[0]}: ${cell[1]}` : "";
    this.#picked = cell ? place : -1;
    this.#cursor.hidden = !cell;
    if (this.#tip.textContent !== text) this.#tip.textContent = text;
    if (!cell) return;
    const [x, y] = this.#corner(place);
    this.#cursor.style.cssText = `left: ${x}px; top: ${y}px; width: ${this.#model.pitch * 0.86}px`;
    this.#tip.style.cssText = `left: ${x}px; top: ${y}px; translate: ${(-100 * x) / this.#width}% -125%`;
  }

  /** @param {number} place */
  #open(place) {
    const cell = this.#model.cells[place];
    if (cell) location.hash = this.#model.link(cell[0]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const [columns, all] = [this.#columns, this.#model.cells.length];
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -all, End: all }[
      event.key
    ];
    if (event.key === "Enter") this.#open(this.#picked);
    if (!move || event.altKey) return;
    event.preventDefault();
    this.#pick(Math.min(all - 1, Math.max(0, this.#picked + move)));
  }
}

customElements.define("site-grid", SiteGrid);
