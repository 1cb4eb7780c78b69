// The one model of a route in time, which the map, the chart, the timeline and playback all read.
/** @import { Fix, Trips } from "../core/types.js" */
/** @import { TrackPoint } from "./track-points.js" */
import { indexAt, pointsOf, readingsOf } from "./track-points.js";

/**
 * @typedef {{start: number, end: number}} Span
 * @typedef {{lat: number, lon: number}} Place
 * @typedef {Span & Place} Stop
 *
 * @typedef {object} Moment What is known of the vehicle at one time.
 * @property {number} time
 * @property {Place | null} place Null where nothing is.
 * @property {boolean} [isStopped]
 * @property {boolean} [isEstimate] Its fixes are far apart, so the place and the speed are a steady move's.
 * @property {number} [speedKmh]
 * @property {number} [heading]
 * @property {Fix} [fix] The last, for its sensors.
 */

/** Between fixes that are further apart, a place and a speed are only estimates. */
const LONGEST_KNOWN_LEG_MS = 120_000;

/**
 * @template {{start: string, end: string}} T
 * @param {T} span
 */
const timed = (span) => ({ ...span, start: Date.parse(span.start), end: Date.parse(span.end) });

/**
 * @param {Span} span
 * @param {number} time
 */
const contains = ({ start, end }, time) => start <= time && time < end;

/**
 * @param {TrackPoint} from
 * @param {TrackPoint} to
 * @param {number} time
 * @returns {Place}
 */
function placeBetween(from, to, time) {
  const part = (time - from.time) / (to.time - from.time);
  return { lat: from.lat + (to.lat - from.lat) * part, lon: from.lon + (to.lon - from.lon) * part };
}

/** A vehicle's route over a period, with its trips, stops and gaps. It may have no points. */
export class Track {
  /**
   * For a simplified track, a stretch of it with every fix.
   * @type {Track | null}
   */
  detail = null;

  /**
   * @param {Fix[]} fixes
   * @param {Trips} summary
   * @param {boolean} isSimplified
   */
  constructor(fixes, summary, isSimplified = false) {
    this.summary = summary;
    this.isSimplified = isSimplified;
    this.trips = summary.trips.map(timed);
    this.stops = summary.stops.map(timed);
    this.gaps = summary.gaps.map(timed);
    this.carried = summary.carried.map(timed);
    this.readings = readingsOf(fixes, this.gaps);
    const verdicts = {
      leftOut: summary.left_out.map(timed),
      stops: this.stops,
      gaps: [...this.gaps, ...summary.jumps.map(timed)],
    };
    this.points = pointsOf(this.readings, verdicts, isSimplified);
  }

  get start() {
    return this.readings.at(0)?.time ?? 0;
  }

  get end() {
    return this.readings.at(-1)?.time ?? 0;
  }

  /** @param {number} time */
  covers(time) {
    return this.start <= time && time <= this.end;
  }

  /**
   * @param {number} time
   * @returns {Moment}
   */
  momentAt(time) {
    if (this.detail?.covers(time)) return this.detail.momentAt(time);
    const index = indexAt(this.points, time);
    /** @type {(TrackPoint | undefined)[]} */
    const [from, to] = [this.points[index], this.points[index + 1]];
    // Simplifying may have dropped the last fix, and an earlier one's sensors would mislead.
    const isLastKept = !this.isSimplified || time >= this.end;
    const fix = isLastKept ? this.readings[indexAt(this.readings, time)]?.fix : undefined;

    const stop = this.stops.find((each) => contains(each, time));
    if (stop) {
      const place = from && contains(stop, from.time) ? from : stop;
      return { time, place, isStopped: true, speedKmh: 0, fix };
    }
    const heading = from?.fix?.heading ?? to?.course ?? from?.course;
    if (from?.time === time) {
      return { time, place: from, speedKmh: from.fix?.speed_kmh ?? from.paceKmh, heading, fix };
    }
    if (!from || !to || to.afterGap) return { time, place: null };

    const place = placeBetween(from, to, time);
    if (this.isSimplified || to.time - from.time > LONGEST_KNOWN_LEG_MS) {
      return { time, place, isEstimate: true, speedKmh: to.paceKmh, heading: to.course, fix };
    }
    const nearest = time - from.time <= to.time - time ? from : to;
    return { time, place, speedKmh: nearest.fix?.speed_kmh ?? to.paceKmh, heading, fix };
  }

  /**
   * A trip that began before the period has no place until its first fix within that.
   * @param {Span} span
   */
  firstKnownTime({ start, end }) {
    if (this.momentAt(start).place) return start;
    return this.points.find(({ time }) => start < time && time < end)?.time ?? start;
  }

  /**
   * The time of the next fix on one side of a time, if there is one.
   * @param {number} time
   * @param {"earlier" | "later"} side
   * @returns {number | undefined}
   */
  fixBeside(time, side) {
    const { readings } = this;
    const index = side === "later" ? indexAt(readings, time) + 1 : indexAt(readings, time - 1);
    const exact = this.detail?.covers(time) ? this.detail.fixBeside(time, side) : undefined;
    return exact ?? readings[index]?.time;
  }

  /**
   * From one of its fixes to another, reaching at least so far on both sides of a time if it can.
   * @param {number} time
   * @param {number} reachMs
   * @returns {Span}
   */
  spanAround(time, reachMs) {
    return {
      start: this.fixBeside(time - reachMs, "earlier") ?? this.start,
      end: this.fixBeside(time + reachMs, "later") ?? this.end,
    };
  }

  /** All that the map draws of it. */
  get places() {
    return [...this.points, ...this.stops];
  }

  /** @param {Span} span */
  placesDuring({ start, end }) {
    const stop = this.stops.find((each) => each.start === start && each.end === end);
    if (stop) return [stop];
    const first = Math.max(0, indexAt(this.points, start));
    return this.points.slice(first, indexAt(this.points, end) + 1);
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
