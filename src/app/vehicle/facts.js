/** @import { Fix } from "../core/types.js" */
/** @import { Vehicle } from "../fleet/fleet.js" */
/** @import { TrackPoint } from "./track.js" */
import { byId, element, setChildren, setFacts, setText } from "../core/dom.js";
import { ago, coordinates, dotted, heading, speed } from "../core/format.js";
import { moment, secondsSince } from "../core/time.js";
import { STATES, stateIcon } from "../fleet/states.js";
import { sensorFacts } from "./sensors.js";

const OLD_FIX_MS = 5 * 60_000;

/** @param {number | undefined} time */
const when = (time) =>
  time === undefined ? "Never" : dotted(ago(secondsSince(time)), moment(time));

/** @param {Vehicle} vehicle */
function explain({ state, fixTime, lastSeen = 0 }) {
  if (state === "held")
    return "Its fixes are held until it is approved with “trackyard devices approve”.";
  if (state === "catching_up") return "It is sending fixes that it stored while out of contact.";
  if (state !== "offline" && lastSeen - (fixTime ?? 0) > OLD_FIX_MS) {
    return "It is in contact, but has no recent GPS position.";
  }
  return "";
}

/**
 * Shows who a vehicle is and how it is doing now.
 * @param {string} id
 * @param {Vehicle | undefined} vehicle
 * @param {boolean} registerLoaded
 */
export function renderFacts(id, vehicle, registerLoaded) {
  const { label = id, group, model, place } = vehicle ?? {};
  setText(byId("vehicle-name"), label);
  setText(byId("vehicle-details"), dotted(label !== id && id, group, model));
  byId("follow").hidden = !place;

  const unknown = registerLoaded ? "The register has no vehicle with this id." : "";
  setText(byId("vehicle-note"), vehicle ? explain(vehicle) : unknown);
  setChildren(
    byId("vehicle-state"),
    vehicle ? [stateIcon(vehicle.state), element("span", {}, STATES[vehicle.state].label)] : [],
  );
  const motion = dotted(
    place?.speedKmh != null && speed(place.speedKmh),
    place?.heading != null && heading(place.heading),
  );
  setFacts(byId("vehicle-facts"), [
    [vehicle?.state === "offline" ? "Last speed" : "Speed", motion],
    ["Last fix", vehicle && when(vehicle.fixTime)],
    ["Last contact", vehicle && when(vehicle.lastSeen)],
    ["Position", place && coordinates(place)],
  ]);
}

/**
 * Shows the sensor values at the playhead, or else the latest.
 * @param {Fix | null} latest
 * @param {TrackPoint | null} playhead
 */
export function renderSensors(latest, playhead) {
  const fix = playhead?.fix ?? latest;
  setText(
    byId("sensors-title"),
    playhead ? `Sensors at ${moment(Date.parse(playhead.fix.time))}` : "Sensors",
  );
  setFacts(byId("sensors"), fix ? sensorFacts(fix) : []);
  byId("sensors-section").hidden = byId("sensors").children.length === 0;
}
