// The three rules of a chart's value axis.
import { compact, quantity } from "./format.js";

/** @typedef {{bottom: number, top: number, spell: (value: number) => string}} Axis */

/**
 * @param {number} value
 * @param {number[]} factors
 */
function roundUp(value, factors) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return (factors.find((factor) => factor * magnitude >= value) ?? 10) * magnitude;
}

/**
 * @param {number} highest
 * @returns {Axis}
 */
export function axisFromZero(highest) {
  return { bottom: 0, top: roundUp(highest, [1, 1.2, 1.6, 2, 3, 4, 6, 8]), spell: compact };
}

/**
 * Fits closely, since a fridge or a battery matters by a few degrees or tenths of a volt.
 * @param {number} lowest
 * @param {number} highest
 * @returns {Axis}
 */
export function axisAround(lowest, highest) {
  const size = Math.max(Math.abs(lowest), Math.abs(highest));
  // A value that all but holds still gets a range anyway.
  const spread = highest - lowest > size * 1e-9 ? highest - lowest : size / 10 || 1;
  const grain = roundUp(spread / 8, [1, 2, 5]);
  const bottom = Math.floor(lowest / grain) * grain;
  const half = Math.max(1, Math.ceil((highest - bottom) / grain / 2)) * grain;
  const decimals = Math.min(6, Math.max(0, -Math.floor(Math.log10(grain))));
  /** @param {number} value */
  const spell = (value) => (size < 1e6 ? quantity(value, "", decimals) : compact(value));
  return { bottom, top: bottom + 2 * half, spell };
}
