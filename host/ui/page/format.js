// Numbers and times, in the reader's own form and zone.

const NUMBER = new Intl.NumberFormat();
const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
});

export const zone = CLOCK.resolvedOptions().timeZone;

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {Time | number} time */
export const day = (time) => DAY.format(new Date(time));

/** @param {Time | number} time */
export const clock = (time) => CLOCK.format(new Date(time));

/** @param {Time | number} time */
export const moment = (time) => MOMENT.format(new Date(time));

/** @param {Time} from @param {Time} to */
export function between(from, to) {
  const seconds = Math.round(Math.abs(Date.parse(to) - Date.parse(from)) / 1000);
  const minutes = Math.round(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 60) return `${seconds} s`;
  if (hours === 0) return `${minutes} min`;
  const parts = hours < 48 ? [`${hours} h`, `${minutes % 60} min`] : [`${Math.floor(hours / 24)} d`, `${hours % 24} h`];
  return parts.filter((part) => !part.startsWith("0")).join(" ");
}

/** @param {Time} time @param {Time} now */
export const relative = (time, now) =>
  Date.parse(time) > Date.parse(now) ? `in ${between(now, time)}` : `${between(time, now)} ago`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} name In CamelCase. */
export const words = (name) => name.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();

/** @param {number} share From 0 to 1. */
export const percent = (share) => `${(100 * share).toFixed(2)}%`;
