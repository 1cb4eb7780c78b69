/** @import { BaseMap } from "../core/types.js" */
/** @import { SharedPosition } from "./link.js" */
import { byId, element, setText } from "../core/dom.js";
import { baseStyle } from "../map/base-style.js";
import { clearedPen } from "../map/canvas.js";
import { createMap } from "../map/create-map.js";
import { creditOf } from "../map/credit.js";
import { drawGrid } from "../map/grid.js";
import { Markers } from "../map/markers.js";
import { Viewport, longitudeNear, mercatorX, mercatorY } from "../map/mercator.js";
import { PALETTES } from "../map/palette.js";
import { authorization } from "./link.js";

const STREET_ZOOM = 14;
/** With no tiles, only coasts and borders give a sense of place. */
const OUTLINE_ZOOM = 9;
const SLOWEST_MOVING_KMH = 5;

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const palette = () => PALETTES[systemIsDark.matches ? "dark" : "light"];

/** The base map with one marker, which stays in the middle until the reader looks elsewhere. */
export class VehicleMap {
  #canvas = element("canvas", { id: "markers", "aria-hidden": "true" });
  #recentre = byId("recentre");
  #listening = new AbortController();
  #baseMap;
  #position;
  #map;

  /**
   * @param {BaseMap} baseMap
   * @param {SharedPosition} position
   */
  constructor(baseMap, position) {
    this.#baseMap = baseMap;
    this.#position = position;
    const map = createMap(authorization, {
      style: this.#style(),
      center: position,
      zoom: baseMap.kind === "none" ? OUTLINE_ZOOM : STREET_ZOOM,
    });
    this.#map = map;
    map.getCanvasContainer().append(this.#canvas);
    map.on("render", () => this.#draw());
    map.on("movestart", ({ originalEvent }) => {
      if (originalEvent) this.#recentre.hidden = false;
    });

    const credit = creditOf(baseMap);
    setText(byId("credit"), credit);
    map.on("error", () =>
      setText(byId("credit"), `Some of the map could not be loaded. ${credit}`),
    );

    const { signal } = this.#listening;
    systemIsDark.addEventListener("change", () => map.setStyle(this.#style()), { signal });
    this.#recentre.addEventListener("click", () => this.#follow(), { signal });
  }

  /** @param {SharedPosition} position */
  show(position) {
    if (position === this.#position) return;
    this.#position = position;
    this.#draw();
    if (this.#recentre.hidden) this.#centre();
  }

  /** Even without its marker, the view would tell where the vehicle was. */
  remove() {
    this.#listening.abort();
    this.#recentre.hidden = true;
    this.#map.remove();
  }

  #follow() {
    this.#recentre.hidden = true;
    this.#map.getCanvas().focus();
    this.#centre();
  }

  #centre() {
    const { lat, lon } = this.#position;
    const lng = longitudeNear(lon, this.#map.getCenter().lng);
    this.#map.easeTo({ center: { lat, lng }, duration: 600 });
  }

  #style() {
    return baseStyle(this.#baseMap, palette(), systemIsDark.matches);
  }

  #draw() {
    const map = this.#map;
    const { clientWidth: width, clientHeight: height } = map.getContainer();
    const pen = clearedPen(this.#canvas, width, height);
    if (!pen) return;
    pen.textBaseline = "middle";
    const viewport = new Viewport(map.getCenter(), map.getZoom(), width, height);
    if (this.#baseMap.kind === "none") {
      const [[west, south], [east, north]] = map.getBounds().toArray();
      drawGrid(pen, viewport, [west, south, east, north], palette());
    }

    const { lat, lon, heading, speed_kmh } = this.#position;
    const at = { left: viewport.left(mercatorX(lon)), top: viewport.top(mercatorY(lat)) };
    const isMoving = (speed_kmh ?? 0) > SLOWEST_MOVING_KMH;
    const markers = new Markers(pen, palette());
    markers.selection(at);
    markers.vehicle(at, isMoving ? "moving" : "stopped", heading ?? undefined);
  }
}
