// Turns fixes into the points of a route, by the same verdicts as gave its distance.
/** @import { Fix } from "../core/types.js" */
/** @import { Span, Stop } from "./track.js" */
import { longitudeNear } from "../map/mercator.js";

/**
 * @typedef {object} Reading Any fix, whatever its position is worth.
 * @property {number} time
 * @property {Fix} fix
 * @property {boolean} afterGap
 *
 * @typedef {object} TrackPoint A place at which the vehicle was.
 * @property {number} time
 * @property {number} lat
 * @property {number} lon Runs past 180 when the route crosses the antimeridian.
 * @property {boolean} afterGap Nothing is known of the way here from the point before.
 * @property {Fix} [fix] Absent at the edge of a stop.
 * @property {number} [paceKmh] Of the way here, going by the two places.
 * @property {number} [course] Of the way here.
 * @property {number} [speedKmh] What the route and the chart show.
 */

const METRES_PER_DEGREE = 111_195;
const RADIANS = Math.PI / 180;
/** A tracker that wakes further than this from where it slept got there unseen. */
const LONGEST_WAKING_M = 100;

/**
 * The last item at or before a time, or -1.
 * @param {{time: number}[]} items In order.
 * @param {number} time
 */
export function indexAt(items, time) {
  let low = -1;
  let high = items.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (items[middle].time <= time) low = middle;
    else high = middle - 1;
  }
  return low;
}

/**
 * @param {(Reading | TrackPoint)[]} items
 * @param {Span[]} gaps
 */
function markGaps(items, gaps) {
  for (const { start, end } of gaps) {
    const index = indexAt(items, start);
    if (index >= 0 && index + 1 < items.length && start < end) items[index + 1].afterGap = true;
  }
  let device = items[0]?.fix?.device;
  for (const item of items) {
    // One tracker knows nothing of the way from where another left off.
    if (item.fix && item.fix.device !== device) item.afterGap = true;
    device = item.fix?.device ?? device;
  }
}

/**
 * @param {Fix[]} fixes
 * @param {Span[]} gaps
 * @returns {Reading[]}
 */
export function readingsOf(fixes, gaps) {
  const readings = fixes.map((fix) => ({ time: Date.parse(fix.time), fix, afterGap: false }));
  markGaps(readings, gaps);
  return readings;
}

/**
 * The fixes that the server's rules go by: the first of each second, unless it is left out.
 * @param {Reading[]} readings
 * @param {Span[]} leftOut In order, with both ends included.
 * @returns {TrackPoint[]}
 */
function trustedPoints(readings, leftOut) {
  const points = [];
  let lastSecond = -Infinity;
  let next = 0;
  for (const { time, fix } of readings) {
    const second = Math.floor(time / 1000);
    if (second === lastSecond) continue;
    lastSecond = second;
    while (leftOut[next]?.end < time) next++;
    if (leftOut[next]?.start <= time) continue;
    points.push({ time, lat: fix.lat, lon: fix.lon, afterGap: false, fix });
  }
  return points;
}

/**
 * A point just inside each end of a stop, so that a silence is not spent creeping to the next fix.
 * @param {TrackPoint[]} points
 * @param {Stop} stop
 * @returns {TrackPoint[]}
 */
function edgesOf(points, stop) {
  const first = indexAt(points, stop.start - 1) + 1;
  const last = indexAt(points, stop.end - 1);
  const arrival = first <= last ? points[first] : stop;
  const departure = first <= last ? points[last] : stop;
  const edges = [
    { time: stop.start + 1, lat: arrival.lat, lon: arrival.lon, afterGap: false },
    { time: stop.end - 1, lat: departure.lat, lon: departure.lon, afterGap: false },
  ];
  return edges.filter(
    ({ time }) => points[0]?.time < time && time < points[points.length - 1].time,
  );
}

/**
 * @param {TrackPoint} from
 * @param {TrackPoint} to
 */
function measureWay(from, to) {
  to.lon = longitudeNear(to.lon, from.lon);
  const north = (to.lat - from.lat) * METRES_PER_DEGREE;
  const east = (to.lon - from.lon) * METRES_PER_DEGREE * Math.cos(to.lat * RADIANS);
  const metres = Math.hypot(north, east);
  const seconds = (to.time - from.time) / 1000;
  const isInstant = seconds < 0.5;
  to.afterGap ||= isInstant && metres > LONGEST_WAKING_M;
  if (to.afterGap) return;
  to.paceKmh = isInstant ? from.paceKmh : (metres / seconds) * 3.6;
  to.course = metres > 1 ? (Math.atan2(east, north) / RADIANS + 360) % 360 : from.course;
}

/**
 * @param {Reading[]} readings
 * @param {{leftOut: Span[], stops: Stop[], gaps: Span[]}} verdicts
 * @param {boolean} isSimplified Then one fix's speed says little about the long way to it.
 */
export function pointsOf(readings, { leftOut, stops, gaps }, isSimplified) {
  const trusted = trustedPoints(readings, leftOut);
  const edges = stops.flatMap((stop) => edgesOf(trusted, stop));
  const points = [...trusted, ...edges].sort((a, b) => a.time - b.time);
  markGaps(points, gaps);
  points.forEach((point, index) => {
    if (index > 0) measureWay(points[index - 1], point);
    const reported = point.fix ? point.fix.speed_kmh : 0;
    point.speedKmh = isSimplified ? point.paceKmh : (reported ?? point.paceKmh);
  });
  return points;
}
