/** @import { BaseMap } from "../core/types.js" */
/** @import { StyleSpecification } from "../vendor/maplibre-gl.js" */
/** @import { Palette } from "./palette.js" */
import { mercatorX, mercatorY } from "./mercator.js";
import { LABEL_FONT, protomapsLayers } from "./protomaps.js";

/** @typedef {StyleSpecification["layers"]} Layers */

/** Any closer, and a country's name is of no use. */
const LAST_COUNTRY_ZOOM = 9;

/**
 * The zoom from which a tile is not much larger than the region that the tiles were cut to. Further
 * out, a file may fill all the rest of a tile with land.
 * @param {BaseMap} baseMap
 */
function regionZoom({ bounds }) {
  if (!bounds) return 0;
  const [west, south, east, north] = bounds;
  const span = Math.max(mercatorX(east) - mercatorX(west), mercatorY(south) - mercatorY(north));
  return Math.max(0, Math.min(14, Math.floor(-Math.log2(span)) - 1));
}

/**
 * @param {Palette} palette
 * @param {number} namedBelow The zoom from which the tiles name the countries instead.
 * @returns {Layers}
 */
function outlineLayers(palette, namedBelow) {
  return [
    { id: "sea", type: "background", paint: { "background-color": palette.water } },
    {
      id: "land",
      type: "fill",
      source: "world",
      filter: ["==", ["get", "kind"], "land"],
      paint: { "fill-color": palette.land },
    },
    {
      id: "borders",
      type: "line",
      source: "world",
      // Any closer, and these coarse lines would mislead.
      maxzoom: 10,
      filter: ["==", ["get", "kind"], "border"],
      paint: { "line-color": palette.border, "line-width": 0.8 },
    },
    {
      id: "countries",
      type: "symbol",
      source: "world",
      maxzoom: Math.min(namedBelow, LAST_COUNTRY_ZOOM),
      filter: ["all", ["==", ["get", "kind"], "name"], [">=", ["zoom"], ["get", "zoom"]]],
      layout: {
        visibility: namedBelow > 0 ? "visible" : "none",
        "text-field": ["get", "name"],
        "text-font": LABEL_FONT,
        "text-size": 12,
        "text-padding": 8,
        "symbol-sort-key": ["get", "zoom"],
      },
      paint: { "text-color": palette.placeName },
    },
  ];
}

/**
 * The world outline, and over it the configured tiles, which may cover only a region.
 * @param {BaseMap} baseMap
 * @param {Palette} palette
 * @param {boolean} dark
 * @returns {StyleSpecification}
 */
export function baseStyle(baseMap, palette, dark) {
  const { kind, tiles, bounds } = baseMap;
  const namedBelow = { none: Infinity, raster: 0, vector: regionZoom(baseMap) }[kind];
  /** @type {StyleSpecification} */
  const style = {
    version: 8,
    transition: { duration: 0 },
    sources: {
      world: { type: "geojson", data: `${location.origin}/app/vendor/world.json`, maxzoom: 8 },
    },
    layers: outlineLayers(palette, namedBelow),
  };
  if (kind === "none" || !tiles) return style;

  const source = {
    tiles: [tiles.startsWith("/") ? location.origin + tiles : tiles],
    minzoom: baseMap.min_zoom ?? 0,
    maxzoom: baseMap.max_zoom ?? 19,
    ...(bounds && { bounds }),
  };
  if (kind === "vector") {
    style.sources.tiles = { type: "vector", ...source };
    style.layers.push(...protomapsLayers(palette, regionZoom(baseMap)));
  } else {
    style.sources.tiles = { type: "raster", tileSize: 256, ...source };
    style.layers.push({
      id: "tiles",
      type: "raster",
      source: "tiles",
      // Tiles of whole countries are only a blur over a street, so the outline takes over.
      maxzoom: source.maxzoom < 10 ? source.maxzoom + 3 : 24,
      // Muted, so that vehicles stand out.
      paint: {
        "raster-brightness-min": dark ? 0.04 : 0.2,
        "raster-brightness-max": dark ? 0.4 : 1,
        "raster-saturation": -0.3,
      },
    });
  }
  return style;
}
