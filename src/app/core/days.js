// The whole days that a report or a log book covers.
/** @import { Params } from "./address.js" */
import { NO_PERIOD } from "./period.js";
import { addDays, addMonths, spellDate, startOfDay, toInstant, today } from "./time.js";

/**
 * @typedef {object} Days
 * @property {"day" | "month" | "range"} kind
 * @property {string} first
 * @property {string} last It is included.
 */

/**
 * A range is `first` and `last` in the address, because `from` and `to` are the map's.
 * @param {Params} params
 * @returns {Days}
 */
export function daysOf({ date = today.value, month, first, last }) {
  if (first && last) return { kind: "range", first, last };
  if (month) {
    return { kind: "month", first: `${month}-01`, last: addDays(`${addMonths(month, 1)}-01`, -1) };
  }
  return { kind: "day", first: date, last: date };
}

/** @param {Days} days */
export const daysQuery = ({ first, last }) => ({ from: first, to: last });

/** @param {Days} days */
export function spellDays({ kind, first, last }) {
  if (kind === "day") return spellDate(first, { dateStyle: "full" });
  if (kind === "month") return spellDate(first, { month: "long", year: "numeric" });
  return [first, last].map((date) => spellDate(date, { dateStyle: "long" })).join(" to ");
}

/** @param {Days} days */
export function daysInFileName({ kind, first, last }) {
  if (kind === "day") return first;
  return kind === "month" ? first.slice(0, 7) : `${first}-to-${last}`;
}

/**
 * The same days, as the map's address has them.
 * @param {Days} days
 */
export function daysOnMap({ kind, first, last }) {
  if (kind === "day") return { ...NO_PERIOD, day: first };
  const from = toInstant(startOfDay(first));
  const to = toInstant(startOfDay(addDays(last, 1)));
  return { ...NO_PERIOD, from, to };
}
