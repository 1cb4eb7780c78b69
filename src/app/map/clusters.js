/** @import { Vehicle } from "../fleet/fleet.js" */
/** @import { Viewport } from "./mercator.js" */

/** @typedef {{left: number, top: number, vehicles: Vehicle[]}} Spot One vehicle, or a cluster. */

const CELL_PIXELS = 56;
/** For a large fleet, whose badges would otherwise hide the map. */
const WIDE_CELL_PIXELS = 84;
const LARGE_FLEET = 2000;
const NEAREST_CLUSTERS_PIXELS = 46;
const CROWDED_VIEW = 250;
const STREET_ZOOM = 17;

/**
 * Sorts the vehicles in sight into a grid in one pass. The grid is fixed to the world, so that
 * clusters hold still while the map is dragged.
 * @param {Vehicle[]} vehicles
 * @param {Viewport} viewport
 */
function gridCells(vehicles, viewport) {
  const cellPixels = vehicles.length > LARGE_FLEET ? WIDE_CELL_PIXELS : CELL_PIXELS;
  const cellsAcross = Math.round((512 * 2 ** (Math.round(viewport.zoom * 2) / 2)) / cellPixels);
  /** @type {Map<number, Spot>} */
  const cells = new Map();
  for (const vehicle of vehicles) {
    const { place } = vehicle;
    if (!place) continue;
    const left = viewport.left(place.x);
    const top = viewport.top(place.y);
    if (!viewport.shows(left, top, 2 * cellPixels)) continue;
    // Far fewer than 1,024 cells are in sight each way, so this key is unique among them.
    const key = ((place.x * cellsAcross) & 1023) * 1024 + ((place.y * cellsAcross) & 1023);
    let cell = cells.get(key);
    if (!cell) cells.set(key, (cell = { left, top, vehicles: [] }));
    const size = cell.vehicles.push(vehicle);
    cell.left += (left - cell.left) / size;
    cell.top += (top - cell.top) / size;
  }
  return [...cells.values()];
}

/**
 * Lets each cell absorb the smaller ones that its badge would overlap.
 * @param {Spot[]} cells
 */
function mergeNeighbours(cells) {
  /** @type {Spot[]} */
  const merged = [];
  for (const cell of cells.sort((a, b) => b.vehicles.length - a.vehicles.length)) {
    const neighbour = merged.find(
      ({ left, top }) =>
        (left - cell.left) ** 2 + (top - cell.top) ** 2 < NEAREST_CLUSTERS_PIXELS ** 2,
    );
    if (neighbour) neighbour.vehicles = neighbour.vehicles.concat(cell.vehicles);
    else merged.push(cell);
  }
  return merged;
}

/**
 * @param {Vehicle[]} vehicles
 * @param {Viewport} viewport
 * @returns {Spot[]}
 */
export function cluster(vehicles, viewport) {
  const cells = gridCells(vehicles, viewport);
  const inSight = cells.reduce((sum, cell) => sum + cell.vehicles.length, 0);
  const roomy = viewport.zoom >= STREET_ZOOM ? Infinity : 6;
  const smallestCluster = inSight > CROWDED_VIEW ? 3 : roomy;

  return mergeNeighbours(cells).flatMap((spot) => {
    if (spot.vehicles.length >= smallestCluster) return spot;
    return spot.vehicles.map((vehicle) => ({
      left: viewport.left(vehicle.place?.x ?? 0),
      top: viewport.top(vehicle.place?.y ?? 0),
      vehicles: [vehicle],
    }));
  });
}
