// Opens and closes the panel of a zone or a point.
/** @import { Changes } from "../core/address.js" */
/** @import { Place } from "./shape.js" */
import { go } from "../core/address.js";
import { byId } from "../core/dom.js";
import { closeVehicle } from "../fleet/picking.js";
import { NO_PLACE, spellPoint } from "./question.js";

/** @param {Changes} changes */
function openPlace(changes) {
  go(changes);
  // On a narrow screen an open vehicle would cover the answer.
  if (!byId("place").offsetParent) closeVehicle();
  byId("place-name").focus();
}

/** @param {string} zone */
export const askAboutZone = (zone) => openPlace({ ...NO_PLACE, zone });

/**
 * Ends the search that found it, which would hide the vehicles. With no camera, the map moves there.
 * @param {string} zone
 */
export const goToZone = (zone) => openPlace({ ...NO_PLACE, zone, q: null, at: null });

/** @param {Place} point */
export const askWhoWasAt = (point) =>
  openPlace({ zone: null, near: spellPoint(point), ask: "visits" });

/** @param {Place} point */
export const askWhoIsNear = (point) => openPlace({ ...NO_PLACE, near: spellPoint(point) });

export const closePlace = () => go({ ...NO_PLACE, since: null, until: null });
