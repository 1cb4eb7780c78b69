/** @import { Plot } from "../core/chart.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Track } from "./track.js" */
import { quantity, speed } from "../core/format.js";
import { moment } from "../core/time.js";
import { toSpeed } from "../core/units.js";

/** Some trackers send a sensor only with every few fixes, which should not break its line. */
const LONGEST_LAPSE_MS = 10 * 60_000;
/** Longer than between the hourly reports of a parked tracker. */
const LONGEST_SILENCE_MS = 90 * 60_000;

/**
 * @param {Track} track
 * @returns {Plot}
 */
export function speedPlot({ points, start, end, isSimplified }) {
  /** @type {number[]} */
  const times = [];
  /** @type {(number | null)[]} */
  const values = [];
  /** @type {(time: number, kmh: number | undefined) => void} */
  const add = (time, kmh) => {
    times.push(time);
    values.push(kmh === undefined ? null : toSpeed(kmh));
  };
  let top = 0;
  points.forEach(({ time, speedKmh, afterGap }, index) => {
    if (afterGap) add(time, undefined);
    // Its speed is then the average of the whole way here.
    else if (isSimplified && index > 0) add(points[index - 1].time, speedKmh);
    add(time, speedKmh);
    top = Math.max(top, speedKmh ?? 0);
  });
  const description = `Speed from ${moment(start)} to ${moment(end)}, at most ${speed(top)}`;
  return { description, times, series: [{ values }], from: start, to: end, leastTop: toSpeed(40) };
}

/**
 * @param {Track} track
 * @param {Measure} measure
 * @returns {Plot}
 */
export function measurePlot({ readings, start, end }, { label, unit, decimals, read }) {
  const times = [];
  const values = [];
  let lowest = Infinity;
  let highest = -Infinity;
  let readAt = start;
  let isBroken = false;
  for (const { time, fix, afterGap } of readings) {
    const value = read(fix);
    isBroken ||= afterGap || time - readAt > LONGEST_SILENCE_MS;
    if (typeof value !== "number") {
      isBroken ||= time - readAt > LONGEST_LAPSE_MS;
      continue;
    }
    if (isBroken) {
      times.push(time);
      values.push(null);
    }
    times.push(time);
    values.push(value);
    lowest = Math.min(lowest, value);
    highest = Math.max(highest, value);
    readAt = time;
    isBroken = false;
  }
  const range = `between ${quantity(lowest, unit, decimals)} and ${quantity(highest, unit, decimals)}`;
  const description = `${label} from ${moment(start)} to ${moment(end)}, ${range}`;
  return { description, times, series: [{ values }], from: start, to: end };
}
