// Distances on the sphere that the server measures a circle on.
/** @import { Place } from "../places/shape.js" */
import { toLength, units } from "../core/units.js";
import { EARTH_RADIUS_M, RADIANS } from "../places/shape.js";

/**
 * @param {Place} from
 * @param {Place} to
 */
export function metresBetween(from, to) {
  const north = Math.sin(((to.lat - from.lat) * RADIANS) / 2);
  const east = Math.sin(((to.lon - from.lon) * RADIANS) / 2);
  const narrowing = Math.cos(from.lat * RADIANS) * Math.cos(to.lat * RADIANS);
  const halfChord = Math.sqrt(north ** 2 + narrowing * east ** 2);
  return 2 * EARTH_RADIUS_M * Math.asin(Math.min(1, halfChord));
}

/**
 * Where one arrives by setting out due east.
 * @param {Place} from
 * @param {number} metres
 */
export function eastOf({ lat, lon }, metres) {
  const arc = metres / EARTH_RADIUS_M;
  const start = lat * RADIANS;
  const end = Math.asin(Math.sin(start) * Math.cos(arc));
  const east = Math.atan2(Math.sin(arc), Math.cos(start) * Math.cos(arc));
  return { lat: end / RADIANS, lon: lon + east / RADIANS };
}

/**
 * To whole metres or feet, whichever the depot reads.
 * @param {number} metres
 */
export const roundLength = (metres) => Math.round(toLength(metres)) * units.metresPerLength;
