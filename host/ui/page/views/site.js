// One site.

import { h } from "../dom.js";
import { between, moment } from "../format.js";
import { badge, empty, figure, figures, heading, icon, panel, timeFigure } from "../parts/basics.js";
import { causes, details } from "../parts/causes.js";
import { actions } from "../parts/steering.js";
import { hrefOf } from "../route.js";
import { toneOf } from "../states.js";

/** @param {SiteView} view @param {Time} now */
export function site(view, now) {
  const { name, turn } = view;
  const context = turn
    ? ["Site in ", h("a", { href: hrefOf("rollout", turn) }, `${turn.namespace}/${turn.name}`)]
    : "Site";
  const verbs =
    turn &&
    actions(turn.offers, { subject: { kind: "rollout", namespace: turn.namespace, name: turn.name }, sites: [name] });
  return [
    heading(context, name, turn && badge(turn.site.state), verbs),
    h(
      "div.columns",
      null,
      h("div", null, turn && panel("Where it stands", causes(turn.causes)), turn && steps(turn, now), history(view)),
      h("div", null, cluster(view)),
    ),
  ];
}

/** @param {Turn} turn @param {Time} now */
function steps({ steps, passed, site }, now) {
  const behind = site.state === "broken" ? "passed earlier" : "passed";
  const rows = steps.map((step, at) => {
    const state = at < passed ? behind : step === site.step ? site.state : "pending";
    return h(`li.${toneOf(state)}`, null, h("b", null, step), h("span", null, icon(toneOf(state)), state));
  });
  const end = site.state === "in flight" ? now : site.endedAt;
  return panel(
    "Steps",
    h("ol.steps", null, rows),
    site.startedAt &&
      figures(
        timeFigure("Started", site.startedAt, now),
        timeFigure("Ended", site.endedAt, now),
        timeFigure("Deadline", site.deadline, now),
        end && figure("Duration", between(site.startedAt, end)),
      ),
  );
}

/** @param {SiteView} view */
function history({ history }) {
  const rows = history.map(({ namespace, rollout, attempt, at, state, step, reason, details: lines, isKept }) => {
    const title = `${namespace}/${rollout}`;
    const link = isKept ? h("a", { href: hrefOf("rollout", { namespace, name: rollout }) }, title) : title;
    const facts = [at && moment(at), `attempt ${attempt}`, step && `at ${step}`, reason].filter(Boolean);
    return h(
      "li",
      null,
      h("div.title", null, h("h3", null, link), badge(state)),
      h("p.muted", null, facts.join(" · ")),
      details(lines),
    );
  });
  return panel("History", rows.length ? h("ul.rows", null, rows) : empty("No rollout has it."));
}

/** @param {SiteView} view */
function cluster({ labels, version, available }) {
  if (!labels) return panel("Cluster", empty("Its ManagedCluster is not known."));
  const rows = Object.entries(labels).map(([key, value]) => h("li", null, h("code", null, `${key}=${value}`)));
  return panel(
    "Cluster",
    figures(
      figure("Version", version ?? "Unknown"),
      figure(
        "Available",
        available === null ? "Unknown" : available ? "Yes" : "No",
        null,
        available === false ? "bad" : undefined,
      ),
    ),
    h("h3", null, "Labels"),
    h("ul.filters", null, rows),
  );
}
