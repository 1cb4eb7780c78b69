// An area in Web Mercator, 0 to 1 each way. Across the antimeridian, x runs on past 0 or 1.
/** @import { ZoneRecord } from "../core/types.js" */
import { mercatorX, mercatorY } from "../map/mercator.js";

/**
 * @typedef {{lat: number, lon: number}} Place
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point[][]} Part Its outline, and then its holes.
 * @typedef {{west: number, east: number, north: number, south: number}} Bounds
 */

export const EARTH_RADIUS_M = 6_371_009;
export const RADIANS = Math.PI / 180;
/** A larger circle is visibly not round on this projection. */
const LARGEST_ROUND_M = 5000;
const CIRCLE_CORNERS = 180;
/** An edge is straight in degrees, so a longer one is a curve on the map. */
const LONGEST_STRAIGHT_DEGREES = 0.25;
const MOST_STEPS_IN_EDGE = 32;

/** @param {Place} place */
const project = ({ lat, lon }) => ({ x: mercatorX(lon), y: mercatorY(lat) });

/** @param {GeoJSON.Position[]} corners Closed, as GeoJSON has them. */
function projectRing(corners) {
  return corners.slice(1).flatMap(([lon, lat], index) => {
    const [fromLon, fromLat] = corners[index];
    const slant = Math.min(Math.abs(lon - fromLon), Math.abs(lat - fromLat));
    const steps = Math.min(MOST_STEPS_IN_EDGE, Math.floor(slant / LONGEST_STRAIGHT_DEGREES) + 1);
    return Array.from({ length: steps }, (_, step) => {
      const part = (step + 1) / steps;
      return project({
        lat: fromLat + (lat - fromLat) * part,
        lon: fromLon + (lon - fromLon) * part,
      });
    });
  });
}

/**
 * @param {Place} centre
 * @param {number} radiusM
 */
function circleRing({ lat, lon }, radiusM) {
  const { sin, cos, asin, atan2 } = Math;
  const arc = radiusM / EARTH_RADIUS_M;
  const from = lat * RADIANS;
  return Array.from({ length: CIRCLE_CORNERS }, (_, corner) => {
    const bearing = (2 * Math.PI * corner) / CIRCLE_CORNERS;
    const to = asin(sin(from) * cos(arc) + cos(from) * sin(arc) * cos(bearing));
    const east = atan2(sin(bearing) * sin(arc) * cos(from), cos(arc) - sin(from) * sin(to));
    return project({ lat: to / RADIANS, lon: lon + east / RADIANS });
  });
}

/**
 * @param {Point[]} points
 * @returns {Bounds}
 */
function boundsAround(points) {
  const bounds = { west: Infinity, east: -Infinity, north: Infinity, south: -Infinity };
  for (const { x, y } of points) {
    bounds.west = Math.min(bounds.west, x);
    bounds.east = Math.max(bounds.east, x);
    bounds.north = Math.min(bounds.north, y);
    bounds.south = Math.max(bounds.south, y);
  }
  return bounds;
}

/**
 * @param {Point[]} ring
 * @param {Point} point
 */
function ringContains(ring, { x, y }) {
  let isInside = false;
  let from = ring[ring.length - 1];
  for (const to of ring) {
    const spansPoint = from.y > y !== to.y > y;
    if (spansPoint && x < from.x + ((to.x - from.x) * (y - from.y)) / (to.y - from.y)) {
      isInside = !isInside;
    }
    from = to;
  }
  return isInside;
}

/** For drawing and for choosing. Who is inside is for the server to say. */
export class Shape {
  /**
   * @param {Bounds} bounds
   * @param {Part[] | null} parts Null for the circle that fills its bounds.
   */
  constructor(bounds, parts) {
    this.bounds = bounds;
    this.parts = parts;
    this.middle = { x: (bounds.west + bounds.east) / 2, y: (bounds.north + bounds.south) / 2 };
    const outlines = parts?.flatMap(([outline]) => outline) ?? [];
    /** @param {number} y */
    const pointAt = (y) => outlines.find((point) => point.y === y) ?? { x: this.middle.x, y };
    this.top = pointAt(bounds.north);
    this.bottom = pointAt(bounds.south);
  }

  /**
   * @param {Place} centre
   * @param {number} radiusM
   */
  static circle(centre, radiusM) {
    if (radiusM > LARGEST_ROUND_M) return Shape.#ofParts([[circleRing(centre, radiusM)]]);
    const { x, y } = project(centre);
    const radius = radiusM / (2 * Math.PI * EARTH_RADIUS_M * Math.cos(centre.lat * RADIANS));
    const bounds = { west: x - radius, east: x + radius, north: y - radius, south: y + radius };
    return new Shape(bounds, null);
  }

  /** @param {Pick<ZoneRecord, "geometry" | "radius_m">} zone */
  static ofZone({ geometry, radius_m }) {
    if (geometry.type === "Point") {
      const [lon, lat] = geometry.coordinates;
      return Shape.circle({ lat, lon }, radius_m ?? 0);
    }
    const polygons = geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates;
    return Shape.#ofParts(polygons.map((rings) => rings.map(projectRing)));
  }

  /** @param {Part[]} parts */
  static #ofParts(parts) {
    // Parts on both sides of the antimeridian are brought together.
    const first = parts[0][0][0].x;
    for (const part of parts) {
      const turns = Math.round(first - part[0][0].x);
      if (turns !== 0) for (const point of part.flat()) point.x += turns;
    }
    return new Shape(boundsAround(parts.flatMap(([outline]) => outline)), parts);
  }

  /** Its south-west and north-east corners. */
  get corners() {
    const { west, east, north, south } = this.bounds;
    /** @type {(x: number, y: number) => Place} */
    const place = (x, y) => ({
      lat: Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIANS,
      lon: x * 360 - 180,
    });
    return [place(west, south), place(east, north)];
  }

  /** @param {Place} place */
  contains(place) {
    const { x, y } = project(place);
    return this.covers({ x: x + Math.round(this.middle.x - x), y });
  }

  /** @param {Point} point */
  covers(point) {
    const { x, y } = point;
    const { west, east, north, south } = this.bounds;
    if (x < west || x > east || y < north || y > south) return false;
    if (!this.parts) return Math.hypot(x - this.middle.x, y - this.middle.y) <= (east - west) / 2;
    return this.parts.some(
      ([outline, ...holes]) =>
        ringContains(outline, point) && !holes.some((hole) => ringContains(hole, point)),
    );
  }
}
