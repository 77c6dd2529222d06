// Wires the address, the feed and the views together.

import { Locked } from "./api.js";
import { h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { Playback } from "./playback.js";
import { currentRoute, href } from "./route.js";
import { footer, header, isStale, notices } from "./shell.js";
import { campaign } from "./views/campaign.js";
import { locked } from "./views/locked.js";
import { overview } from "./views/overview.js";
import { plugins } from "./views/plugins.js";
import { rollout } from "./views/rollout.js";
import { site } from "./views/site.js";

const app = /** @type {HTMLElement} */ (document.querySelector("#app"));
const feed = new Feed(() => ({ ...currentRoute(), at: playback.at }), draw);
/** @type {Playback} */
const playback = new Playback(() => feed.ask());
/** The view that is drawn, without its options. */
let place = "";

/** @param {string} title @param {Child[]} content */
const message = (title, ...content) => h("div.message", null, h("h1", null, title), h("p", null, content));

/** @returns {Child} */
function content() {
  if (feed.error instanceof Locked) return locked(() => feed.ask());
  if (!feed.answer) return message("Loading");
  const { view, now, source } = feed.answer;
  switch (view.kind) {
    case "overview":
      return overview(view, now);
    case "rollout":
      return rollout(view, now);
    case "site":
      return site(view, now);
    case "campaign":
      return campaign(view, now);
    case "plugins":
      return plugins(view.plugins, source.kind === "saved");
    case "loading":
      return message("Loading", "Reading the hub.");
    case "missing":
      return message("Not found", view.message, " ", h("a", { href: "#/" }, "Go to the overview"));
  }
}

function draw() {
  const { answer, route, error } = feed;
  const before = place;
  if (answer) playback.follow(answer);
  if (route) place = href({ view: route.view, namespace: route.namespace, name: route.name, site: route.site });
  const main = h(
    "main",
    { key: place, tabindex: -1, "data-stale": isStale(feed) },
    !(error instanceof Locked) && notices(feed),
    content(),
  );
  render(app, [header(feed), playback.controls(), main, footer()]);
  const needs = answer?.view.kind === "overview" && answer.view.needCount ? `(${answer.view.needCount}) ` : "";
  document.title = `${needs}${app.querySelector("h1")?.textContent} · Tranche`;
  if (before && before !== place) {
    app.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function navigated() {
  playback.navigated();
  feed.ask();
}

addEventListener("hashchange", navigated);
addEventListener("themechange", draw);
navigated();
draw();
