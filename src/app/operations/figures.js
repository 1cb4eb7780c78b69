/** @import { Lane, Status } from "../core/types.js" */
import { byId, element, icon, setChildren, setFacts, setText } from "../core/dom.js";
import { bytes, count, counted, dotted, duration } from "../core/format.js";
import { moment, timeZone } from "../core/time.js";

/** @type {Record<string, string>} */
const ALARM_TITLES = {
  live_lag: "Live fixes are late",
  backlog_growing: "The backlog is growing",
  lane_full: "A lane is full",
  lane_paused: "A lane is paused",
  disk_low: "The disk is nearly full",
  store_failing: "The store is failing",
  dead_letter_spike: "Dead letters are rising",
  breaker_open: "Queries are being turned away",
  clock_skew: "The server's clock looks wrong",
  segment_damaged: "A stored file is damaged",
  data_lost: "Stored data was lost",
};

const BREAKER_STATES = {
  closed: "Closed: queries run",
  open: "Open: only saved answers",
  half_open: "Half open: testing the store",
};

/** @param {Status["alarms"]} alarms */
function renderAlarms(alarms) {
  const items = alarms.map(({ name, since, message }) =>
    element(
      "li",
      { class: "raised" },
      icon("warning"),
      element("strong", {}, ALARM_TITLES[name] ?? name),
      element("small", {}, dotted(name, `since ${moment(Date.parse(since))}`)),
      element("p", {}, message),
    ),
  );
  const calm = element("li", {}, icon("check"), element("strong", {}, "No alarms"));
  setChildren(byId("alarms"), items.length > 0 ? items : [calm]);
}

/** @param {Lane} lane */
const laneRoom = (lane) => `${bytes(lane.bytes)} of ${bytes(lane.limit_bytes)}`;

/** @param {Lane} lane */
const laneState = (lane) =>
  dotted(lane.paused ? "Paused" : "Running", `${count(lane.depth)} waiting`);

/** @param {number | null} days */
function spellDays(days) {
  if (days == null) return "No forecast";
  if (days > 3650) return "Over 10 years";
  return days < 1 ? "Under a day" : counted(Math.floor(days), "day");
}

/** @param {Status["history"]} history */
function spellCatchingUp({ devices_catching_up: devices, complete_in_seconds: seconds }) {
  if (devices === 0) return "no vehicle catching up";
  return dotted(
    `${count(devices)} catching up`,
    seconds != null && `about ${duration(seconds)} left`,
  );
}

/** @param {Status} status */
export function renderFigures({ version, alarms, lanes, history, devices, store, cache }) {
  const { live, backfill } = lanes;
  const free = store.free_bytes != null && bytes(store.free_bytes);
  setText(byId("server-summary"), dotted(`Trackyard ${version}`, `times in ${timeZone()}`));
  renderAlarms(alarms);
  setFacts(byId("operations-totals"), [
    ["Live age", `${live.age_seconds.toFixed(1)} s`, `${count(live.in_per_second)} fixes a second`],
    ["Backfill waiting", count(backfill.depth), spellCatchingUp(history)],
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
