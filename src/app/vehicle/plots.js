/** @import { Plot } from "../core/chart.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Track } from "./track.js" */
import { quantity, speed } from "../core/format.js";
import { moment } from "../core/time.js";
import { toSpeed } from "../core/units.js";

/** Some trackers send a sensor only with every few fixes, which should not break its line. */
const LONGEST_LAPSE_MS = 10 * 60_000;

/**
 * @param {Track} track
 * @returns {Plot}
 */
export function speedPlot({ points, start, end }) {
  const times = [];
  const values = [];
  let top = 0;
  for (const { time, speedKmh, afterGap } of points) {
    if (afterGap) {
      times.push(time);
      values.push(null);
    }
    times.push(time);
    values.push(toSpeed(speedKmh));
    top = Math.max(top, speedKmh);
  }
  const description = `Speed from ${moment(start)} to ${moment(end)}, at most ${speed(top)}`;
  return { description, times, series: [{ values }], from: start, to: end, leastTop: toSpeed(40) };
}

/**
 * @param {Track} track
 * @param {Measure} measure
 * @returns {Plot}
 */
export function measurePlot({ points, start, end }, { label, unit, decimals, read }) {
  const times = [];
  const values = [];
  let lowest = Infinity;
  let highest = -Infinity;
  let readAt = start;
  let isBroken = false;
  for (const { time, fix, afterGap } of points) {
    const value = read(fix);
    isBroken ||= afterGap;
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
