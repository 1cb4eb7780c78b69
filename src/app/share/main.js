// The page that a share link opens: one vehicle's position, for as long as the link lasts.
/** @import { BaseMap } from "../core/types.js" */
/** @import { Shared } from "./link.js" */
/** @import { Notice } from "./page.js" */
import { setUnits } from "../core/units.js";
import { canDrawMap } from "../map/create-map.js";
import { LinkRefused, ask, hasSecret } from "./link.js";
import { NOTICES, renderNotice, renderSummary, withoutMap } from "./page.js";
import { VehicleMap } from "./vehicle-map.js";

const ASK_EVERY_MS = 3000;
const RETRY_MS = 1000;
/** A phone loses a request now and then, which is no reason to take the map away. */
const FAILURES_TO_CLEAR = 2;

const hasMap = canDrawMap();
/** @type {Shared | null} */
let shared = null;
/** @type {BaseMap | null} */
let baseMap = null;
/** @type {VehicleMap | null} */
let map = null;
/** @type {Notice | null} Set once the link is known to be of no more use. */
let ending = hasSecret ? null : NOTICES.incomplete;
let failures = 0;
let serverAheadMs = 0;

const now = () => Date.now() + serverAheadMs;
const hasExpired = () => shared !== null && now() >= Date.parse(shared.expires);

/** @param {Notice} notice */
function showInsteadOfMap(notice) {
  map?.remove();
  map = null;
  renderNotice(notice);
}

function render() {
  // By the clock too, since the server may be out of reach when the time comes.
  const over = ending ?? (hasExpired() ? NOTICES.expired : null);
  if (over) {
    renderSummary(null, now());
    showInsteadOfMap(over);
  } else if (failures >= FAILURES_TO_CLEAR) {
    renderSummary(shared && { ...shared, position: null }, now());
    showInsteadOfMap(NOTICES.unreachable);
  } else if (shared && baseMap) {
    renderSummary(shared, now());
    renderPosition(shared, baseMap);
  }
}

/**
 * @param {Shared} latest
 * @param {BaseMap} base
 */
function renderPosition({ position }, base) {
  if (!position) return showInsteadOfMap(NOTICES.noPosition);
  if (!hasMap) return showInsteadOfMap(withoutMap(position));
  renderNotice(null);
  map ??= new VehicleMap(base, position);
  return map.show(position);
}

async function load() {
  try {
    baseMap ??= await ask("map");
    /** @type {Shared} */
    const latest = await ask("shared");
    shared = latest;
    serverAheadMs = Date.parse(latest.now) - Date.now();
    setUnits(latest.units);
    failures = 0;
  } catch (error) {
    if (error instanceof LinkRefused) ending = hasExpired() ? NOTICES.expired : NOTICES.refused;
    else failures++;
  }
}

function rest() {
  const milliseconds = failures === 1 ? RETRY_MS : ASK_EVERY_MS;
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function untilShown() {
  return new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
}

// Another link that is opened in this tab differs only in its fragment, which loads nothing.
addEventListener("hashchange", () => location.reload());
setInterval(render, 1000);
render();
while (!ending) {
  await load();
  render();
  await rest();
  if (document.hidden) await untilShown();
}
