// Which points of a draft can be taken hold of, and where they are on the screen.
/** @import { Pixel } from "../map/markers.js" */
/** @import { Viewport } from "../map/mercator.js" */
/** @import { Place } from "../places/shape.js" */
/** @import { Circle, Corner, Polygon } from "./draft.js" */
/** @import { DrawingState } from "./drawing.js" */
import { mercatorX, mercatorY } from "../map/mercator.js";
import { eastOf } from "./sphere.js";

/**
 * @typedef {object} Handle
 * @property {string} key
 * @property {"centre" | "radius" | "corner" | "midpoint"} kind
 * @property {string} label
 * @property {Place} place
 * @property {Pixel} at
 * @property {Corner | null} corner For a midpoint, the corner that it would become.
 */

/** More would be a smear that nobody can pick from, and slow to move with the map. */
const MOST_CORNERS_SHOWN = 250;
/** On a shorter edge, the midpoint would be in its corners' way. */
const SHORTEST_SPLIT_PIXELS = 56;
const MARGIN_PIXELS = 20;

/**
 * @param {Place} place
 * @param {Viewport} viewport
 */
export const pixelOf = ({ lat, lon }, viewport) => ({
  left: viewport.left(mercatorX(lon)),
  top: viewport.top(mercatorY(lat)),
});

/** @param {Corner} corner */
export const keyOf = ({ part, ring, index }) => `${part}.${ring}.${index}`;

/**
 * @param {Polygon} polygon
 * @param {Corner} corner
 */
export function nameCorner({ parts }, { part, ring, index }) {
  const ofHole = ring > 0 ? ` of hole ${ring}` : "";
  const ofPart = parts.length > 1 ? ` of part ${part + 1}` : "";
  return `Corner ${index + 1}${ofHole}${ofPart}`;
}

/**
 * @param {Circle} circle
 * @param {Viewport} viewport
 * @returns {Handle[]}
 */
function circleHandles({ centre, radiusM }, viewport) {
  if (!centre) return [];
  /** @type {(kind: Handle["kind"], label: string, place: Place) => Handle} */
  const handle = (kind, label, place) => ({
    key: kind,
    kind,
    label,
    place,
    at: pixelOf(place, viewport),
    corner: null,
  });
  return [
    handle("centre", "Move the circle", centre),
    handle("radius", "Resize the circle", eastOf(centre, radiusM)),
  ];
}

/**
 * @param {Polygon} polygon
 * @param {number} part
 * @param {number} ring
 * @param {Viewport} viewport
 */
function ringHandles(polygon, part, ring, viewport) {
  const places = polygon.parts[part][ring];
  /** @type {Handle[]} */
  const handles = [];
  places.forEach((place, index) => {
    const corner = { part, ring, index };
    const at = pixelOf(place, viewport);
    const label = nameCorner(polygon, corner);
    handles.push({ key: keyOf(corner), kind: "corner", label, place, at, corner });

    const next = places[(index + 1) % places.length];
    const nextAt = pixelOf(next, viewport);
    const pixels = Math.hypot(nextAt.left - at.left, nextAt.top - at.top);
    if (polygon.isOpen || pixels < SHORTEST_SPLIT_PIXELS) return;
    const middle = { lat: (place.lat + next.lat) / 2, lon: (place.lon + next.lon) / 2 };
    handles.push({
      key: `${keyOf(corner)}+`,
      kind: "midpoint",
      label: `Add a corner after ${label.toLowerCase()}`,
      place: middle,
      at: pixelOf(middle, viewport),
      corner: { part, ring, index: index + 1 },
    });
  });
  return handles;
}

/**
 * @param {DrawingState} state
 * @param {Viewport} viewport
 * @returns {{handles: Handle[], isCrowded: boolean}} If it is crowded, only the chosen corner.
 */
export function listHandles({ draft, chosen }, viewport) {
  if (draft.kind === "circle") return { handles: circleHandles(draft, viewport), isCrowded: false };
  const chosenKey = chosen && keyOf(chosen);
  const inSight = draft.parts
    .flatMap((rings, part) => rings.flatMap((_, ring) => ringHandles(draft, part, ring, viewport)))
    .filter(({ key, at }) => key === chosenKey || viewport.shows(at.left, at.top, MARGIN_PIXELS));
  const isCrowded = inSight.filter(({ kind }) => kind === "corner").length > MOST_CORNERS_SHOWN;
  const handles = isCrowded ? inSight.filter(({ key }) => key === chosenKey) : inSight;
  return { handles, isCrowded };
}
