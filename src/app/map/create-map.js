// MapLibre, set up alike for the app and for the page of a share link.
/** @import { MapOptions } from "../vendor/maplibre-gl.js" */
import { units } from "../core/units.js";
import { Map as MapLibre, ScaleControl, setWorkerUrl } from "../vendor/maplibre-gl.js";

export const MAX_ZOOM = 19;

export const canDrawMap = () => Boolean(document.createElement("canvas").getContext("webgl2"));

/**
 * A flat, north-up map with a scale, in #map.
 * @param {() => Record<string, string>} authorization The headers for Trackyard's own tiles.
 * @param {Pick<MapOptions, "style" | "bounds" | "center" | "zoom">} view
 */
export function createMap(authorization, view) {
  setWorkerUrl("/app/vendor/maplibre-gl-worker.js");
  const map = new MapLibre({
    ...view,
    container: "map",
    maxZoom: MAX_ZOOM,
    maxPitch: 0,
    dragRotate: false,
    touchPitch: false,
    fadeDuration: 0,
    attributionControl: false,
    // The token must never reach somebody else's tile server.
    transformRequest: (url) =>
      url.startsWith(`${location.origin}/api/`) ? { url, headers: authorization() } : { url },
  });
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  map.addControl(new ScaleControl({ unit: units.isMetric ? "metric" : "imperial" }), "bottom-left");
  return map;
}
