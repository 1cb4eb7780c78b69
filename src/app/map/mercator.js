/** @import { Box } from "../core/types.js" */

const EDGE_LATITUDE = 85.0511;

/** @param {number} lon */
export const mercatorX = (lon) => (lon + 180) / 360;

/** @param {number} lat */
export function mercatorY(lat) {
  const clamped = Math.max(-EDGE_LATITUDE, Math.min(EDGE_LATITUDE, lat));
  return 0.5 - Math.asinh(Math.tan((clamped * Math.PI) / 180)) / (2 * Math.PI);
}

/**
 * The same meridian, written as closely as possible to `near`.
 * @param {number} lon
 * @param {number} near
 */
export const longitudeNear = (lon, near) => lon + 360 * Math.round((near - lon) / 360);

/**
 * @param {Box} box West may exceed east, across the antimeridian.
 * @param {{lat: number, lon: number}} place
 */
export function boxContains([west, south, east, north], { lat, lon }) {
  if (lat < south || lat > north) return false;
  return west <= east ? lon >= west && lon <= east : lon >= west || lon <= east;
}

/**
 * The bounds of some places, across the antimeridian if that is tighter.
 * @param {{lat: number, lon: number}[]} places
 * @returns {Box}
 */
export function boundsOf(places) {
  const [aroundGreenwich, aroundPacific] = [0, 180].map((near) => {
    let [west, south, east, north] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const { lat, lon } of places) {
      west = Math.min(west, longitudeNear(lon, near));
      east = Math.max(east, longitudeNear(lon, near));
      south = Math.min(south, lat);
      north = Math.max(north, lat);
    }
    return /** @type {Box} */ ([west, south, east, north]);
  });
  /** @param {Box} box */
  const width = (box) => box[2] - box[0];
  return width(aroundPacific) < width(aroundGreenwich) - 1 ? aroundPacific : aroundGreenwich;
}

/** Turns Mercator positions into pixels for a flat, north-up camera. */
export class Viewport {
  /**
   * @param {{lng: number, lat: number}} centre
   * @param {number} zoom
   * @param {number} width
   * @param {number} height
   */
  constructor(centre, zoom, width, height) {
    this.centreX = mercatorX(centre.lng);
    this.centreY = mercatorY(centre.lat);
    this.zoom = zoom;
    this.worldSize = 512 * 2 ** zoom;
    this.width = width;
    this.height = height;
  }

  /** @param {number} x Drawn on the nearest copy of the world. */
  left(x) {
    const offset = x - this.centreX;
    return this.width / 2 + (offset - Math.round(offset)) * this.worldSize;
  }

  /** @param {number} y */
  top(y) {
    return this.height / 2 + (y - this.centreY) * this.worldSize;
  }

  /**
   * @param {number} left
   * @param {number} top
   * @param {number} margin
   */
  shows(left, top, margin) {
    return (
      left > -margin && left < this.width + margin && top > -margin && top < this.height + margin
    );
  }
}
