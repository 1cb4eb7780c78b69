// What the Events page, the timeline and the banner all say of an event.
/** @import { FleetEvent } from "../core/types.js" */
import { moment } from "../core/time.js";
import { isOngoing } from "./kinds.js";

/** @param {FleetEvent} event */
export const spanOf = ({ time, end }) => ({
  start: Date.parse(time),
  end: Date.parse(end ?? time),
});

/** @param {FleetEvent} event */
export const pointOf = ({ lat, lon }) => (lat === null || lon === null ? null : { lat, lon });

/**
 * A place from before the event says how old it is.
 * @param {FleetEvent} event
 */
export function placeOf({ place, time, position_time }) {
  if (!place) return "No position known";
  const placedAt = Date.parse(position_time ?? time);
  return placedAt < Date.parse(time) ? `${place} (last known, ${moment(placedAt)})` : place;
}

/**
 * What a reader should know beside the summary.
 * @param {FleetEvent} event
 */
export function marksOf(event) {
  const marks = [
    isOngoing(event) && "ongoing",
    event.time_unknown && "true time unknown",
    event.late && "late",
    event.acknowledged && "acknowledged",
  ];
  return marks.flatMap((mark) => mark || []);
}
