/** @import { TrackPoint } from "../vehicle/track-points.js" */
/** @import { Track } from "../vehicle/track.js" */
/** @import { Layers } from "./base-style.js" */
/** @import { Palette } from "./palette.js" */
import { toSpeed, units } from "../core/units.js";
import { LABEL_FONT } from "./protomaps.js";

/** Faster stretches are also wider, so that colour is not the only signal. */
const BAND_WIDTHS = [2.5, 3.5, 4.5, 5.5, 6.5];
const BAND_STARTS_KMH = [0, 10, 30, 60, 90];
const BAND_STARTS_MPH = [0, 5, 20, 40, 55];

/** In round figures of the depot's units. */
export function speedBands() {
  const starts = units.isMetric ? BAND_STARTS_KMH : BAND_STARTS_MPH;
  return starts.map((start, band) => {
    const below = starts[band + 1] ?? Infinity;
    const label = below === Infinity ? `${start}+` : `${start}–${below}`;
    return { label, below, width: BAND_WIDTHS[band] };
  });
}

const GAP = -1;

/**
 * Joins neighbouring segments of one kind into lines.
 * @param {TrackPoint[]} points
 * @param {(end: TrackPoint) => number} kindOf
 */
function runs(points, kindOf) {
  /** @type {{kind: number, coordinates: number[][]}[]} */
  const found = [];
  for (let index = 1; index < points.length; index++) {
    const [start, end] = [points[index - 1], points[index]];
    const kind = kindOf(end);
    if (found.at(-1)?.kind !== kind) found.push({ kind, coordinates: [[start.lon, start.lat]] });
    found[found.length - 1].coordinates.push([end.lon, end.lat]);
  }
  return found;
}

/**
 * @param {Track | null} track
 * @returns {GeoJSON.FeatureCollection}
 */
export function routeFeatures(track) {
  const points = track?.points ?? [];
  const bands = speedBands();
  /** @param {TrackPoint} point */
  const bandOf = (point) => bands.findIndex(({ below }) => toSpeed(point.speedKmh ?? 0) < below);
  const outlines = runs(points, (end) => (end.afterGap ? GAP : 0)).map(({ kind, coordinates }) => ({
    properties: { part: kind === GAP ? "gap" : "outline" },
    coordinates,
  }));
  const stretches = runs(points, (end) => (end.afterGap ? GAP : bandOf(end)))
    .filter(({ kind }) => kind !== GAP)
    .map(({ kind, coordinates }) => ({
      properties: { part: "speed", band: kind, width: bands[kind].width },
      coordinates,
    }));
  return {
    type: "FeatureCollection",
    features: [...outlines, ...stretches].map(({ properties, coordinates }) => ({
      type: "Feature",
      properties,
      geometry: { type: "LineString", coordinates },
    })),
  };
}

/**
 * @param {Palette} palette
 * @returns {Layers}
 */
export function routeLayers({ halo, ink, placeName, speeds }) {
  const [slowest, slow, middling, fast, fastest] = speeds;
  const rounded = /** @type {const} */ ({ "line-cap": "round", "line-join": "round" });
  return [
    {
      id: "route-gaps",
      type: "line",
      source: "route",
      filter: ["==", ["get", "part"], "gap"],
      paint: { "line-color": placeName, "line-width": 2, "line-dasharray": [2, 2] },
    },
    {
      id: "route-outline",
      type: "line",
      source: "route",
      filter: ["==", ["get", "part"], "outline"],
      layout: rounded,
      paint: { "line-color": halo, "line-width": 8.5 },
    },
    {
      id: "route-speed",
      type: "line",
      source: "route",
      filter: ["==", ["get", "part"], "speed"],
      layout: rounded,
      paint: {
        "line-color": [
          "match",
          ["get", "band"],
          0,
          slowest,
          1,
          slow,
          2,
          middling,
          3,
          fast,
          fastest,
        ],
        "line-width": ["get", "width"],
      },
    },
    {
      id: "route-direction",
      type: "symbol",
      source: "route",
      filter: ["==", ["get", "part"], "outline"],
      layout: {
        "symbol-placement": "line",
        "symbol-spacing": 140,
        "text-field": "›",
        "text-font": LABEL_FONT,
        "text-size": 22,
        "text-offset": [0, -0.08],
        "text-keep-upright": false,
      },
      paint: { "text-color": ink, "text-halo-color": halo, "text-halo-width": 1.5 },
    },
  ];
}
