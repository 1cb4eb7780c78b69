import assert from "node:assert/strict";
import { DAY, DUOMO, STATION, downloadFrom, store, workingMorning } from "./support/fixtures.js";
import { expectColour, expectMarker, paletteOf, paramsOf } from "./support/map.js";
import { eventually, expectText, scenario } from "./support/scenario.js";

const VAN_ON_THE_DAY = `#/map?vehicle=van&day=${DAY}`;

scenario("a day shows its route, trips and stops", {}, async ({ server, page, open }) => {
  await store(server, workingMorning("van"));
  await open("#/map?vehicle=van");
  await expectText(page.locator("#history-note"), /No fixes on this day/);

  await page.getByLabel("Day", { exact: true }).fill(DAY);
  await expectText(page.locator("#history-totals"), /Distance\s+10\.0 km.*Trips\s+2/s);
  await expectText(page.locator("#timeline"), /Drove 3\.\d km.*09:00.*Stopped.*Drove 6\.\d km/s);
  const { speeds } = await paletteOf(page);
  await expectColour(page, speeds[1], 50);
  await expectColour(page, speeds[2], 50);

  const gpx = await downloadFrom(page, "Download GPX");
  assert.equal(gpx.name, `van-${DAY}.gpx`);
  assert.equal(gpx.text.match(/<trkpt/g).length, 241);

  await page.getByRole("button", { name: "Next day" }).click();
  await expectText(page.locator("#history-note"), /No fixes on this day/);
  await page.locator("#playback").waitFor({ state: "hidden" });
});

scenario("playback moves along the route", {}, async ({ server, page, open }) => {
  const fixes = workingMorning("van");
  await store(server, fixes);
  await open(VAN_ON_THE_DAY);
  const readout = page.locator("#playback-readout");
  const slider = page.getByRole("slider", { name: "Playback time" });

  await slider.fill(String(Date.parse(fixes[30].time)));
  await expectText(readout, /09:05:00 · 20 km\/h/);
  await expectMarker(page, fixes[30]);
  await slider.press("ArrowRight");
  await expectText(readout, /09:05:10/);

  await slider.fill(String(Date.parse(fixes[120].time)));
  await expectText(page.locator("#sensors"), /Ignition\s+Off.*12\.40 V.*io241\s+23201/s);
  await expectMarker(page, fixes[30], false);

  await page.getByRole("combobox", { name: "Playback speed" }).selectOption("300");
  await page.getByRole("button", { name: "Play", exact: true }).click();
  await expectText(readout, /09:40:00 · 40 km\/h/);
  await page.getByRole("button", { name: "Play", exact: true }).waitFor();

  await page.getByRole("button", { name: "Back to live" }).click();
  await expectText(readout, /Replay the route/);
});

scenario("a range is read in the depot's time zone", {}, async ({ server, page, open }) => {
  await store(server, workingMorning("van"));
  await open(VAN_ON_THE_DAY);
  await page.getByRole("button", { name: "Range", exact: true }).click();
  await page.getByLabel("From", { exact: true }).fill(`${DAY}T09:00`);
  await page.getByLabel("To", { exact: true }).fill(`${DAY}T09:15`);
  await page.getByRole("button", { name: "Show range" }).click();

  await expectText(page.locator("#history-totals"), /Distance\s+3\.3 km/);
  assert.equal(paramsOf(page).from, `${DAY}T08:00:00Z`);
  await page.reload();
  await expectText(page.locator("#history-totals"), /Distance\s+3\.3 km/);
});

scenario("following keeps a vehicle in the middle", {}, async ({ server, page, open }) => {
  await server.post({ device: "van", ...DUOMO, speed_kmh: 30 });
  await open("#/map?vehicle=van");
  await page.getByRole("button", { name: "Follow" }).click();
  await server.post({ device: "van", ...STATION, speed_kmh: 30 });
  await eventually(() => assert.match(paramsOf(page).at, /^43\.77650,11\.24790/));
});

scenario("history that is still arriving is announced", {}, async ({ server, page, open }) => {
  const fixes = workingMorning("van");
  await store(server, fixes.slice(0, 61));
  await server.command("lanes", "pause", "backfill");
  await server.post(...fixes.slice(61));

  await open(VAN_ON_THE_DAY);
  await expectText(page.locator("#catching-up"), /History is arriving.*Storing it is paused/);
  await expectText(page.locator("#history-note"), /may still be on its way/);
  await expectText(
    page.locator("#vehicle-facts"),
    /Last fix\s+[\d,]+ days ago.*Last contact\s+(just now|\d+ (s|min) ago)/s,
  );

  await server.command("lanes", "resume", "backfill");
  await expectText(page.locator("#history-totals"), /10\.0 km/);
  await page.locator("#catching-up").waitFor({ state: "hidden" });
});

scenario(
  "busy and stale answers are put in plain words",
  { expectedErrors: /status of 503/ },
  async ({ server, page, open }) => {
    await store(server, workingMorning("van"));
    // An overload cannot be had on demand, so the server's answer is altered on its way.
    let busy = true;
    await page.route("**/trips?*", async (route) => {
      if (busy) return route.fulfill({ status: 503, headers: { "Retry-After": "1" } });
      const json = await (await route.fetch()).json();
      return route.fulfill({ json, headers: { "X-Cache": "stale", Age: "120" } });
    });

    await open(VAN_ON_THE_DAY);
    await expectText(page.locator("#history-note"), /The server is busy\. Trying again in 1 s/);
    busy = false;
    await expectText(page.locator("#history-note"), /saved answer from 2 min ago/);
    await expectText(page.locator("#history-totals"), /10\.0 km/);
    await page.unrouteAll({ behavior: "ignoreErrors" });
  },
);

scenario(
  "a mangled address still opens the app",
  { expectedErrors: /status of 404/ },
  async ({ page, open }) => {
    await open("#/nowhere?at=999,x,&vehicle=ghost%&day=2024-13-45&from=soon&state=flying");
    await expectText(page.locator("#vehicle-note"), /no vehicle with this id/);
    await expectText(page.locator("#connection"), /Live/);
  },
);
