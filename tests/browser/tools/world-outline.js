// Prints the built-in base map as GeoJSON: land, borders and country names from Natural Earth.
import { createRequire } from "node:module";
import { feature, mesh } from "topojson-client";

const atlas = createRequire(import.meta.url)("world-atlas/countries-50m.json");
const MERCATOR_EDGE = 86;

const round = (degrees) => Math.round(degrees * 100) / 100;

/** The atlas is spherical; on a flat map a step from 180 to -180 would cross the whole world. */
function flatten(line) {
  let previous = line[0][0];
  return line.map(([lon, lat]) => {
    previous = lon + 360 * Math.round((previous - lon) / 360);
    return [round(previous), round(Math.max(lat, -MERCATOR_EDGE))];
  });
}

function flattenPolygon(rings) {
  const flat = rings.map(flatten).filter((ring) => ring.some(([, lat]) => lat > -MERCATOR_EDGE));
  const meanLon = (ring) => ring.reduce((sum, [lon]) => sum + lon, 0) / ring.length;
  return flat.map((ring) => {
    const [first, last] = [ring[0], ring.at(-1)];
    const circlesThePole = Math.abs(first[0] - last[0]) > 180;
    if (circlesThePole) {
      return [...ring, [last[0], -MERCATOR_EDGE], [first[0], -MERCATOR_EDGE], first];
    }
    const turns = Math.round((meanLon(flat[0]) - meanLon(ring)) / 360);
    return ring.map(([lon, lat]) => [round(lon + 360 * turns), lat]);
  });
}

function polygonsOf({ type, coordinates }) {
  const polygons = type === "Polygon" ? [coordinates] : coordinates;
  return polygons.map(flattenPolygon).filter((rings) => rings.length > 0);
}

function measure([ring]) {
  let [twiceArea, x, y] = [0, 0, 0];
  for (let i = 1; i < ring.length; i++) {
    const cross = ring[i - 1][0] * ring[i][1] - ring[i][0] * ring[i - 1][1];
    twiceArea += cross;
    x += (ring[i - 1][0] + ring[i][0]) * cross;
    y += (ring[i - 1][1] + ring[i][1]) * cross;
  }
  const lon = ((x / (3 * twiceArea) + 540) % 360) - 180;
  return { area: Math.abs(twiceArea / 2), centre: [round(lon), round(y / (3 * twiceArea))] };
}

const asFeature = (properties, type, coordinates) => ({
  type: "Feature",
  properties,
  geometry: { type, coordinates },
});

const land = polygonsOf(feature(atlas, atlas.objects.land).features[0].geometry).map((rings) =>
  asFeature({ kind: "land" }, "Polygon", rings),
);
const borders = mesh(atlas, atlas.objects.countries, (a, b) => a !== b).coordinates.map((line) =>
  asFeature({ kind: "border" }, "LineString", flatten(line)),
);
const names = feature(atlas, atlas.objects.countries).features.flatMap((country) => {
  const [mainland] = polygonsOf(country.geometry)
    .map(measure)
    .sort((a, b) => b.area - a.area);
  if (!mainland?.area) return [];
  const zoom = Math.min(8, Math.max(1, Math.round(5.5 - Math.log2(mainland.area) / 2)));
  return asFeature({ kind: "name", name: country.properties.name, zoom }, "Point", mainland.centre);
});

console.log(
  JSON.stringify({ type: "FeatureCollection", features: [...land, ...borders, ...names] }),
);
