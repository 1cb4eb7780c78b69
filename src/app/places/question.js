// What the address asks about a zone or a point of the map.
/** @import { Query } from "../core/api.js" */
/** @import { Place } from "./shape.js" */
import { address } from "../core/address.js";
import { parseInstant, toInstant } from "../core/time.js";
import { units } from "../core/units.js";
import { longitudeNear } from "../map/mercator.js";

/**
 * @typedef {object} Question It has either a zone or a point.
 * @property {string} [zone]
 * @property {Place} [point]
 * @property {number} radiusM Around the point, for its visits.
 * @property {string} [group]
 * @property {{from: string, to: string} | null} period Of the visits. Null asks about now.
 */

export const NO_PLACE = { zone: null, near: null, radius: null, ask: null };

const USUAL_RADIUS_M = 100;
/** 300 ft. */
const USUAL_IMPERIAL_RADIUS_M = 91.44;
const LARGEST_RADIUS_M = 500_000;

/** @param {string} text "lat,lon" */
function parsePoint(text = "") {
  const [lat, lon] = text.split(",").map(parseFloat);
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 ? { lat, lon } : undefined;
}

/** @param {string} text */
function parseRadius(text = "") {
  const metres = Number(text);
  if (metres >= 1 && metres <= LARGEST_RADIUS_M) return metres;
  return units.isMetric ? USUAL_RADIUS_M : USUAL_IMPERIAL_RADIUS_M;
}

/** @param {Place} point */
export const spellPoint = ({ lat, lon }) => `${lat.toFixed(5)},${longitudeNear(lon, 0).toFixed(5)}`;

/** @returns {Question | null} */
export function currentQuestion() {
  const { zone, near, radius, group, ask, since, until } = address.value.params;
  const point = zone ? undefined : parsePoint(near);
  if (address.value.view !== "map" || (!zone && !point)) return null;
  /** @param {string | undefined} time */
  const instant = (time) => toInstant(parseInstant(time));
  const period = ask === "visits" ? { from: instant(since), to: instant(until) } : null;
  return { zone, point, radiusM: parseRadius(radius), group, period };
}

/**
 * @param {Question} question
 * @returns {Query}
 */
export function queryOf({ zone, point, radiusM, group, period }) {
  const near = point && spellPoint(point);
  const radius = point && period ? String(radiusM) : undefined;
  return { zone, near, radius, group, ...period };
}
