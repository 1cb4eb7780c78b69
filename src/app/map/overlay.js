/** @import { Fleet, Vehicle } from "../fleet/fleet.js" */
/** @import { ZoneList } from "../places/zone-list.js" */
/** @import { Moment, Track } from "../vehicle/track.js" */
/** @import { Map as MapLibre } from "../vendor/maplibre-gl.js" */
/** @import { Spot } from "./clusters.js" */
import { address, watchAddress } from "../core/address.js";
import { element, oncePerFrame } from "../core/dom.js";
import { dotted } from "../core/format.js";
import { exactTime, today } from "../core/time.js";
import { theme } from "../shell/theme.js";
import { clearedPen } from "./canvas.js";
import { cluster } from "./clusters.js";
import { drawGrid } from "./grid.js";
import { Markers, clusterRadius } from "./markers.js";
import { Viewport, mercatorX, mercatorY } from "./mercator.js";
import { PALETTES } from "./palette.js";
import { ZoneLayer } from "./zone-layer.js";

/** @typedef {{lat: number, lon: number, time: number, label: string}} EventPin */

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
  /** @type {EventPin | null} */
  event = null;
  /** @type {Vehicle | undefined} */
  hovered;
  requestDraw = oncePerFrame(() => this.#draw());

  /** @type {Spot[]} */
  #spots = [];
  #canvas = element("canvas", { id: "markers", "aria-hidden": "true" });
  #map;
  #fleet;
  #withGrid;
  #zoneLayer;

  /**
   * @param {MapLibre} map
   * @param {Fleet} fleet
   * @param {ZoneList} zones
   * @param {boolean} withGrid
   */
  constructor(map, fleet, zones, withGrid) {
    this.#map = map;
    this.#fleet = fleet;
    this.#withGrid = withGrid;
    this.#zoneLayer = new ZoneLayer(zones, this.requestDraw);
    map.getCanvasContainer().append(this.#zoneLayer.canvas, this.#canvas);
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
    const pen = clearedPen(this.#canvas, width, height);
    if (!pen) return;
    pen.textBaseline = "middle";

    const palette = PALETTES[theme.value];
    const viewport = new Viewport(map.getCenter(), map.getZoom(), width, height);
    if (this.#withGrid) {
      const [[west, south], [east, north]] = map.getBounds().toArray();
      drawGrid(pen, viewport, [west, south, east, north], palette);
    }
    const markers = new Markers(pen, palette);
    this.#drawSymbols(pen, markers, viewport);
    // Last, so that they give way to the vehicles.
    for (const { name, places } of this.#zoneLayer.draw(viewport, palette)) {
      markers.zoneName(places, name);
    }
  }

  /** @param {number} time */
  #playheadLabel(time) {
    // While it plays, the playhead runs ahead of the address, which names the event.
    return dotted(exactTime(time), this.event?.time === time && this.event.label);
  }

  /** @param {{lat: number, lon: number}} place */
  #isUnderEvent({ lat, lon }) {
    return this.event?.lat === lat && this.event.lon === lon;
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
      if (!this.#isUnderEvent(selected.place)) markers.name(at, selected.label, true);
      this.#spots.push({ ...at, vehicles: [selected] });
    }
    if (this.playhead?.place) {
      const { place, time, isStopped, heading } = this.playhead;
      markers.playhead(pixel(place), isStopped ? "stopped" : "moving", heading);
      markers.name(pixel(place), this.#playheadLabel(time), true);
    } else if (this.event) {
      markers.event(pixel(this.event));
      markers.name(pixel(this.event), this.event.label, true);
    }

    const hovered = singles.find(({ vehicles }) => vehicles[0] === this.hovered);
    if (hovered) markers.name(hovered, hovered.vehicles[0].label, true);
    if (lookingBack || singles.length > MOST_NAMED) return;
    for (const spot of singles)
      if (spot !== hovered) markers.name(spot, spot.vehicles[0].label, false);
  }
}
