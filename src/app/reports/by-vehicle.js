/** @import { ReportRow } from "../core/types.js" */

const FIGURES = /** @type {const} */ ([
  "fixes",
  "distance_m",
  "trips",
  "driving_seconds",
  "engine_seconds",
  "idle_seconds",
  "gap_m",
  "carried_m",
]);

/**
 * A tracker in no vehicle goes by its id, since two may share a name.
 * @param {ReportRow} row
 */
export const subjectOf = (row) => (row.assigned ? row.vehicle : row.device);

/**
 * Turns the server's row for each pair of tracker and vehicle into one for each vehicle.
 * @param {ReportRow[]} rows
 */
export function sumByVehicle(rows) {
  /** @type {Map<string, ReportRow>} */
  const sums = new Map();
  for (const row of rows) {
    const key = `${row.assigned} ${subjectOf(row)}`;
    const sum = sums.get(key);
    if (!sum) {
      sums.set(key, { ...row });
      continue;
    }
    for (const figure of FIGURES) sum[figure] += row[figure];
    sum.complete &&= row.complete;
  }
  return [...sums.values()];
}
