/** @import { Fix, Trips } from "../core/types.js" */
import { longitudeNear } from "../map/mercator.js";

/**
 * @typedef {object} TrackPoint
 * @property {number} time
 * @property {number} lat
 * @property {number} lon Runs past 180 when the route crosses the antimeridian.
 * @property {number} speedKmh
 * @property {number | undefined} heading
 * @property {boolean} afterGap Nothing is known of the way here from the point before.
 * @property {Fix} fix
 *
 * @typedef {{start: number, end: number}} Span
 */

const METRES_PER_DEGREE = 111_195;
const RADIANS = Math.PI / 180;

/**
 * @template {{start: string, end: string}} T
 * @param {T} span
 */
const timed = (span) => ({ ...span, start: Date.parse(span.start), end: Date.parse(span.end) });

/**
 * Speed and heading from the way between two points, for trackers that report neither.
 * @param {TrackPoint} from
 * @param {{time: number, lat: number, lon: number}} to
 */
function inferMotion(from, to) {
  const north = (to.lat - from.lat) * METRES_PER_DEGREE;
  const east = (to.lon - from.lon) * METRES_PER_DEGREE * Math.cos(to.lat * RADIANS);
  const metres = Math.hypot(north, east);
  const seconds = (to.time - from.time) / 1000;
  return {
    speedKmh: seconds > 0 ? (metres / seconds) * 3.6 : from.speedKmh,
    heading: metres > 1 ? (Math.atan2(east, north) / RADIANS + 360) % 360 : from.heading,
  };
}

/** A vehicle's route over a period, with its trips, stops and gaps. It may have no points. */
export class Track {
  /** @type {TrackPoint[]} */
  points = [];

  /**
   * @param {Fix[]} fixes
   * @param {Trips} summary
   */
  constructor(fixes, summary) {
    this.summary = summary;
    this.trips = summary.trips.map(timed);
    this.stops = summary.stops.map(timed);
    this.gaps = summary.gaps.map(timed);
    this.carried = summary.carried.map(timed);
    for (const fix of fixes) this.append(fix);
    for (const { start, end } of this.gaps) {
      const index = this.indexAt(start);
      const next = this.points[index + 1];
      // A gap may have begun before the first point.
      if (next && this.points[index].time <= start && start < end) next.afterGap = true;
    }
  }

  get start() {
    return this.points.at(0)?.time ?? 0;
  }

  get end() {
    return this.points.at(-1)?.time ?? 0;
  }

  /** @param {Fix} fix */
  append(fix) {
    const previous = this.points.at(-1);
    const lon = longitudeNear(fix.lon, previous?.lon ?? 0);
    const place = { time: Date.parse(fix.time), lat: fix.lat, lon };
    const inferred = previous && inferMotion(previous, place);
    this.points.push({
      ...place,
      speedKmh: fix.speed_kmh ?? inferred?.speedKmh ?? 0,
      heading: fix.heading ?? inferred?.heading,
      // One tracker knows nothing of the way from where another left off.
      afterGap: previous !== undefined && previous.fix.device !== fix.device,
      fix,
    });
  }

  /**
   * The last point at or before a time, or else the first.
   * @param {number} time
   */
  indexAt(time) {
    let [low, high] = [0, this.points.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.points[middle].time <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /**
   * @param {number} time
   * @returns {TrackPoint}
   */
  pointAt(time) {
    const index = this.indexAt(time);
    const [from, to] = [this.points[index], this.points[index + 1]];
    if (!to || to.afterGap || time <= from.time) return { ...from, time };
    const part = (time - from.time) / (to.time - from.time);
    return {
      ...from,
      time,
      lat: from.lat + (to.lat - from.lat) * part,
      lon: from.lon + (to.lon - from.lon) * part,
    };
  }

  /** All that the map draws of it. */
  get places() {
    return [...this.points, ...this.stops];
  }

  /** @param {Span} span */
  placesDuring({ start, end }) {
    const stop = this.stops.find((each) => each.start === start && each.end === end);
    return stop ? [stop] : this.points.slice(this.indexAt(start), this.indexAt(end) + 1);
  }

  /**
   * The same time, or the end of the stop or gap that it falls in.
   * @param {number} time
   */
  skipIdle(time) {
    const idle = [...this.stops, ...this.gaps].find(({ start, end }) => start < time && time < end);
    return idle?.end ?? time;
  }
}
