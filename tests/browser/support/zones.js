import { DAY, northwards } from "./fixtures.js";

/** As a name, it would run or vanish if the app took it for HTML. */
export const MARKUP = "<img src=x><b>&amp;";

/** 3 km along the road that `northwards` takes. */
export const YARD = { lat: 43.72698, lon: 11.25 };
export const OVER_THE_YARD = "at=43.72698,11.25000,14";

/** Ten minutes north at 36 km/h, from a time on DAY in UTC. It is at YARD after five. */
export const pastTheYard = (device, clock, stepSeconds) =>
  northwards(device, `${DAY}T${clock}:00Z`, [[10, 36]], stepSeconds);

export function addCircle(server, name, { lat, lon }, metres, ...options) {
  return server.command("zones", "add", name, `--circle=${lat},${lon},${metres}`, ...options);
}

export const rectangle = (west, south, east, north) => [
  [west, south],
  [east, south],
  [east, north],
  [west, north],
  [west, south],
];

export const polygon = (name, ...rings) => ({
  type: "Feature",
  properties: { name },
  geometry: { type: "Polygon", coordinates: rings },
});

export const circle = (name, { lat, lon }, metres) => ({
  type: "Feature",
  properties: { name, radius_m: metres },
  geometry: { type: "Point", coordinates: [lon, lat] },
});

export async function importZones(server, features) {
  const text = JSON.stringify({ type: "FeatureCollection", features });
  await server.command("zones", "import", await server.addFile("zones.geojson", text));
}
