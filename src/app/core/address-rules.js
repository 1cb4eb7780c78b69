// The dates and times in an address: which are sound, and which it must have.
/** @import { Changes, Params, View } from "./address.js" */
import { periodOf } from "./period.js";
import { addDays, dateOf, isDate, parseInstant, startOfDay, toInstant, today } from "./time.js";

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
    params.since ??= toInstant(startOfDay(today.value));
    params.until ??= toInstant(startOfDay(addDays(today.value, 1)));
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
