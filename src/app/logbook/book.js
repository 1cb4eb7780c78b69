/** @import { Query } from "../core/api.js" */
/** @import { LogbookRow } from "../core/types.js" */
import { request } from "../core/api.js";
import { readRows } from "../core/json-rows.js";

/**
 * @typedef {object} Book
 * @property {LogbookRow[]} rows The first of them.
 * @property {number} rowCount
 * @property {number} trips Those that began in it, as the report counts them.
 * @property {number} distanceM
 * @property {number} drivingSeconds
 * @property {number} idleSeconds
 * @property {number} asOf
 * @property {string} timeZone
 * @property {boolean} complete
 */

/** Nobody reads more than this on a page, and a large fleet's month has 180,000. */
const MOST_ROWS = 2000;

/**
 * Sums every row, and keeps only the first.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Book>}
 */
export async function loadBook(query, signal) {
  /** @type {LogbookRow[]} */
  const rows = [];
  const sums = { rowCount: 0, trips: 0, drivingSeconds: 0, idleSeconds: 0 };
  /** @param {LogbookRow} row */
  function add(row) {
    if (rows.length < MOST_ROWS) rows.push(row);
    sums.rowCount++;
    if (!row.began_earlier) sums.trips++;
    sums.drivingSeconds += row.driving_seconds;
    sums.idleSeconds += row.idle_seconds;
  }
  const answer = await readRows(await request("logbook", query, signal), add);
  return {
    rows,
    ...sums,
    distanceM: answer.distance_m,
    asOf: Date.parse(answer.as_of),
    timeZone: answer.time_zone,
    complete: answer.complete,
  };
}
