// The buttons for the verbs, and the dialog that shows a verb's dry run and asks for a reason.

import { steer } from "../api.js";
import { h, render, withValue } from "../dom.js";
import { capital, number } from "../format.js";
import { notice } from "./basics.js";

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
const TYPING_MS = 300;
const MOST_NAMES = 300;

/**
 * @typedef {object} Draft
 * @property {Order} order
 * @property {"checking" | "checked" | "sending" | "done"} step
 * @property {Outcome} [outcome] Of the dry run, and then of the verb.
 * @property {boolean} [hasChanged] Whether a confirmation found another effect than was shown.
 * @property {number} edits
 */

/** @type {Draft | undefined} */
let shown;

/** @param {Offer[]} offers @param {Partial<Order>} about */
export function actions(offers, about) {
  const buttons = offers.map((offer) => {
    const kind = { approve: ".primary", resume: ".primary", cancel: ".danger" }[String(offer.verb)] ?? "";
    const text = [capital(offer.verb), offer.stage].filter(Boolean).join(" ");
    return h(
      `button${kind}`,
      { key: text, type: "button", onclick: () => open({ ...offer, reason: "", ...about }) },
      text,
    );
  });
  return h("div.actions", null, buttons);
}

/** @param {Order} order */
function open(order) {
  // The outcome of a verb that is on its way must not be lost.
  if (shown?.step === "sending") return dialog.showModal();
  shown = { order, step: "checking", edits: 0 };
  render(dialog, []);
  check(shown);
  dialog.showModal();
}

/** @param {Draft} draft */
async function check(draft) {
  const { edits } = draft;
  draw(draft);
  const outcome = await steer(draft.order, true);
  if (edits === draft.edits) draw(Object.assign(draft, { outcome, step: "checked" }));
}

/**
 * Nothing can be confirmed until the dry run of the edited order has come back.
 * @param {Draft} draft @param {Partial<Order>} fields
 */
function edit(draft, fields) {
  const edits = ++draft.edits;
  Object.assign(draft.order, fields);
  draw(Object.assign(draft, { step: "checking" }));
  setTimeout(() => edits === draft.edits && check(draft), TYPING_MS);
}

/** What a verb would do, without the sites' names, which move all the time. @param {Outcome} [outcome] */
const gist = (outcome) => JSON.stringify(outcome?.effects?.map(({ headline, notes }) => [headline, notes]));

/**
 * If the verb would now do something else than was shown, that is shown instead, and must be confirmed anew.
 * @param {Draft} draft
 */
async function send(draft) {
  draw(Object.assign(draft, { step: "sending" }));
  const fresh = await steer(draft.order, true);
  draft.hasChanged = gist(fresh) !== gist(draft.outcome);
  if (draft.hasChanged) draw(Object.assign(draft, { outcome: fresh, step: "checked" }));
  else draw(Object.assign(draft, { outcome: await steer(draft.order, false), step: "done" }));
  // The outcome must be seen, even if the dialog was closed meanwhile.
  if (shown === draft && !dialog.open) dialog.showModal();
  if (shown === draft) dialog.querySelector("button")?.focus();
}

/** @param {Draft} draft */
function draw(draft) {
  if (draft !== shown) return;
  const { order, step, outcome } = draft;
  const title = `${capital(order.verb)} ${order.subject?.name ?? "the hub"}`;
  const isReady = step === "checked" && Boolean(outcome?.effects);
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (isReady) send(draft);
  };
  const oninput = withValue((reason) => Object.assign(order, { reason }));
  const reason = field("Reason, which is recorded with your name", {
    required: true,
    pattern: ".*\\S.*",
    maxlength: 256,
    oninput,
  });
  const confirm = h(
    order.verb === "cancel" ? "button.danger" : "button.primary",
    { type: "submit", disabled: !isReady },
    title,
  );
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "dialog-title" }, title),
    step !== "done" && h("fieldset", { disabled: step === "sending" }, options(draft), reason),
    h(
      "div.effects",
      { role: "status", "aria-busy": String(step === "checking") },
      draft.hasChanged && notice("warn", "Nothing was done, since the effect has changed. It is now as follows."),
      outcome ? effects(outcome) : "Asking the hub what this would do.",
    ),
    h("div.actions", null, close, step !== "done" && confirm),
  );
  render(dialog, form);
}

/** @param {string} label @param {Record<string, unknown>} props */
const field = (label, props) =>
  h("label.field", null, label, h("input", { type: "text", autocomplete: "off", ...props }));

/** @param {Draft} draft */
function options(draft) {
  const { verb, sites, selector, subject, relapsed } = draft.order;
  /** @param {(text: string) => Partial<Order>} fields */
  const editing = (fields) => withValue((text) => edit(draft, fields(text)));
  /** @param {string} label */
  const selection = (label) =>
    field(label, { value: selector, placeholder: "region=east", oninput: editing((selector) => ({ selector })) });
  const names = editing((text) => ({ sites: text.split(/[\s,]+/).filter(Boolean) }));
  const until = editing((text) => ({ until: text ? new Date(text).toISOString() : undefined }));
  const again = { type: "checkbox", onchange: () => edit(draft, { relapsed: !relapsed }) };
  switch (verb) {
    case "skip":
      return [
        field("Sites", { value: sites?.join(", "), oninput: names }),
        selection("And the sites with these labels"),
      ];
    case "freeze":
      return [
        selection("Only the sites with these labels"),
        field("Until, if it should expire", { type: "datetime-local", oninput: until }),
      ];
    case "unfreeze":
      return selection("Only the freezes with this selector");
    case "retry":
      return subject?.kind === "rollout" && field("Also the sites that completed and have relapsed", again);
    default:
      return null;
  }
}

/** @param {Outcome} outcome */
function effects({ effects = [], refusal }) {
  if (refusal) return notice("bad", refusal);
  /** @param {[string, string[]]} list */
  const names = ([heading, all]) => {
    const more = all.length > MOST_NAMES && ` and ${number(all.length - MOST_NAMES)} more`;
    return [h("h3", null, heading), h("p.names", { tabindex: 0 }, all.slice(0, MOST_NAMES).join(", "), more)];
  };
  return effects.map(({ headline, lists, notes }) => [
    h("p", null, h("b", null, headline)),
    lists.map(names),
    notes.map((note) => notice("warn", note)),
  ]);
}
