// The whole days that a report or a log book covers.
/** @import { Address } from "./address.js" */
import { addDays, addMonths, fromWallTime, isDate, spellDate, today } from "./time.js";

/**
 * @typedef {object} Days
 * @property {"day" | "month" | "range"} kind
 * @property {string} first
 * @property {string} last It is included.
 */

/**
 * A range is `first` and `last` in the address, because `from` and `to` are the map's.
 * @param {Address["params"]} params
 * @returns {Days}
 */
export function daysOf({ date = "", month = "", first = "", last = "" }) {
  if (isDate(first) && isDate(last) && first <= last) return { kind: "range", first, last };
  if (isDate(`${month}-01`)) {
    return { kind: "month", first: `${month}-01`, last: addDays(`${addMonths(month, 1)}-01`, -1) };
  }
  const day = isDate(date) ? date : today();
  return { kind: "day", first: day, last: day };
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
  if (kind === "day") return { day: first, from: null, to: null };
  /** @param {string} date */
  const startOf = (date) => new Date(fromWallTime(`${date}T00:00`)).toISOString();
  return { day: null, from: startOf(first), to: startOf(addDays(last, 1)) };
}
