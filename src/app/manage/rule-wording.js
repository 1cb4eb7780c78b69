// What a rule is, and how it reads to somebody at the depot.
import { counted, quantity, sentences } from "../core/format.js";
import { toSpeed, units } from "../core/units.js";

/**
 * @typedef {object} SavedRule
 * @property {string} name
 * @property {string} on
 * @property {string | null} zone
 * @property {string | null} group
 * @property {number | null} over In km/h, or in the sensor's unit.
 * @property {number | null} under
 * @property {string | null} sensor
 * @property {number | null} for_seconds
 * @property {string | null} hours
 * @property {string[]} notify
 * @property {string} version
 */

/** Each kind, as the end of "When a vehicle…". */
export const TRIGGERS = new Map([
  ["zone_entered", "Enters a zone"],
  ["zone_left", "Leaves a zone"],
  ["speeding", "Goes too fast"],
  ["idling", "Stands with the engine on"],
  ["out_of_hours", "Is driven outside working hours"],
  ["silent", "Stops reporting"],
  ["sensor", "Has a sensor past a limit"],
  ["sos", "Sends an SOS"],
  ["crash", "Reports a crash"],
  ["power_cut", "Loses power to its tracker"],
  ["towed", "Is towed"],
  ["alarm", "Sends any other alarm"],
]);

export const TIME_UNITS = [
  { name: "second", seconds: 1 },
  { name: "minute", seconds: 60 },
  { name: "hour", seconds: 3600 },
  { name: "day", seconds: 86_400 },
];

/**
 * The largest that a time is a whole number of.
 * @param {number} seconds
 */
export const timeUnitOf = (seconds) =>
  TIME_UNITS.findLast((unit) => seconds > 0 && seconds % unit.seconds === 0) ?? TIME_UNITS[0];

/** @param {number} seconds */
export function spellTime(seconds) {
  const unit = timeUnitOf(seconds);
  return counted(seconds / unit.seconds, unit.name);
}

/** @param {string} kind */
export const isCrossingKind = (kind) => kind === "zone_entered" || kind === "zone_left";

/**
 * In the depot's units, as the list and the form both show it.
 * @param {number} kmh
 */
export const shownSpeed = (kmh) => Number(toSpeed(kmh).toFixed(1));

/** @param {SavedRule} rule */
function describeTrigger({ on, zone, over, under, sensor }) {
  if (isCrossingKind(on))
    return `${on === "zone_left" ? "Leaves" : "Enters"} ${zone ?? "any zone"}`;
  if (on === "speeding") return `Goes over ${quantity(shownSpeed(over ?? 0), units.speed)}`;
  if (on !== "sensor") return TRIGGERS.get(on) ?? on;
  const limits = [over !== null && `over ${over}`, under !== null && `under ${under}`];
  return `Has ${sensor} ${limits.filter(Boolean).join(" or ")}`;
}

/** @param {SavedRule} rule */
export function describeRule(rule) {
  const { for_seconds } = rule;
  return sentences(describeTrigger(rule), for_seconds ? `for ${spellTime(for_seconds)}` : "");
}

/**
 * Where and when it holds.
 * @param {SavedRule} rule
 */
export function describeLimits({ on, zone, hours }) {
  const limits = [
    zone && !isCrossingKind(on) && `Only in ${zone}`,
    hours && `${on === "out_of_hours" ? "Working hours:" : "Only"} ${hours}`,
  ];
  return limits.flatMap((limit) => limit || []);
}
