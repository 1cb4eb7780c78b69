/** @import { Fleet, Vehicle } from "../fleet/fleet.js" */
/** @import { Moment, Track } from "../vehicle/track.js" */
/** @import { Map as MapLibre } from "../vendor/maplibre-gl.js" */
/** @import { Spot } from "./clusters.js" */
import { address, watchAddress } from "../core/address.js";
import { element, oncePerFrame } from "../core/dom.js";
import { exactTime, today } from "../core/time.js";
import { theme } from "../shell/theme.js";
import { cluster } from "./clusters.js";
import { drawGrid } from "./grid.js";
import { Markers, clusterRadius } from "./markers.js";
import { Viewport, mercatorX, mercatorY } from "./mercator.js";
import { PALETTES } from "./palette.js";

const MOST_NAMED = 150;
const REACH_PIXELS = 16;
const BYSTANDER_OPACITY = 0.45;

/**
 * The vehicles, on a canvas of their own above the map. As a MapLibre source, each update would
 * rebuild a cluster index and repaint the base map, which a large fleet does twice a second.
 */
export class Overlay {
  /** @type {Track | null} */
  track = null;
  /** @type {Moment | null} */
  playhead = null;
  /** @type {Vehicle | undefined} */
  hovered;
  requestDraw = oncePerFrame(() => this.#draw());

  /** @type {Spot[]} */
  #spots = [];
  #canvas = element("canvas", { id: "markers", "aria-hidden": "true" });
  #map;
  #fleet;
  #withGrid;

  /**
   * @param {MapLibre} map
   * @param {Fleet} fleet
   * @param {boolean} withGrid
   */
  constructor(map, fleet, withGrid) {
    this.#map = map;
    this.#fleet = fleet;
    this.#withGrid = withGrid;
    map.getCanvasContainer().append(this.#canvas);
    // In the map's own frame, or markers would trail behind a drag.
    map.on("render", () => this.#draw());
    fleet.revision.watch(this.requestDraw);
    theme.watch(this.requestDraw);
    watchAddress(({ view, params }) => [view, params.vehicle], this.requestDraw);
  }

  /**
   * What lies under a pointer, nearest first.
   * @param {{x: number, y: number}} point
   */
  spotsAt({ x, y }) {
    /** @param {Spot} spot */
    const distance = (spot) => Math.hypot(spot.left - x, spot.top - y);
    return this.#spots
      .filter(
        (spot) => distance(spot) <= Math.max(REACH_PIXELS, clusterRadius(spot.vehicles.length)),
      )
      .sort((a, b) => distance(a) - distance(b));
  }

  #draw() {
    const map = this.#map;
    const { clientWidth: width, clientHeight: height } = map.getContainer();
    const pen = this.#canvas.getContext("2d");
    if (!pen || width === 0) return;

    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (this.#canvas.width !== across) this.#canvas.width = across;
    if (this.#canvas.height !== down) this.#canvas.height = down;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    pen.textBaseline = "middle";

    const palette = PALETTES[theme.value];
    const viewport = new Viewport(map.getCenter(), map.getZoom(), width, height);
    if (this.#withGrid) {
      const [[west, south], [east, north]] = map.getBounds().toArray();
      drawGrid(pen, viewport, [west, south, east, north], palette);
    }
    this.#drawSymbols(pen, new Markers(pen, palette), viewport);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Markers} markers
   * @param {Viewport} viewport
   */
  #drawSymbols(pen, markers, viewport) {
    /** @param {{lat: number, lon: number}} place */
    const pixel = ({ lat, lon }) => ({
      left: viewport.left(mercatorX(lon)),
      top: viewport.top(mercatorY(lat)),
    });
    const selected = this.#fleet.find(address.value.params.vehicle);
    const { matches } = this.#fleet.filtered;
    const others = selected ? matches.filter((vehicle) => vehicle !== selected) : matches;
    this.#spots = cluster(others, viewport);

    const { day, from } = address.value.params;
    const lookingBack = this.track && (this.playhead || from || day !== today.value);
    pen.globalAlpha = lookingBack ? BYSTANDER_OPACITY : 1;
    for (const spot of this.#spots) {
      const [{ state, place }] = spot.vehicles;
      if (spot.vehicles.length > 1) markers.cluster(spot, spot.vehicles.length);
      else markers.vehicle(spot, state, place?.heading);
    }
    pen.globalAlpha = 1;

    this.track?.stops.forEach((stop, index) => markers.stop(pixel(stop), index + 1));
    const singles = this.#spots.filter(({ vehicles }) => vehicles.length === 1);
    if (selected?.place) {
      const at = pixel(selected.place);
      markers.selection(at);
      markers.vehicle(at, selected.state, selected.place.heading);
      markers.name(at, selected.label, true);
      this.#spots.push({ ...at, vehicles: [selected] });
    }
    if (this.playhead?.place) {
      const { place, time, isStopped, heading } = this.playhead;
      markers.playhead(pixel(place), isStopped ? "stopped" : "moving", heading);
      markers.name(pixel(place), exactTime(time), true);
    }

    const hovered = singles.find(({ vehicles }) => vehicles[0] === this.hovered);
    if (hovered) markers.name(hovered, hovered.vehicles[0].label, true);
    if (lookingBack || singles.length > MOST_NAMED) return;
    for (const spot of singles)
      if (spot !== hovered) markers.name(spot, spot.vehicles[0].label, false);
  }
}
