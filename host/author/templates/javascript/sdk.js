import * as context from "tranche:plugin/context@0.1.1";
import * as log from "tranche:plugin/log@0.1.1";
import { checkAnswer } from "./answers.js";
import { openLog, show } from "./globals.js";

/**
 * The plugin's settings, which the host has checked against the schema.
 * @returns {unknown}
 */
export function settings() {
  return JSON.parse(context.settings());
}

/**
 * Wraps a hook. What it throws is its error, and an exception shows its message and line. An answer of the wrong
 * type is an error too, which names the field.
 * @template {unknown[]} Arguments
 * @template Answer
 * @param {import("./answers.js").HookName} name The interface and the function, as in `gate.check`.
 * @param {(...given: Arguments) => Answer} body
 * @returns {(...given: Arguments) => Answer}
 */
export function hook(name, body) {
  if (typeof name !== "string") {
    throw new TypeError('give each hook its name first, as in hook("gate.check", ...)');
  }
  return (...given) => {
    try {
      openLog();
      const answer = body(...given);
      checkAnswer(name, answer);
      return answer;
    } catch (thrown) {
      const message = show(thrown).toWellFormed();
      // A function that has no error in the contract, such as `describe`, traps instead.
      log.panicked(message);
      throw message;
    }
  };
}
