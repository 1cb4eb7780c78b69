// The address bar holds the view, as in #/map?at=43.77,11.25,13&vehicle=van-1&day=2026-03-01.
import { Signal } from "./signal.js";

export const VIEWS = /** @type {const} */ (["map", "logbook", "reports", "operations"]);

/**
 * @typedef {typeof VIEWS[number]} View
 * @typedef {{view: View, params: Record<string, string | undefined>}} Address
 * @typedef {Record<string, string | null | undefined>} Changes An empty value removes a parameter.
 */

/** @returns {Address} */
function read() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return {
    view: VIEWS.find((view) => view === path) ?? "map",
    params: Object.fromEntries(new URLSearchParams(query)),
  };
}

export const address = new Signal(read());
addEventListener("popstate", () => address.set(read()));

/**
 * @param {Changes} changes
 * @param {View} view
 */
export function linkTo(changes, view = address.value.view) {
  const query = Object.entries({ ...address.value.params, ...changes })
    .flatMap(([name, value]) =>
      value ? `${encodeURIComponent(name)}=${encodeURIComponent(value)}` : [],
    )
    .join("&")
    .replaceAll("%2C", ",")
    .replaceAll("%3A", ":");
  return query ? `#/${view}?${query}` : `#/${view}`;
}

/**
 * Makes a step that the Back button undoes.
 * @param {Changes} changes
 */
export function go(changes) {
  if (linkTo(changes) !== location.hash) history.pushState(null, "", linkTo(changes));
  address.set(read());
}

/**
 * Changes the address in place, for things that change by the second.
 * @param {Changes} changes
 */
export function amend(changes) {
  history.replaceState(null, "", linkTo(changes));
  address.set(read());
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
