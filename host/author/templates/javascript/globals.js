// Adds the globals that QuickJS lacks: `console`, and `TextDecoder` and `TextEncoder` for UTF-8.

import * as log from "tranche:plugin/log@0.1.1";
import { TextDecoder, TextEncoder } from "@kayahr/text-encoding/no-encodings";

/** @typedef {import("tranche:plugin/log@0.1.1").Level} Level */

/**
 * A module's top level runs during the build, where a call of the host would trap. Its lines wait here.
 * @type {[Level, string][] | undefined}
 */
let early = [];

/** Says that the host is there. */
export function openLog() {
  for (const [level, line] of early ?? []) {
    log.write(level, line);
  }
  early = undefined;
}

/**
 * A value as text. It never throws, so a line of the log cannot fail a call.
 * @param {unknown} value
 * @returns {string}
 */
export function show(value) {
  try {
    if (value instanceof Error) {
      return `${value} ${value.stack?.split("\n")[0]?.trim() ?? ""}`.trim();
    }
    return typeof value === "object" ? JSON.stringify(value, plain) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

/**
 * What JSON can show in place of a value.
 * @param {string} _key
 * @param {unknown} value
 */
function plain(_key, value) {
  if (value instanceof Map || value instanceof Set || value instanceof Uint8Array) {
    return [...value];
  }
  return typeof value === "bigint" ? `${value}n` : value;
}

/**
 * @param {Level} level
 * @returns {(...values: unknown[]) => void}
 */
function writer(level) {
  return (...values) => {
    const line = values.map(show).join(" ").toWellFormed();
    if (early) {
      early.push([level, line]);
    } else {
      log.write(level, line);
    }
  };
}

globalThis.console = {
  debug: writer("debug"),
  log: writer("info"),
  info: writer("info"),
  warn: writer("warn"),
  error: writer("error"),
};
globalThis.TextDecoder = TextDecoder;
globalThis.TextEncoder = TextEncoder;
