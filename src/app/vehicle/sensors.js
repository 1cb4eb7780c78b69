/** @import { Fact } from "../core/dom.js" */
/** @import { Fix } from "../core/types.js" */
import { compareNames, count, distance, length } from "../core/format.js";

/** @param {number} millivolts */
const volts = (millivolts) => `${(millivolts / 1000).toFixed(2)} V`;

/**
 * The attributes with a fixed meaning. Any other is shown as the tracker sent it.
 * @type {Map<string, {label: string, spell?: (value: number) => string}>}
 */
const KNOWN = new Map([
  ["alarm", { label: "Alarm" }],
  ["ignition", { label: "Ignition" }],
  ["driver", { label: "Driver" }],
  ["odometer_m", { label: "Odometer", spell: distance }],
  ["supply_mv", { label: "Supply", spell: volts }],
  ["battery_mv", { label: "Battery", spell: volts }],
  ["battery_percent", { label: "Battery charge", spell: (percent) => `${count(percent)}%` }],
  ["accuracy_m", { label: "Accuracy", spell: length }],
  ["hdop", { label: "HDOP" }],
]);

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {Fact}
 */
function attributeFact(name, value) {
  const { label = name, spell } = KNOWN.get(name) ?? {};
  if (typeof value === "boolean") return [label, value ? "On" : "Off"];
  if (typeof value === "number" && spell) return [label, spell(value)];
  return [label, typeof value === "string" ? value : JSON.stringify(value)];
}

/**
 * @param {Fix} fix
 * @returns {Fact[]}
 */
export function sensorFacts({ attributes = {}, altitude_m, satellites }) {
  const known = [...KNOWN.keys()].filter((name) => name in attributes);
  const raw = Object.keys(attributes).filter((name) => !KNOWN.has(name));
  return [
    ...known.map((name) => attributeFact(name, attributes[name])),
    ["Altitude", altitude_m != null && length(altitude_m)],
    ["Satellites", satellites != null && count(satellites)],
    ...raw.sort(compareNames).map((name) => attributeFact(name, attributes[name])),
  ];
}
