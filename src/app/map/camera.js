/** @import { Box } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
/** @import { Map as MapLibre } from "../vendor/maplibre-gl.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { oncePerFrame } from "../core/dom.js";
import { Signal } from "../core/signal.js";
import { boundsOf, longitudeNear } from "./mercator.js";

/** @typedef {{lat: number, lon: number}} Point */

const VEHICLE_ZOOM = 14;
/** From further out, picking a vehicle closes in on it. */
const TOWN_ZOOM = 11;
/** How much of the view's size is streamed beyond each edge, so that a short drag costs nothing. */
const STREAM_MARGIN = 0.3;

/** @param {string} at "lat,lon,zoom" */
function parseCamera(at = "") {
  const [lat, lon, zoom] = at.split(",").map(parseFloat);
  if (![lat, lon, zoom].every(Number.isFinite) || Math.abs(lat) > 90) return null;
  return { center: { lat, lng: longitudeNear(lon, 0) }, zoom };
}

/**
 * @param {Box} box Its longitudes may run past 180, as the map's do.
 * @returns {Box}
 */
function asStreamBox([west, south, east, north]) {
  const [from, to] =
    east - west >= 360 ? [-180, 180] : [west, east].map((lon) => longitudeNear(lon, 0));
  return [from, Math.max(-90, south), to, Math.min(90, north)];
}

/** Decides where the map looks, and keeps the address and the stream in step with that. */
export class Camera {
  following = new Signal(false);

  /** Set from asking to see the whole fleet until its positions have come. */
  #awaitingFleet = false;
  /** @type {Box | null} */
  #streamed = null;
  #written = "";
  #map;
  #fleet;
  #stream;

  /**
   * @param {MapLibre} map
   * @param {Fleet} fleet
   * @param {PositionStream} stream
   */
  constructor(map, fleet, stream) {
    this.#map = map;
    this.#fleet = fleet;
    this.#stream = stream;

    map.on("moveend", () => this.#settle());
    map.on("movestart", ({ originalEvent }) => {
      if (originalEvent) this.#awaitingFleet = false;
      const pannedByKey =
        originalEvent instanceof KeyboardEvent && /^Arrow/.test(originalEvent.key);
      if (pannedByKey) this.following.set(false);
    });
    map.on("dragstart", () => this.following.set(false));
    // Later in the frame, so that no move begins in the middle of another's events.
    const fitFleetSoon = oncePerFrame(() => this.#fitFleetOnceKnown());
    map.on("resize", fitFleetSoon);
    fleet.revision.watch(fitFleetSoon);
    stream.connection.watch(fitFleetSoon);

    if (!parseCamera(address.value.params.at)) this.showFleet();
    watchAddress(
      ({ params }) => params.at,
      (at) => {
        const camera = parseCamera(at);
        if (!camera || at === this.#written) return;
        this.#awaitingFleet = false;
        map.jumpTo(camera);
      },
    );
  }

  showFleet() {
    this.following.set(false);
    this.#map.stop();
    this.#awaitingFleet = true;
    this.#streamed = null;
    this.#stream.subscribe(null);
    this.#fitFleetOnceKnown();
  }

  /**
   * @param {Point[]} points
   * @param {{maxZoom?: number, animate?: boolean}} [options]
   */
  fit(points, { maxZoom = 16, animate = true } = {}) {
    if (points.length === 0) return;
    this.following.set(false);
    // A panel may have opened this instant, and the map only notices a moment later.
    this.#map.resize();
    this.#awaitingFleet = false;
    const { clientWidth, clientHeight } = this.#map.getContainer();
    const padding = Math.min(64, clientWidth / 6, clientHeight / 6);
    this.#map.fitBounds(boundsOf(points), { padding, maxZoom, animate, duration: 500 });
  }

  /**
   * Moves only if the point is out of sight or near an edge.
   * @param {Point} point
   */
  keepInSight(point) {
    const { clientWidth, clientHeight } = this.#map.getContainer();
    const { x, y } = this.#map.project(this.#nearest(point));
    const offCentre = Math.max(Math.abs(x / clientWidth - 0.5), Math.abs(y / clientHeight - 0.5));
    if (offCentre > 0.42) this.centreOn(point);
  }

  /**
   * Never interrupts a move that is under way.
   * @param {Point} point
   */
  centreOn(point) {
    const { x, y } = this.#map.project(this.#nearest(point));
    const centre = this.#map.project(this.#map.getCenter());
    if (this.#map.isMoving() || Math.hypot(x - centre.x, y - centre.y) < 2) return;
    this.#map.easeTo({ center: this.#nearest(point), duration: 400 });
  }

  /**
   * Closes in on a vehicle, to stay with it until the map is dragged.
   * @param {Point} point
   */
  follow(point) {
    const zoom = Math.max(VEHICLE_ZOOM, this.#map.getZoom());
    this.#map.easeTo({ center: this.#nearest(point), zoom, duration: 500 });
    this.following.set(true);
  }

  /**
   * Shows a vehicle that was just picked.
   * @param {Point} point
   */
  reveal(point) {
    if (this.#awaitingFleet) return this.fit([point], { maxZoom: VEHICLE_ZOOM, animate: false });
    if (this.#map.getZoom() < TOWN_ZOOM) return this.fit([point], { maxZoom: VEHICLE_ZOOM });
    this.#map.resize();
    return this.keepInSight(point);
  }

  /** @param {Point} point */
  #nearest({ lat, lon }) {
    return { lat, lng: longitudeNear(lon, this.#map.getCenter().lng) };
  }

  /** With no connection, it makes do with the places that are known. */
  #fitFleetOnceKnown() {
    const { isLoaded, connection } = this.#stream;
    const isKnown = isLoaded.value || connection.value === "lost";
    if (!this.#awaitingFleet || !isKnown || address.value.view !== "map") return;
    const places = this.#fleet.filtered.matches.flatMap(({ place }) => place ?? []);
    this.fit(places, { maxZoom: VEHICLE_ZOOM, animate: this.#written !== "" });
  }

  #settle() {
    if (this.#awaitingFleet) return;
    const { lat, lng } = this.#map.getCenter().wrap();
    this.#written = `${lat.toFixed(5)},${lng.toFixed(5)},${Number(this.#map.getZoom().toFixed(2))}`;
    amend({ at: this.#written });

    const [[west, south], [east, north]] = this.#map.getBounds().toArray();
    const old = this.#streamed;
    const covered = old && old[0] <= west && old[1] <= south && old[2] >= east && old[3] >= north;
    if (covered && old[2] - old[0] < 4 * (east - west)) return;
    const [across, down] = [(east - west) * STREAM_MARGIN, (north - south) * STREAM_MARGIN];
    this.#streamed = [west - across, south - down, east + across, north + down];
    this.#stream.subscribe(asStreamBox(this.#streamed));
  }
}
