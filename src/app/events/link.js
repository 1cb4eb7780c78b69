/** @import { FleetEvent } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
import { linkTo } from "../core/address.js";
import { NO_PERIOD } from "../core/period.js";
import { NO_PLACE } from "../places/question.js";
import { pointOf } from "./wording.js";

/** As in the links that alerts carry. */
const EVENT_ZOOM = 16;

/**
 * To the event's vehicle on the map, at that moment.
 * @param {FleetEvent} event
 * @param {Catalogue} catalogue
 */
export function linkToEvent(event, catalogue) {
  const point = pointOf(event);
  const at = point && `${point.lat.toFixed(5)},${point.lon.toFixed(5)},${EVENT_ZOOM}`;
  const vehicle = catalogue.subjectOf(event, Date.parse(event.time));
  return linkTo({ ...NO_PERIOD, ...NO_PLACE, vehicle, time: event.time, at }, "map");
}
