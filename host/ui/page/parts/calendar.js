// A campaign's calendar: when each ring was planned to go, and when it went.

import { h } from "../dom.js";
import { between, moment, percent } from "../format.js";
import { timeAxis } from "./axis.js";
import { empty } from "./basics.js";

/** @param {CampaignView} view @param {Time} now */
export function calendar({ card, plan }, now) {
  if (!card.startedAt && !plan) return empty("It has not started.");
  const end = card.endedAt ?? now;
  const planned = plan?.rings.flatMap((ring) => [ring.opensAt, ring.passesAt]) ?? [];
  const { share, labels } = timeAxis([card.startedAt, end, plan?.likelyEnd, ...planned]);
  /** @param {string} kind @param {Time | null | undefined} from @param {Time | null | undefined} to */
  const span = (kind, from, to) => {
    if (!from || !to) return null;
    const text = `${kind}: ${moment(from)} to ${moment(to)}`;
    const style = `left: ${percent(share(from))}; width: ${percent(share(to) - share(from))}`;
    return h(`span.span.${kind.toLowerCase()}`, { role: "img", "aria-label": text, title: text, style });
  };
  const rows = card.rings.map(({ name, startedAt, passedAt }) => {
    const own = plan?.rings.find((ring) => ring.name === name);
    const today = !card.endedAt && h("span.now", { style: `left: ${percent(share(now))}` });
    return [
      h("div", null, h("b", null, name), own?.passesAt && h("p.muted", null, slip(own.passesAt, passedAt, end))),
      h(
        "div.track",
        null,
        span("Planned", own?.opensAt, own?.passesAt ?? plan?.likelyEnd ?? end),
        span("Actual", startedAt, passedAt ?? end),
        today,
      ),
    ];
  });
  const key = plan
    ? "The outline is the plan, the solid bar is what happened, and the line is now."
    : [
        "To compare this with a plan, give ",
        h("code", null, "--plan"),
        " what ",
        h("code", null, "tranche plan -o json"),
        " printed.",
      ];
  return [h("div.calendar", null, rows, h("span"), labels), h("p.muted.caption", null, key)];
}

/** @param {Time} planned @param {Time | null} passed @param {Time} now */
function slip(planned, passed, now) {
  const late = Date.parse(passed ?? now) - Date.parse(planned);
  if (!passed) return late > 0 ? `${between(planned, now)} overdue` : `due ${moment(planned)}`;
  return Math.abs(late) < 60_000 ? "on time" : `${between(planned, passed)} ${late > 0 ? "late" : "early"}`;
}
