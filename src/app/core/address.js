// The address bar holds the view, as in #/map?at=43.77,11.25,13&vehicle=van-1&day=2026-03-01.
// Only this file reads or writes it, and what it publishes has passed the rules for dates and times.
import { afterMidnight, applyRules } from "./address-rules.js";
import { Signal } from "./signal.js";
import { today } from "./time.js";

export const VIEWS = /** @type {const} */ ([
  "map",
  "events",
  "logbook",
  "reports",
  "operations",
  "manage",
]);
/** Browsers refuse more than about ten. */
const MOST_WRITES_A_SECOND = 8;

/**
 * @typedef {typeof VIEWS[number]} View
 * @typedef {Record<string, string | undefined>} Params
 * @typedef {Record<string, string | null | undefined>} Changes An empty value removes a parameter.
 *
 * @typedef {object} Address
 * @property {View} view
 * @property {Params} params
 * @property {boolean} isStep It was made by `go`, so its `at` is still that of the view before.
 */

export const address = new Signal(
  /** @type {Address} */ ({ view: "map", params: {}, isStep: false }),
);
/** The parameters of the link that was last opened, as it gave them. */
export const openedLink = new Signal(/** @type {Params} */ ({}));
/** What was wrong with that link. */
export const linkProblem = new Signal("");

let writesInLastSecond = 0;

/** Needs the clock to be running. */
export function startAddress() {
  follow();
  addEventListener("popstate", follow);
  let shownAsToday = today.value;
  today.watch((date) => {
    amend(afterMidnight(address.value.params, shownAsToday, date));
    shownAsToday = date;
  });
}

function follow() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const view = VIEWS.find((each) => each === path) ?? "map";
  const given = Object.fromEntries(new URLSearchParams(query));
  const { params, problem } = applyRules(view, given);
  linkProblem.set(problem);
  address.set({ view, params, isStep: false });
  openedLink.set(given);
  write();
}

/**
 * @param {View} view
 * @param {Changes} params
 */
function spell(view, params) {
  const query = Object.entries(params)
    .flatMap(([name, value]) =>
      value ? `${encodeURIComponent(name)}=${encodeURIComponent(value)}` : [],
    )
    .join("&")
    .replaceAll("%2C", ",")
    .replaceAll("%3A", ":");
  return query ? `#/${view}?${query}` : `#/${view}`;
}

/**
 * @param {Changes} changes
 * @param {View} view
 */
export function linkTo(changes, view = address.value.view) {
  return spell(view, { ...address.value.params, ...changes });
}

/** @param {Changes} changes */
function withChanges(changes) {
  const { view, params } = address.value;
  return { view, ...applyRules(view, { ...params, ...changes }) };
}

function write() {
  if (linkTo({}) === location.hash) return;
  history.replaceState(null, "", linkTo({}));
  writesInLastSecond++;
  setTimeout(() => {
    writesInLastSecond--;
    writeUnlessTooOften();
  }, 1000);
}

function writeUnlessTooOften() {
  if (writesInLastSecond < MOST_WRITES_A_SECOND) write();
}

/**
 * Makes a step that the Back button undoes.
 * @param {Changes} changes
 */
export function go(changes) {
  const { view, params, problem } = withChanges(changes);
  write();
  if (spell(view, params) !== location.hash) history.pushState(null, "", spell(view, params));
  linkProblem.set(problem);
  address.set({ view, params, isStep: true });
}

/**
 * Changes the address in place, for things that change by the second.
 * @param {Changes} changes
 */
export function amend(changes) {
  const { view, params } = withChanges(changes);
  address.set({ view, params, isStep: false });
  writeUnlessTooOften();
}

/**
 * Calls `listener` now, and whenever the part of the address that `pick` takes changes.
 * @template T
 * @param {(address: Address) => T} pick
 * @param {(picked: T) => void} listener
 */
export function watchAddress(pick, listener) {
  /** @type {string | undefined} */
  let previous;
  address.watch(() => {
    const picked = pick(address.value);
    const key = JSON.stringify([picked]);
    if (key === previous) return;
    previous = key;
    listener(picked);
  });
}
