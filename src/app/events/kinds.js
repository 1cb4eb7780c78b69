/** @import { FleetEvent } from "../core/types.js" */

/** What each kind of event is called. */
export const KIND_LABELS = new Map([
  ["sos", "SOS"],
  ["crash", "Crash"],
  ["power_cut", "Power cut"],
  ["towed", "Towed"],
  ["alarm", "Other alarm"],
  ["zone_entered", "Entered a zone"],
  ["zone_left", "Left a zone"],
  ["speeding", "Speeding"],
  ["idling", "Idling"],
  ["sensor", "Sensor"],
  ["out_of_hours", "Out of hours"],
  ["silent", "Silent"],
]);

/** These stay on the banner until they are acknowledged. */
export const URGENT_KINDS = ["sos", "crash", "power_cut"];
/** A tracker reports these itself, so they need no rule. */
export const ALARM_KINDS = [...URGENT_KINDS, "towed", "alarm"];
const LASTING_KINDS = ["speeding", "idling", "sensor", "out_of_hours", "silent"];

/** @param {FleetEvent} event */
export const isUrgent = ({ kind }) => URGENT_KINDS.includes(kind);

/** @param {FleetEvent} event */
export const isCrossing = ({ kind }) => kind === "zone_entered" || kind === "zone_left";

/** @param {FleetEvent} event */
export const isOngoing = ({ kind, end }) => LASTING_KINDS.includes(kind) && end === null;
