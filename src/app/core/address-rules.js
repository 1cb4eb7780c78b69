// The dates and times in an address: which are sound, and which it must have.
/** @import { Changes, Params, View } from "./address.js" */
import { periodOf } from "./period.js";
import { dateOf, isDate, parseInstant, toInstant, today } from "./time.js";

/** @typedef {{isSound: (text: string) => boolean, example: string}} Kind */

/** @type {Kind} */
const DATE = { isSound: isDate, example: "a date such as 2026-03-01" };
/** @type {Kind} */
const MONTH = { isSound: (text) => isDate(`${text}-01`), example: "a month such as 2026-03" };
/** @type {Kind} */
const TIME = {
  isSound: (text) => !isNaN(parseInstant(text)),
  example: "a time such as 2026-03-01T08:00:00Z",
};
const KINDS = {
  day: DATE,
  date: DATE,
  first: DATE,
  last: DATE,
  month: MONTH,
  from: TIME,
  to: TIME,
  time: TIME,
  since: TIME,
  until: TIME,
};
/** Milliseconds since 1970, as programs write them. Fewer digits would be a time before any fix. */
const MILLISECONDS = /^\d{12,14}$/;

/**
 * Rewrites times that are in milliseconds, so that the rest of the app meets one spelling.
 * @param {Params} params
 */
function spellOutTimes(params) {
  for (const [name, kind] of Object.entries(KINDS)) {
    const text = params[name] ?? "";
    if (kind === TIME && MILLISECONDS.test(text)) params[name] = toInstant(Number(text));
  }
}

/**
 * Removes what cannot be meant.
 * @param {Params} params
 * @returns {string[]} Why.
 */
function dropUnsound(params) {
  const faults = [];
  for (const [name, { isSound, example }] of Object.entries(KINDS)) {
    const text = params[name];
    if (text === undefined || isSound(text)) continue;
    faults.push(`“${name}=${text.slice(0, 40)}” is not ${example}`);
    delete params[name];
  }
  const { from, to, first, last, since, until } = params;
  if ((from || to) && !(parseInstant(from) < parseInstant(to))) {
    faults.push("its range needs a “from” and a later “to”");
    delete params.from;
    delete params.to;
  }
  if ((first || last) && !(first && last && first <= last)) {
    faults.push("its range needs a “first” and a “last” day, in that order");
    delete params.first;
    delete params.last;
  }
  if ((since || until) && !(parseInstant(since) < parseInstant(until))) {
    faults.push("its visits need a “since” and a later “until”");
    delete params.since;
    delete params.until;
  }
  return faults;
}

/**
 * Names the day that is shown, so that a link means the same tomorrow.
 * @param {View} view
 * @param {Params} params
 */
function addPeriod(view, params) {
  const { vehicle, from, time, month, first } = params;
  if (view === "map" && vehicle && !from) {
    params.day ??= time ? dateOf(parseInstant(time)) : today.value;
  }
  if (view === "map" && params.ask === "visits") {
    // The period of the route that is on the map, or else today.
    const { start, end } = periodOf(params);
    params.since ??= toInstant(start);
    params.until ??= toInstant(end);
  }
  const isByDays = view === "reports" || view === "logbook" || view === "events";
  if (isByDays && !month && !first) params.date ??= today.value;
}

/**
 * @param {View} view
 * @param {Changes} given
 * @returns {{params: Params, problem: string}}
 */
export function applyRules(view, given) {
  /** @type {Params} */
  const params = {};
  for (const [name, value] of Object.entries(given)) if (value) params[name] = value;
  spellOutTimes(params);
  const faults = dropUnsound(params);
  addPeriod(view, params);
  if (params.time) {
    const { start, end } = periodOf(params);
    const time = parseInstant(params.time);
    if (time < start || time >= end) {
      faults.push("its time is outside its day or range");
      delete params.time;
    }
  }
  const problem = faults.length > 0 ? `Part of this link was ignored: ${faults.join("; ")}.` : "";
  return { params, problem };
}

/**
 * A view of today moves on to the new day, unless a moment of the old one is being looked at.
 * @param {Params} params
 * @param {string} ended
 * @param {string} begun
 * @returns {Changes}
 */
export function afterMidnight({ day, date, time }, ended, begun) {
  return {
    day: day === ended && !time ? begun : day,
    date: date === ended ? begun : date,
  };
}
