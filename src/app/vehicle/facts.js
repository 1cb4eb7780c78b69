/** @import { Fix, Problem } from "../core/types.js" */
/** @import { Fleet, Vehicle } from "../fleet/fleet.js" */
/** @import { Moment } from "./track.js" */
import { byId, element, setChildren, setFacts, setText } from "../core/dom.js";
import { ago, coordinates, dotted, heading, speed } from "../core/format.js";
import { moment, secondsSince, spellDate } from "../core/time.js";
import { hasRetired } from "../fleet/catalogue.js";
import { STATES, stateIcon } from "../fleet/states.js";
import { sensorFacts } from "./sensors.js";

/** @param {number | undefined} time */
const when = (time) =>
  time === undefined ? "Never" : dotted(ago(secondsSince(time)), moment(time));

/**
 * @param {Vehicle} vehicle
 * @param {Problem[]} problems
 */
function explain({ state }, problems) {
  // These give their own account of why its fixes are old.
  const isExplained = problems.some(({ cause }) =>
    ["old_positions", "wrong_clock"].includes(cause),
  );
  if (state !== "catching_up" || isExplained) return "";
  return "It is sending fixes that it stored while out of contact.";
}

/**
 * What the problems leave unsaid.
 * @param {Fleet} fleet
 * @param {string} subject
 * @param {Problem[]} problems
 */
function noteOn(fleet, subject, problems) {
  const vehicle = fleet.find(subject);
  const tracker = fleet.catalogue.value.trackers.get(subject);
  const record = fleet.catalogue.value.vehicles.get(subject);
  if (tracker?.retired) return "This tracker is in a retired vehicle.";
  if (tracker?.vehicle) {
    return `This tracker is now in ${tracker.vehicle}. The history below is the tracker's own, whichever vehicle it was in.`;
  }
  if (record && hasRetired(record)) {
    return `It was retired on ${spellDate(record.retired ?? "", { dateStyle: "long" })}.`;
  }
  if (vehicle?.lacksTracker) return "It has no tracker now.";
  if (vehicle) return explain(vehicle, problems);
  if (problems.some(({ cause }) => cause === "unknown_id")) return "";
  return fleet.registerLoaded ? "The register has no vehicle with this id or name." : "";
}

/**
 * Shows who a vehicle is.
 * @param {Fleet} fleet
 * @param {string} subject
 * @param {Problem[]} problems Those that are shown beside it.
 */
export function renderIdentity(fleet, subject, problems) {
  const { trackers, vehicles } = fleet.catalogue.value;
  const vehicle = fleet.find(subject);
  const tracker = trackers.get(vehicle?.id ?? subject);
  const record = trackers.has(subject) ? undefined : vehicles.get(subject);
  const label = record?.name || tracker?.name || subject;
  const id = tracker?.device;
  const group = vehicle?.group ?? record?.group;
  setText(byId("vehicle-name"), label);
  setText(byId("vehicle-details"), dotted(label !== id && id, group, tracker?.model));
  setText(byId("vehicle-note"), noteOn(fleet, subject, problems));
  setFacts(byId("vehicle-fields"), Object.entries(record?.fields ?? {}));
}

/**
 * Shows how a vehicle is doing now.
 * @param {Vehicle | undefined} vehicle
 * @param {Fix | null} latest
 */
export function renderFacts(vehicle, latest) {
  const tracked = vehicle?.lacksTracker ? undefined : vehicle;
  const place = tracked?.place;
  byId("vehicle-status").hidden = !tracked;
  byId("follow").hidden = !place;
  setChildren(
    byId("vehicle-state"),
    tracked ? [stateIcon(tracked.state), element("span", {}, STATES[tracked.state].label)] : [],
  );
  const motion = dotted(
    tracked?.speedKmh != null && speed(tracked.speedKmh),
    place?.heading != null && heading(place.heading),
  );
  const driver = latest?.sensors?.driver;
  const isOffline = tracked?.state === "offline";
  setFacts(byId("vehicle-facts"), [
    [isOffline ? "Last driver" : "Driver", typeof driver === "string" && driver],
    [isOffline ? "Last speed" : "Speed", motion],
    ["Last fix", tracked && when(tracked.fixTime)],
    ["Last contact", tracked && when(tracked.lastSeen)],
    ["Position", place && coordinates(place)],
  ]);
}

/**
 * Shows the sensor values at the playhead, or else the latest.
 * @param {Fleet} fleet
 * @param {Fix | null} latest
 * @param {Moment | null} playhead
 */
export function renderSensors(fleet, latest, playhead) {
  // Until the sensors are known, a raw number cannot be told from a readable one.
  const fix = fleet.registerLoaded && (playhead ? playhead.fix : latest);
  setText(
    byId("sensors-title"),
    playhead?.fix ? `Sensors at ${moment(Date.parse(playhead.fix.time))}` : "Sensors",
  );
  setFacts(byId("sensors"), fix ? sensorFacts(fix, fleet.catalogue.value) : []);
  byId("sensors-section").hidden = byId("sensors").children.length === 0;
}
