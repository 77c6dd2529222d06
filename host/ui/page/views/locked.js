// What a browser is shown until it has the key of this run.

import { setKey } from "../api.js";
import { h } from "../dom.js";

/** @param {() => void} onKey */
export function locked(onKey) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.target);
    setKey(String(new FormData(form).get("key")));
    form.reset();
    onKey();
  };
  return h(
    "form.message",
    { onsubmit },
    h("h1", null, "This browser has no key"),
    h("p", null, "Paste the one that ", h("code", null, "tranche ui"), " printed. Each run has its own."),
    h(
      "p",
      null,
      h("input", { type: "text", name: "key", "aria-label": "Key", autocomplete: "off", required: true }),
      " ",
      h("button.primary", { type: "submit" }, "Open"),
    ),
  );
}
