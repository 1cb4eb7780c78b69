// A route shows only what the fixes, and the rules that gave its distance, bear out.
import assert from "node:assert/strict";
import { DAY, northwards, store } from "./support/fixtures.js";
import { expectMarker, paramsOf, zoomOf } from "./support/map.js";
import { eventually, expectText, scenario } from "./support/scenario.js";

const VAN_ON_THE_DAY = `#/map?vehicle=van&day=${DAY}`;
const NINE = `${DAY}T08:00:00Z`;
const spell = ({ lat, lon }) => `${lat.toFixed(5)}, ${lon.toFixed(5)}`;

const slideTo = (page, time) =>
  page.getByRole("slider", { name: "Playback time" }).fill(String(Date.parse(time)));

scenario("a gap has no place and no speed", {}, async ({ server, page, open }) => {
  const fixes = northwards("van", NINE, [
    [10, 72],
    [90, 20, "silent"],
    [10, 72],
    [20, 30, "silent"],
    [5, 72],
  ]);
  await store(server, fixes);
  await open(VAN_ON_THE_DAY);
  const readout = page.locator("#playback-readout");

  await slideTo(page, fixes[60].time);
  await expectText(readout, /09:10:00 · 72 km\/h/);
  await expectMarker(page, fixes[60]);
  await slideTo(page, `${DAY}T09:00:00Z`);
  await expectText(readout, /10:00:00 · No data$/);
  await expectMarker(page, fixes[60], false);
  await page.locator("#sensors").waitFor({ state: "hidden" });

  // Too short to be a gap, but far from any fix.
  await slideTo(page, `${DAY}T10:00:00Z`);
  await expectText(readout, /11:00:00 · about 30 km\/h · near 44\./);
  await slideTo(page, `${DAY}T09:50:30Z`);
  await expectText(readout, /10:50:30 · about 30 km\/h · near 44\./);
});

scenario("a sleeping tracker stands where it fell asleep", {}, async ({ server, page, open }) => {
  const fixes = northwards("van", NINE, [
    [10, 72],
    [180, 0, "silent"],
    [0.5, 72, "silent"],
    [10, 72],
  ]);
  await store(server, fixes);
  await open(VAN_ON_THE_DAY);
  await slideTo(page, `${DAY}T11:00:00Z`);
  await expectText(page.locator("#playback-readout"), new RegExp(`Stopped.* ${spell(fixes[60])}$`));
});

scenario("a simplified range is replayed from every fix", {}, async ({ server, page, open }) => {
  const stretches = [
    [30, 40],
    [120, 0],
    [7, 15],
    [3, 55],
    [4200, 2],
  ];
  const fixes = northwards("van", NINE, stretches, 5);
  await store(server, fixes);
  await open(`#/map?vehicle=van&from=${NINE}&to=2024-03-09T00:00:00Z`);
  await expectText(page.locator("#history-note"), /simplified/);

  for (const [row, motion] of [
    [1001, "Stopped, 0 km/h"],
    [1841, "15 km/h"],
    [1903, "55 km/h"],
  ]) {
    const fix = fixes[row];
    await slideTo(page, fix.time);
    await expectText(page.locator("#playback-readout"), new RegExp(`· ${motion} · ${spell(fix)}$`));
    await expectText(page.locator("#sensors"), new RegExp(`tank\\s+${fix.attributes.tank}`));
  }
});

scenario("a spike is not drawn, zoomed to or charted", {}, async ({ server, page, open }) => {
  const fixes = northwards("van", NINE, [[20, 36]]).map((fix) => ({
    ...fix,
    speed_kmh: undefined,
  }));
  const truth = { ...fixes[30] };
  fixes[30].lat += 1;
  await store(server, fixes);
  await open(VAN_ON_THE_DAY);

  await expectText(page.locator("#history-totals"), /Distance\s+12\.0 km/);
  await page.getByRole("img", { name: /^Speed .* at most 36 km/ }).waitFor();
  await page.getByRole("button", { name: "Show the whole route" }).click();
  await eventually(() => assert.match(paramsOf(page).at, /^43\.75/));
  assert.ok(zoomOf(page) > 10);
  await slideTo(page, truth.time);
  await expectText(page.locator("#playback-readout"), new RegExp(`36 km/h · ${spell(truth)}$`));
});

scenario("a jump that no fix is to blame for is no road", {}, async ({ server, page, open }) => {
  const fixes = northwards("van", NINE, [
    [20, 36],
    [1, 3000, "silent"],
    [20, 36],
  ]);
  await store(
    server,
    fixes.map((fix) => ({ ...fix, speed_kmh: undefined })),
  );
  await open(VAN_ON_THE_DAY);
  await page.getByRole("img", { name: /^Speed .* at most 36 km/ }).waitFor();
  await slideTo(page, `${DAY}T08:20:30Z`);
  await expectText(page.locator("#playback-readout"), /No data$/);
});

scenario(
  "a trip from before midnight is replayed from its first fix",
  {},
  async ({ server, page, open }) => {
    await store(server, northwards("van", "2024-03-04T22:40:20Z", [[60, 60]], 30));
    await open(VAN_ON_THE_DAY);
    await page.getByRole("button", { name: /Drove.*began earlier/ }).click();
    await expectText(page.locator("#playback-readout"), /00:00:20 · 60 km\/h/);
  },
);

scenario(
  "leaving during play returns to the time in the address",
  {},
  async ({ server, page, open }) => {
    await store(server, northwards("van", NINE, [[600, 36]]));
    await open(VAN_ON_THE_DAY);
    const readout = page.locator("#playback-readout");
    await page.getByRole("button", { name: "Play", exact: true }).click();
    await expectText(readout, /, 09:(?!00)/);
    await page.getByRole("link", { name: "Reports" }).click();
    await page.getByRole("link", { name: "Map" }).click();
    await page.locator("#playback").waitFor();
    assert.equal(paramsOf(page).time, NINE);
    await expectText(readout, /, 09:00:00/);
  },
);
