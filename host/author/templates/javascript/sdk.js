import * as context from "tranche:plugin/context@0.1.0";
import * as log from "tranche:plugin/log@0.1.0";

/**
 * The plugin's settings, which the host has checked against the schema.
 * @returns {unknown}
 */
export function settings() {
  return JSON.parse(context.settings());
}

/**
 * Wraps a hook. A string that it throws is its error, and any other exception shows its message and line.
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
      if (!(thrown instanceof Error)) throw String(thrown);
      log.panicked(`${thrown} ${thrown.stack?.split("\n")[0]?.trim()}`);
      throw thrown;
    }
  };
}
