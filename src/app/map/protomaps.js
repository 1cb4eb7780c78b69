// One style for both Protomaps schemas. The early one has `pmap:kind` where the current has `kind`,
// and keeps railways, streams and woods in layers of their own; a layer that is absent draws nothing.
/** @import { ExpressionSpecification as Expression } from "../vendor/maplibre-gl.js" */
/** @import { Layers } from "./base-style.js" */
/** @import { Palette } from "./palette.js" */

/** With no glyph server, MapLibre draws labels in the browser's own fonts. */
export const LABEL_FONT = ["system-ui"];

const GREEN = [
  ...["park", "forest", "wood", "grass", "garden", "cemetery", "golf_course", "scrub"],
  ...["meadow", "grassland", "nature_reserve", "national_park", "pitch", "recreation_ground"],
];

/**
 * @param {string[]} kinds
 * @returns {Expression}
 */
const kindIs = (...kinds) => [
  "in",
  ["coalesce", ["get", "kind"], ["get", "pmap:kind"], ""],
  ["literal", kinds],
];

/**
 * @param {"Polygon" | "LineString"} type
 * @returns {Expression}
 */
const geometryIs = (type) => ["in", ["geometry-type"], ["literal", [type, `Multi${type}`]]];

/**
 * @param {number} far Pixels at zoom 10.
 * @param {number} near Pixels at zoom 18.
 * @returns {Expression}
 */
const widening = (far, near) => ["interpolate", ["exponential", 1.6], ["zoom"], 10, far, 18, near];

/**
 * @param {string} layer
 * @param {string} colour
 * @param {Expression} [filter]
 * @param {number} [minzoom]
 * @returns {Layers[number]}
 */
const fill = (layer, colour, filter, minzoom = 0) => ({
  id: `tiles-${layer}`,
  type: "fill",
  source: "tiles",
  "source-layer": layer,
  minzoom,
  filter: ["all", geometryIs("Polygon"), filter ?? true],
  paint: { "fill-color": colour },
});

/**
 * @param {string} name
 * @param {string} layer
 * @param {string} colour
 * @param {Expression | number} width
 * @param {Expression} [filter]
 * @returns {Layers[number]}
 */
const line = (name, layer, colour, width, filter) => ({
  id: `tiles-${layer}-${name}`,
  type: "line",
  source: "tiles",
  "source-layer": layer,
  filter: ["all", geometryIs("LineString"), filter ?? true],
  layout: { "line-cap": "round", "line-join": "round" },
  paint: { "line-color": colour, "line-width": width },
});

/**
 * @param {Palette} palette
 * @param {number} regionZoom Further out, the land and the countries' names are the outline's.
 * @returns {Layers}
 */
export function protomapsLayers(palette, regionZoom) {
  const main = kindIs("major_road", "medium_road");
  /** @type {Expression} */
  const isInRegion = [">=", ["zoom"], regionZoom];
  const labelPaint = {
    "text-color": palette.placeName,
    "text-halo-color": palette.land,
    "text-halo-width": 1.5,
  };
  return [
    fill("earth", palette.land, undefined, regionZoom),
    fill("landcover", palette.park, kindIs(...GREEN)),
    fill("natural", palette.park),
    fill("landuse", palette.park, kindIs(...GREEN)),
    fill("water", palette.water),
    line("streams", "water", palette.water, widening(0.6, 6)),
    line("streams", "physical_line", palette.water, widening(0.6, 6), kindIs("waterway")),
    fill("buildings", palette.building, undefined, 13),
    line("borders", "boundaries", palette.border, 0.7),
    line("rail", "transit", palette.rail, widening(0.5, 2), kindIs("railway")),
    line("rail", "roads", palette.rail, widening(0.5, 2), kindIs("rail")),
    line("paths", "roads", palette.road, widening(0.1, 3), kindIs("other", "path")),
    line("edges", "roads", palette.roadEdge, widening(2, 21), ["any", main, kindIs("highway")]),
    line("minor", "roads", palette.road, widening(0.4, 12), kindIs("minor_road")),
    line("main", "roads", palette.road, widening(1, 18), main),
    line("highways", "roads", palette.highway, widening(1.5, 19), kindIs("highway")),
    {
      id: "tiles-road-names",
      type: "symbol",
      source: "tiles",
      "source-layer": "roads",
      minzoom: 14,
      filter: ["!", kindIs("rail", "ferry", "aerialway")],
      layout: {
        "symbol-placement": "line",
        "text-field": ["get", "name"],
        "text-font": LABEL_FONT,
        "text-size": 11,
      },
      paint: labelPaint,
    },
    {
      id: "tiles-place-names",
      type: "symbol",
      source: "tiles",
      "source-layer": "places",
      filter: ["all", ["!", kindIs("other")], ["any", ["!", kindIs("country")], isInRegion]],
      layout: {
        "text-field": ["get", "name"],
        "text-font": LABEL_FONT,
        "text-size": ["case", kindIs("country", "city", "locality"), 14, 11.5],
        "text-padding": 10,
        "symbol-sort-key": ["-", ["to-number", ["get", "population"], 0]],
      },
      paint: labelPaint,
    },
  ];
}
