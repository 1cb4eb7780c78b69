/** @import { BaseMap } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
/** @import { ZoneList } from "../places/zone-list.js" */
/** @import { Moment, Track } from "../vehicle/track.js" */
/** @import { GeoJSONSource } from "../vendor/maplibre-gl.js" */
/** @import { Drawing } from "../zone-editing/drawing.js" */
/** @import { EventPin } from "./overlay.js" */
import { address } from "../core/address.js";
import { authorization } from "../core/api.js";
import { byId, element, setText } from "../core/dom.js";
import { openVehicle } from "../fleet/picking.js";
import { PlaceMenu } from "../places/menu.js";
import { askAboutZone } from "../places/picking.js";
import { theme } from "../shell/theme.js";
import { isEditingZone } from "../zone-editing/requests.js";
import { DrawingSurface } from "../zone-editing/surface.js";
import { baseStyle } from "./base-style.js";
import { Camera } from "./camera.js";
import { MAX_ZOOM, canDrawMap, createMap } from "./create-map.js";
import { creditOf } from "./credit.js";
import { Overlay } from "./overlay.js";
import { PALETTES } from "./palette.js";
import { routeFeatures, routeLayers } from "./route-style.js";

/**
 * @param {BaseMap} baseMap
 * @param {Fleet} fleet
 * @param {PositionStream} stream
 * @param {ZoneList} zones
 * @returns {LiveMap | null} Null in a browser that cannot draw it; all else still works there.
 */
export function startMap(baseMap, fleet, stream, zones) {
  if (canDrawMap()) return new LiveMap(baseMap, fleet, stream, zones);

  const advice = "The map needs WebGL 2, which is off in this browser. Everything else works.";
  byId("map").append(element("p", { class: "empty" }, advice));
  byId("map-buttons").hidden = true;
  stream.subscribe(null);
  return null;
}

export class LiveMap {
  #route = routeFeatures(null);
  #tilesFailed = false;
  #baseMap;
  #map;
  #overlay;
  #menu;
  #zones;

  /**
   * @param {BaseMap} baseMap
   * @param {Fleet} fleet
   * @param {PositionStream} stream
   * @param {ZoneList} zones
   */
  constructor(baseMap, fleet, stream, zones) {
    this.#zones = zones;
    this.#baseMap = baseMap;
    const map = createMap(authorization, {
      style: this.#style(),
      bounds: baseMap.bounds ?? [-150, -50, 170, 70],
    });
    this.#map = map;
    map.on("style.load", () => this.#drawRoute());

    this.#overlay = new Overlay(map, fleet, zones, baseMap.kind === "none");
    this.#menu = new PlaceMenu(map, zones);
    this.camera = new Camera(map, fleet, stream);
    this.#followTheme();
    this.#handlePointer();
    this.#watchTiles(stream);
    byId("zoom-in").addEventListener("click", (originalEvent) => map.zoomIn({}, { originalEvent }));
    byId("zoom-out").addEventListener("click", (originalEvent) =>
      map.zoomOut({}, { originalEvent }),
    );
    byId("fit-fleet").addEventListener("click", () => this.camera.showFleet());
  }

  /** @param {Track | null} track */
  showTrack(track) {
    this.#route = routeFeatures(track);
    this.#drawRoute();
    this.#overlay.track = track;
    this.#overlay.requestDraw();
  }

  /** @param {Moment | null} moment */
  showPlayhead(moment) {
    this.#overlay.playhead = moment;
    this.#overlay.requestDraw();
  }

  /** @param {EventPin | null} event It names the playhead, or is a pin if that has no place. */
  showEvent(event) {
    this.#overlay.event = event;
    this.#overlay.requestDraw();
  }

  /** @param {Drawing} drawing It is shown on the map, and clicks there add to it. */
  drawingSurface(drawing) {
    return new DrawingSurface(this.#map, drawing);
  }

  #style() {
    const palette = PALETTES[theme.value];
    const style = baseStyle(this.#baseMap, palette, theme.value === "dark");
    style.sources.route = { type: "geojson", data: this.#route, tolerance: 0.1 };
    style.layers.push(...routeLayers(palette));
    return style;
  }

  #drawRoute() {
    /** @type {GeoJSONSource | undefined} */ (this.#map.getSource("route"))?.setData(this.#route);
  }

  #followTheme() {
    let styled = theme.value;
    theme.watch((name) => {
      if (name !== styled) this.#map.setStyle(this.#style());
      styled = name;
    });
  }

  #handlePointer() {
    const [map, overlay] = [this.#map, this.#overlay];
    map.on("mousemove", ({ point }) => {
      const [spot] = isEditingZone.value ? [] : overlay.spotsAt(point);
      map.getCanvas().style.cursor = spot ? "pointer" : "";
      const hovered = spot?.vehicles.length === 1 ? spot.vehicles[0] : undefined;
      if (hovered === overlay.hovered) return;
      overlay.hovered = hovered;
      overlay.requestDraw();
    });
    map.on("click", ({ point, lngLat }) => {
      if (this.#menu.tookLastPress || isEditingZone.value) return;
      const spots = overlay.spotsAt(point);
      if (spots.length === 0) {
        this.#chooseZoneAt({ lat: lngLat.lat, lon: lngLat.lng });
        return;
      }
      if (spots[0].vehicles.length > 1 && map.getZoom() < MAX_ZOOM) {
        const places = spots[0].vehicles.flatMap(({ place }) => place ?? []);
        this.camera.fit(places, { maxZoom: Math.min(MAX_ZOOM, Math.max(17, map.getZoom() + 1)) });
        return;
      }
      // Each click on vehicles that overlap picks the next of them.
      const subjects = spots.flatMap(({ vehicles }) => vehicles.map(({ subject }) => subject));
      const current = address.value.params.vehicle ?? "";
      if (subjects.includes(current)) subjects.sort();
      openVehicle(subjects[(subjects.indexOf(current) + 1) % subjects.length]);
    });
  }

  /** @param {{lat: number, lon: number}} place */
  #chooseZoneAt(place) {
    const [zone] = this.#zones.at(place);
    if (!zone) return;
    // Deep inside a district, a click is on the map and not on the zone. The menu still offers it.
    const [[west, south], [east, north]] = this.#map.getBounds().toArray();
    const corners = [west, east].flatMap((lon) => [south, north].map((lat) => ({ lat, lon })));
    const fillsView = corners.every((corner) => zone.shape.contains(corner));
    if (!fillsView) askAboutZone(zone.name);
  }

  /** @param {PositionStream} stream */
  #watchTiles(stream) {
    const credit = creditOf(this.#baseMap);
    setText(byId("credit"), credit);
    this.#map.on("error", (event) => {
      const isBaseMap = "sourceId" in event && event.sourceId !== "route";
      if (!isBaseMap) return console.error(event.error);
      this.#tilesFailed = true;
      return setText(byId("credit"), `Some map tiles could not be loaded. ${credit}`);
    });
    stream.connection.watch((connection) => {
      if (connection !== "live" || !this.#tilesFailed) return;
      this.#tilesFailed = false;
      setText(byId("credit"), credit);
      this.#map.setStyle(this.#style(), { diff: false });
    });
  }
}
