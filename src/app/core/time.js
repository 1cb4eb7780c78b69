// Times follow the server's clock and the depot's zone, whatever the browser's own may be.

const DAY_MS = 86_400_000;
let serverAheadMs = 0;
let wallClock = wallClockIn("UTC");

/** @param {string} timeZone */
function wallClockIn(timeZone) {
  // Swedish writes dates as ISO 8601 does.
  return new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
}

/** @param {string} name An IANA name. One that the browser does not know leaves UTC in force. */
export function setTimeZone(name) {
  try {
    wallClock = wallClockIn(name);
  } catch {
    wallClock = wallClockIn("UTC");
  }
}

export const timeZone = () => wallClock.resolvedOptions().timeZone;

/** @param {string} serverTime */
export function setClock(serverTime) {
  serverAheadMs = Date.parse(serverTime) - Date.now();
}

export const now = () => Date.now() + serverAheadMs;

/** @param {number} time */
export const secondsSince = (time) => (now() - time) / 1000;

/**
 * @param {number} time
 * @returns {string} YYYY-MM-DDTHH:MM:SS at the depot.
 */
export const toWallTime = (time) => wallClock.format(time).replace(" ", "T");

/** @param {string} wallTime YYYY-MM-DDTHH:MM at the depot. */
export function fromWallTime(wallTime) {
  const asUtc = Date.parse(`${wallTime}Z`);
  /** @param {number} time */
  const offsetAt = (time) => Date.parse(`${toWallTime(time)}Z`) - time;
  // Twice, because the first guess may lie across a change to or from summer time.
  return asUtc - offsetAt(asUtc - offsetAt(asUtc));
}

/** @param {number} time */
export const dateOf = (time) => toWallTime(time).slice(0, 10);

export const today = () => dateOf(now());

/** @param {string} text */
export const isDate = (text) => /^[12]\d{3}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text));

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

/** @param {number} time */
export const clockTime = (time) => toWallTime(time).slice(11, 16);

/** @param {number} time */
export const exactTime = (time) => toWallTime(time).slice(11);

/**
 * The time of day, after the date unless that is today.
 * @param {number} time
 */
export function moment(time) {
  const date = dateOf(time);
  if (date === today()) return exactTime(time);
  const year = date.slice(0, 4) === today().slice(0, 4) ? "" : ` ${date.slice(0, 4)}`;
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
