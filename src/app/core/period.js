// The day or the range that a vehicle's history covers.
/** @import { Params } from "./address.js" */
import { addDays, parseInstant, startOfDay, toInstant, today } from "./time.js";

/**
 * @typedef {object} Period
 * @property {string | null} day Null for a range.
 * @property {number} start
 * @property {number} end It is excluded.
 */

/**
 * @param {Params} params
 * @returns {Period}
 */
export function periodOf({ day = today.value, from, to }) {
  if (from) return { day: null, start: parseInstant(from), end: parseInstant(to) };
  return { day, start: startOfDay(day), end: startOfDay(addDays(day, 1)) };
}

/** @param {Period} period */
export function periodQuery({ day, start, end }) {
  return day ? { from: day, to: day } : { from: toInstant(start), to: toInstant(end) };
}

/** The changes to the address that take away any period, and the moment within it. */
export const NO_PERIOD = { day: null, from: null, to: null, time: null };
