// A zone's outline while it is being drawn. Each change makes a new draft, so Undo keeps the old.
// Every part and hole of a zone is in its draft, so that saving loses none.
/** @import { ZoneRecord } from "../core/types.js" */
/** @import { Place } from "../places/shape.js" */
import { longitudeNear } from "../map/mercator.js";
import { Shape } from "../places/shape.js";

/**
 * @typedef {{kind: "circle", centre: Place | null, radiusM: number}} Circle
 *
 * @typedef {object} Polygon
 * @property {"polygon"} kind
 * @property {Place[][][]} parts Each is an outline and then its holes. No ring repeats a corner.
 * @property {boolean} isOpen Its one ring is still being drawn.
 *
 * @typedef {Circle | Polygon} Draft
 * @typedef {{part: number, ring: number, index: number}} Corner
 * @typedef {Pick<ZoneRecord, "geometry" | "radius_m">} Outline
 */

export const LEAST_CORNERS = 3;
export const RADIUS_LIMITS_M = { least: 1, most: 500_000 };
const USUAL_RADIUS_M = 100;

/**
 * @param {Draft["kind"]} kind
 * @returns {Draft}
 */
export function emptyDraft(kind) {
  if (kind === "circle") return { kind, centre: null, radiusM: USUAL_RADIUS_M };
  return { kind, parts: [[[]]], isOpen: true };
}

/** @param {GeoJSON.Position} position */
const toPlace = ([lon, lat]) => ({ lat, lon });

/** @param {Place} place */
const toPosition = ({ lat, lon }) => [lon, lat];

/**
 * @param {Outline} outline
 * @returns {Draft}
 */
export function draftOf({ geometry, radius_m }) {
  if (geometry.type === "Point") {
    return { kind: "circle", centre: toPlace(geometry.coordinates), radiusM: radius_m ?? 0 };
  }
  const polygons = geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates;
  const parts = polygons.map((rings) => rings.map((ring) => ring.slice(0, -1).map(toPlace)));
  return { kind: "polygon", parts, isOpen: false };
}

/** @param {Polygon} polygon */
export const countCorners = ({ parts }) => parts.flat(2).length;

/** @param {Draft} draft */
export const isEmpty = (draft) =>
  draft.kind === "circle" ? draft.centre === null : countCorners(draft) === 0;

/**
 * @param {Draft} draft
 * @param {(place: Place) => GeoJSON.Position} spell
 * @returns {Outline | null} Null while it encloses nothing.
 */
function spellOutline(draft, spell) {
  if (draft.kind === "circle") {
    if (!draft.centre) return null;
    const coordinates = spell(draft.centre);
    return { geometry: { type: "Point", coordinates }, radius_m: draft.radiusM };
  }
  if (countCorners(draft) < LEAST_CORNERS) return null;
  const coordinates = draft.parts.map((rings) =>
    rings.map((ring) => [...ring, ring[0]].map(spell)),
  );
  if (coordinates.length > 1)
    return { geometry: { type: "MultiPolygon", coordinates }, radius_m: null };
  return { geometry: { type: "Polygon", coordinates: coordinates[0] }, radius_m: null };
}

/**
 * As the server takes it, which finds for itself that an edge crosses the antimeridian.
 * @param {Draft} draft
 */
export const outlineOf = (draft) =>
  spellOutline(draft, ({ lat, lon }) => [Math.abs(lon) > 180 ? longitudeNear(lon, 0) : lon, lat]);

/** @param {Draft} draft */
export function shapeOf(draft) {
  const outline = spellOutline(draft, toPosition);
  return outline && Shape.ofZone(outline);
}

/**
 * @param {Polygon} polygon
 * @param {Corner} corner
 */
export const ringOf = ({ parts }, { part, ring }) => parts[part][ring];

/**
 * @param {Polygon} polygon
 * @param {Corner} corner
 * @param {Place[]} corners
 * @returns {Polygon}
 */
function withRing(polygon, { part, ring }, corners) {
  const rings = polygon.parts[part].with(ring, corners);
  return { ...polygon, parts: polygon.parts.with(part, rings) };
}

/**
 * On the neighbour's copy of the world, so that no edge runs the long way round.
 * @param {Place} place
 * @param {Place | undefined} neighbour
 */
const beside = ({ lat, lon }, neighbour) => ({ lat, lon: longitudeNear(lon, neighbour?.lon ?? 0) });

/**
 * @param {Polygon} polygon
 * @param {Corner} corner
 * @param {Place} place
 */
export function moveCorner(polygon, corner, place) {
  const ring = ringOf(polygon, corner);
  return withRing(polygon, corner, ring.with(corner.index, beside(place, ring[corner.index])));
}

/**
 * @param {Polygon} polygon
 * @param {Corner} corner What the new one is to be.
 * @param {Place} place
 */
export function insertCorner(polygon, corner, place) {
  const ring = ringOf(polygon, corner);
  const added = beside(place, ring[corner.index - 1]);
  return withRing(polygon, corner, ring.toSpliced(corner.index, 0, added));
}

/**
 * @param {Polygon} polygon
 * @param {Corner} corner
 */
export const canRemoveCorner = (polygon, corner) =>
  polygon.isOpen || ringOf(polygon, corner).length > LEAST_CORNERS;

/**
 * @param {Polygon} polygon
 * @param {Corner} corner
 */
export const removeCorner = (polygon, corner) =>
  withRing(polygon, corner, ringOf(polygon, corner).toSpliced(corner.index, 1));
