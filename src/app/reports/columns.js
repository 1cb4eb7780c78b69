/** @import { ReportRow } from "../core/types.js" */
import { count, distance, duration } from "../core/format.js";

/**
 * @typedef {object} Column
 * @property {string} key Its name in the address.
 * @property {string} title
 * @property {string} className
 * @property {(row: ReportRow) => string | number} value
 * @property {(value: number) => string} [spell]
 * @property {string} [hint]
 * @property {boolean} [optional] Left out when no vehicle has any.
 */

/** @param {number} seconds */
const someTime = (seconds) => (seconds ? duration(seconds) : "–");

/** @param {number} metres */
const someDistance = (metres) => (metres ? distance(metres) : "–");

/** @type {Column[]} */
export const COLUMNS = [
  { key: "name", title: "Vehicle", className: "", value: (row) => row.vehicle },
  { key: "group", title: "Group", className: "wide-only", value: (row) => row.group ?? "" },
  {
    key: "distance",
    title: "Distance",
    className: "number",
    value: (row) => row.distance_m,
    spell: distance,
  },
  {
    key: "driving",
    title: "Driving",
    className: "number",
    value: (row) => row.driving_seconds,
    spell: someTime,
  },
  { key: "trips", title: "Trips", className: "number wide-only", value: (row) => row.trips },
  {
    key: "engine",
    title: "Engine",
    className: "number widest-only",
    value: (row) => row.engine_seconds,
    spell: someTime,
    hint: "Time with the ignition on",
    optional: true,
  },
  {
    key: "idle",
    title: "Idle",
    className: "number wide-only",
    value: (row) => row.idle_seconds,
    spell: someTime,
    hint: "Time standing with the ignition on",
    optional: true,
  },
  {
    key: "gaps",
    title: "Gaps",
    className: "number widest-only",
    value: (row) => row.gap_m,
    spell: someDistance,
    hint: "Straight across gaps in the data; not part of the distance",
    optional: true,
  },
  {
    key: "carried",
    title: "Carried",
    className: "number widest-only",
    value: (row) => row.carried_m,
    spell: someDistance,
    hint: "Moved with the ignition off; not part of the distance",
    optional: true,
  },
  { key: "fixes", title: "Fixes", className: "number widest-only", value: (row) => row.fixes },
];

/**
 * @param {Column} column
 * @param {ReportRow} row
 */
export function textOf({ value, spell = count }, row) {
  const found = value(row);
  return typeof found === "number" ? spell(found) : found;
}
