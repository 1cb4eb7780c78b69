import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { eventually } from "./scenario.js";

export const DAY = "2024-03-05";
export const NEXT_DAY = "2024-03-06";
export const DUOMO = { lat: 43.7731, lon: 11.256 };
export const STATION = { lat: 43.7765, lon: 11.2479 };
export const OVER_FLORENCE = "#/map?at=43.775,11.252,14";

/**
 * From 09:00 on DAY at the depot: ten minutes north at `kmh`, twenty parked, ten more north at
 * twice the speed. That is `kmh` / 2 kilometres.
 */
export function workingMorning(device, kmh = 20) {
  const STEP_SECONDS = 10;
  let metres = 0;
  return Array.from({ length: 241 }, (_, step) => {
    const speed = step <= 60 ? kmh : step <= 180 ? 0 : 2 * kmh;
    if (step > 0) metres += (speed / 3.6) * STEP_SECONDS;
    return {
      device,
      time: new Date(Date.parse(`${DAY}T08:00:00Z`) + step * STEP_SECONDS * 1000).toISOString(),
      lat: Number((43.7 + metres / 111_195).toFixed(7)),
      lon: 11.25,
      speed_kmh: speed,
      heading: 0,
      attributes: { ignition: speed > 0, supply_mv: speed > 0 ? 13_800 : 12_400, io241: 23201 },
    };
  });
}

/**
 * Due north from `start`, in stretches of `[minutes, km/h]`. A third value of "silent" reports
 * nothing. The tank loses a litre with each fix.
 */
export function northwards(device, start, stretches, stepSeconds = 10) {
  const fixes = [];
  let time = Date.parse(start);
  let metres = 0;
  const report = (speed_kmh) =>
    fixes.push({
      device,
      time: new Date(time).toISOString(),
      lat: Number((43.7 + metres / 111_195).toFixed(7)),
      lon: 11.25,
      speed_kmh,
      attributes: { tank: 100_000 - fixes.length },
    });
  report(stretches[0][1]);
  for (const [minutes, kmh, silent] of stretches) {
    for (let step = 0; step < (minutes * 60) / stepSeconds; step++) {
      time += stepSeconds * 1000;
      metres += (kmh / 3.6) * stepSeconds;
      if (!silent) report(kmh);
    }
  }
  return fixes;
}

export function daysLater(fixes, days) {
  const later = (time) => new Date(Date.parse(time) + days * 86_400_000).toISOString();
  return fixes.map((fix) => ({ ...fix, time: later(fix.time) }));
}

/** The same fixes, with these attributes added or replaced. */
export function changed(fixes, attributes) {
  return fixes.map((fix) => ({ ...fix, attributes: { ...fix.attributes, ...attributes } }));
}

export async function addVehicle(server, name, tracker, ...options) {
  await server.command("vehicles", "add", name, ...options);
  await server.command("vehicles", "assign", name, "--tracker", tracker, "--from", "2024-01-01");
}

/**
 * Bus 12 drives 10 km with t1 on DAY, and 20 km with t2 on NEXT_DAY. By then t1 is in Van, which
 * drives 15 km.
 */
export async function swapTrackers(server) {
  const nextDay = daysLater([...workingMorning("t2", 40), ...workingMorning("t1", 30)], 1);
  await store(server, [...changed(workingMorning("t1", 20), { driver: "Ada" }), ...nextDay]);
  await addVehicle(server, "Bus 12", "t1", "--group", "North", "--field", "plate=AB-123");
  await server.command("vehicles", "add", "Van", "--group", "South");
  await server.command("vehicles", "assign", "Van", "--tracker", "t1", "--from", NEXT_DAY);
  await server.command("vehicles", "assign", "Bus 12", "--tracker", "t2", "--from", NEXT_DAY);
}

/** Posts fixes and waits until queries can see them. */
export async function store(server, fixes) {
  for (let at = 0; at < fixes.length; at += 10_000)
    await server.post(...fixes.slice(at, at + 10_000));
  await eventually(async () => {
    const { lanes } = await server.get("status");
    assert.equal(lanes.live.depth + lanes.backfill.depth, 0);
  });
}

export async function downloadFrom(page, buttonName) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: buttonName }).click(),
  ]);
  return {
    name: download.suggestedFilename(),
    text: await readFile(await download.path(), "utf8"),
  };
}
