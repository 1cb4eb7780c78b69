/** @import { DepotStatus, Lane, Status } from "../core/types.js" */
import { byId, setFacts, setText } from "../core/dom.js";
import { bytes, count, counted, dotted, duration } from "../core/format.js";
import { clockTime, timeZone } from "../core/time.js";
import { secondsToComplete } from "../shell/forecast.js";

const BREAKER_STATES = {
  closed: "Closed: queries run",
  open: "Open: only saved answers",
  half_open: "Half open: testing the store",
};

/** @param {Lane} lane */
const laneRoom = (lane) => `${bytes(lane.bytes)} of ${bytes(lane.limit_bytes)}`;

/** @param {Lane} lane */
const laneState = (lane) =>
  dotted(
    lane.paused ? "Paused" : "Running",
    `${count(lane.depth)} waiting`,
    lane.refusing && "refusing fixes",
  );

/** @param {number | null} days */
function spellDays(days) {
  if (days == null) return "No forecast";
  if (days > 3650) return "Over 10 years";
  return days < 1 ? "Under a day" : counted(Math.floor(days), "day");
}

/** @param {DepotStatus} status */
function spellFinish(status) {
  if (status.lanes.backfill.paused) return "paused, so no finish time";
  const seconds = secondsToComplete(status);
  if (!seconds) return "no finish time yet";
  const finish = Date.parse(status.now) + seconds * 1000;
  return `about ${duration(seconds)} left, done by ${clockTime(Math.ceil(finish / 60_000) * 60_000)}`;
}

/** @param {DepotStatus} status */
function spellCatchingUp(status) {
  const devices = status.history.devices_catching_up;
  if (devices === 0 && status.lanes.backfill.depth === 0) return "no vehicle catching up";
  return dotted(devices > 0 && `${count(devices)} catching up`, spellFinish(status));
}

/** @param {Status} status */
export function renderSummary({ version }) {
  setText(byId("server-summary"), dotted(`Trackyard ${version}`, `times in ${timeZone()}`));
}

/** @param {Status} status */
export function renderGroupFigures({ devices, history }) {
  setFacts(byId("operations-totals"), [
    ["Vehicles online", count(devices.online), `of ${count(devices.total)} in your groups`],
    ["Catching up", count(history.devices_catching_up), "sending fixes that they had stored"],
  ]);
}

/** @param {DepotStatus} status */
export function renderFigures(status) {
  const { lanes, devices, store, cache } = status;
  const { live, backfill } = lanes;
  const free = store.free_bytes != null && bytes(store.free_bytes);
  setFacts(byId("operations-totals"), [
    ["Live age", `${live.age_seconds.toFixed(1)} s`, `${count(live.in_per_second)} fixes a second`],
    ["Backfill waiting", count(backfill.depth), spellCatchingUp(status)],
    [
      "Vehicles online",
      count(devices.online),
      dotted(`of ${count(devices.total)}`, devices.held > 0 && `${count(devices.held)} held`),
    ],
    ["Until the disk is full", spellDays(store.days_until_full), free ? `${free} free` : ""],
  ]);
  setFacts(byId("lane-facts"), [
    ["Live", laneState(live)],
    ["Live size", laneRoom(live)],
    ["Backfill", laneState(backfill)],
    ["Backfill size", laneRoom(backfill)],
    ["Backfill age", duration(backfill.age_seconds)],
  ]);
  setFacts(byId("disk-facts"), [
    ["Fixes stored", count(store.fixes)],
    ["Size", bytes(store.bytes)],
    ["Segments", count(store.segments)],
    ["Free", free],
    ["Until full", spellDays(store.days_until_full)],
  ]);
  setFacts(byId("cache-facts"), [
    ["Breaker", BREAKER_STATES[cache.breaker]],
    ["Hits", count(cache.hits)],
    ["Loads", count(cache.loads)],
    ["Coalesced", count(cache.coalesced)],
    ["Early refreshes", count(cache.early_refreshes)],
    ["Stale answers", count(cache.stale_served)],
  ]);
}
