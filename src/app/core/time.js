// Times follow the server's clock and the depot's zone, whatever the browser's own may be.
import { Signal } from "./signal.js";

const DAY_MS = 86_400_000;
/** No zone has moved its clocks back by more, since trackers have existed. */
const LONGEST_REPEAT_MS = 3 * 3_600_000;
const INSTANT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)(\.\d+)?(Z|[-+ ]\d\d:\d\d)?$/i;
let serverAheadMs = 0;
let wallClock = wallClockIn("UTC");

/** @param {string} timeZone */
function wallClockIn(timeZone) {
  // Swedish writes dates as ISO 8601 does.
  return new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
}

/** @param {string} name An IANA name. One that the browser does not know leaves UTC in force. */
function setTimeZone(name) {
  try {
    wallClock = wallClockIn(name);
  } catch {
    wallClock = wallClockIn("UTC");
  }
}

export const timeZone = () => wallClock.resolvedOptions().timeZone;

/** The date at the depot. Whatever depends on which day it is watches this. */
export const today = new Signal("");

/**
 * @param {string} serverTime
 * @param {string} zone
 */
export function startClock(serverTime, zone) {
  setTimeZone(zone);
  setClock(serverTime);
  setInterval(() => today.set(dateOf(now())), 1000);
}

/** @param {string} serverTime */
export function setClock(serverTime) {
  serverAheadMs = Date.parse(serverTime) - Date.now();
  today.set(dateOf(now()));
}

export const now = () => Date.now() + serverAheadMs;

/** @param {number} time */
export const secondsSince = (time) => (now() - time) / 1000;

/**
 * @param {number} time
 * @returns {string} YYYY-MM-DDTHH:MM:SS at the depot.
 */
export const toWallTime = (time) => wallClock.format(time).replace(" ", "T");

/** @param {number} time */
export const toWallMinute = (time) => toWallTime(time).slice(0, 16);

/**
 * How far the depot's clocks are ahead of UTC.
 * @param {number} time
 */
const offsetAt = (time) => Date.parse(`${toWallTime(time)}Z`) - Math.floor(time / 1000) * 1000;

/**
 * The instants at which the depot's clocks show a time, in order: two in a repeated hour, and none
 * in a skipped one.
 * @param {string} wallTime
 */
function instantsOf(wallTime) {
  const asUtc = Date.parse(`${wallTime}Z`);
  const offsets = new Set([offsetAt(asUtc - DAY_MS), offsetAt(asUtc + DAY_MS)]);
  const inForce = [...offsets].filter((offset) => offsetAt(asUtc - offset) === offset);
  return inForce.map((offset) => asUtc - offset);
}

/**
 * A time in a skipped hour is read by the clock before the change, so it stays on its date.
 * @param {string} wallTime YYYY-MM-DDTHH:MM at the depot.
 * @param {"first" | "last"} repeated Which is meant, in a repeated hour.
 */
export function fromWallTime(wallTime, repeated = "first") {
  const asUtc = Date.parse(`${wallTime}Z`);
  const shown = instantsOf(wallTime).at(repeated === "first" ? 0 : -1);
  return shown ?? asUtc - offsetAt(asUtc - DAY_MS);
}

/** @param {string} date */
export const startOfDay = (date) => fromWallTime(`${date}T00:00`);

/** @param {number} time */
export const dateOf = (time) => toWallTime(time).slice(0, 10);

/** No fix is older, and a year that is typed as "24" must not pass for one. */
export const DATE_LIMITS = { min: "1995-01-01", max: "2999-12-31" };

/** @param {string} text */
export function isDate(text) {
  if (text < DATE_LIMITS.min || text > DATE_LIMITS.max) return false;
  // Date.parse takes 30 February for a day in March.
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
}

/**
 * @param {string} text RFC 3339. Without a zone, it is a time at the depot.
 * @returns {number} NaN if it is no time.
 */
export function parseInstant(text = "") {
  const [, date = "", clock, fraction = "", zone] = INSTANT.exec(text) ?? [];
  const wallTime = `${date}T${clock}${fraction}`;
  if (!isDate(date) || isNaN(Date.parse(`${wallTime}Z`))) return NaN;
  if (!zone) return fromWallTime(wallTime);
  // In an address, a plus sign reads as a space.
  return Date.parse(wallTime + zone.replace(" ", "+").toUpperCase());
}

/** @param {number} time */
export const toInstant = (time) => new Date(time).toISOString().replace(".000", "");

/**
 * @param {string} date
 * @param {number} days
 */
export const addDays = (date, days) =>
  new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);

/**
 * @param {string} month YYYY-MM
 * @param {number} months
 */
export function addMonths(month, months) {
  const first = new Date(`${month}-01`);
  first.setUTCMonth(first.getUTCMonth() + months);
  return first.toISOString().slice(0, 7);
}

/**
 * @param {string} date
 * @param {Intl.DateTimeFormatOptions} options
 */
export const spellDate = (date, options) =>
  new Date(date).toLocaleDateString("en-GB", { ...options, timeZone: "UTC" });

/** @param {number} time */
export const dayAndMonth = (time) => spellDate(dateOf(time), { day: "numeric", month: "short" });

/**
 * The zone's name, such as " CEST", for a time in the repeated hour; or else nothing.
 * @param {number} time
 */
function zoneIfRepeated(time) {
  const isNearChange = offsetAt(time - LONGEST_REPEAT_MS) > offsetAt(time + LONGEST_REPEAT_MS);
  if (!isNearChange || instantsOf(toWallTime(time)).length < 2) return "";
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: timeZone(), timeZoneName: "short" });
  return ` ${format.formatToParts(time).find(({ type }) => type === "timeZoneName")?.value}`;
}

/** @param {number} time */
export const clockTime = (time) => toWallTime(time).slice(11, 16) + zoneIfRepeated(time);

/** @param {number} time */
export const exactTime = (time) => toWallTime(time).slice(11) + zoneIfRepeated(time);

/**
 * The time of day, after the date unless that is today.
 * @param {number} time
 */
export function moment(time) {
  const date = dateOf(time);
  if (date === today.value) return exactTime(time);
  const year = date.slice(0, 4) === today.value.slice(0, 4) ? "" : ` ${date.slice(0, 4)}`;
  return `${dayAndMonth(time)}${year}, ${exactTime(time)}`;
}

/**
 * @param {{start: number, end: number}} span
 * @param {boolean} withDate
 */
export function spellSpan({ start, end }, withDate) {
  const from = withDate ? `${dayAndMonth(start)}, ${clockTime(start)}` : clockTime(start);
  if (start === end) return from;
  // Midnight belongs to the day that it ends.
  if (dateOf(start) !== dateOf(end - 1)) return `${from} – ${dayAndMonth(end)}, ${clockTime(end)}`;
  return `${from}–${dateOf(start) === dateOf(end) ? clockTime(end) : "24:00"}`;
}
