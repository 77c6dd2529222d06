import * as context from "tranche:plugin/context@0.1.1";
import * as log from "tranche:plugin/log@0.1.1";

/**
 * The plugin's settings, which the host has checked against the schema.
 * @returns {unknown}
 */
export function settings() {
  return JSON.parse(context.settings());
}

/**
 * Wraps a hook. What it throws is its error, and an exception shows its message and line.
 * @template {unknown[]} Arguments
 * @template Answer
 * @param {(...given: Arguments) => Answer} body
 * @returns {(...given: Arguments) => Answer}
 */
export function hook(body) {
  return (...given) => {
    try {
      return body(...given);
    } catch (thrown) {
      const line = thrown instanceof Error ? thrown.stack?.split("\n")[0]?.trim() : undefined;
      const message = line ? `${thrown} ${line}` : String(thrown);
      // A function that has no error in the contract, such as `describe`, traps instead.
      log.panicked(message);
      throw message;
    }
  };
}
