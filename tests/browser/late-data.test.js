// Whatever is open corrects itself when its history changes.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { DAY, DUOMO, NEXT_DAY, northwards, store, workingMorning } from "./support/fixtures.js";
import { expectMarker, paramsOf } from "./support/map.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";
import { uploadOverWialon } from "./support/wialon.js";

const HOLD = '[devices]\nunknown = "hold"';
const VAN_ON_THE_DAY = `#/map?vehicle=van&day=${DAY}`;

scenario(
  "a past day grows when its tracker wakes and uploads",
  {},
  async ({ server, page, open }) => {
    const fixes = northwards("van", `${DAY}T08:00:00Z`, [[30, 36]]);
    await uploadOverWialon(server, fixes.slice(0, 61));
    await open(VAN_ON_THE_DAY);
    await expectText(page.locator("#history-totals"), /Distance\s+6\.0 km/);
    await expectText(page.locator("#history-note"), /^$/);

    await uploadOverWialon(server, fixes.slice(61));
    await expectText(page.locator("#history-totals"), /Distance\s+18\.0 km/);
    await page.getByRole("img", { name: /^Speed from .*09:00:00 to .*09:30:00/ }).waitFor();
  },
);

scenario("fixes fill a gap, and a later day's end a stop", {}, async ({ server, page, open }) => {
  const fixes = northwards("van", `${DAY}T08:00:00Z`, [
    [90, 36],
    [10, 0],
  ]);
  const timeline = page.locator("#timeline .title");
  await store(server, [...fixes.slice(0, 61), ...fixes.slice(480)]);
  await open(VAN_ON_THE_DAY);
  await expectTexts(timeline, ["Drove 6.0 km", "No data", "Drove 6.0 km", "Stopped"]);

  await store(server, fixes.slice(61, 480));
  await expectTexts(timeline, ["Drove 54.0 km", "Stopped"]);
  await page.getByRole("img", { name: /^Speed/ }).waitFor();
  await page.getByLabel("Go to time").fill("09:45");
  await expectText(page.locator("#playback-readout"), /09:45:00 · 36 km\/h/);

  await store(server, [{ device: "van", time: "2024-03-09T12:00:00Z", lat: 45.5, lon: 9.2 }]);
  await expectTexts(timeline, ["Drove 54.0 km", "Stopped", "No data"]);
});

scenario(
  "a view that is slow to load says when it has fallen behind",
  {},
  async ({ server, page, open }) => {
    const fixes = northwards("van", `${DAY}T08:00:00Z`, [[30, 36]]);
    const totals = page.locator("#history-totals");
    await page.route("**/trips?*", async (route) => {
      await sleep(2000);
      await route.continue();
    });
    await store(server, fixes.slice(0, 61));
    await open(VAN_ON_THE_DAY);
    await expectText(totals, /6\.0 km/);
    await store(server, fixes.slice(61, 121));
    await expectText(totals, /12\.0 km/);

    await store(server, fixes.slice(121));
    await expectText(page.locator("#history-note"), /^Newer data has arrived/);
    await expectText(totals, /18\.0 km/);
    await expectText(page.locator("#history-note"), /^$/);
  },
);

scenario(
  "a sensor that is changed as fixes arrive reaches the earlier ones",
  {},
  async ({ server, page, open }) => {
    const fixes = northwards("van", `${DAY}T08:00:00Z`, [[30, 36]]);
    await server.command("sensors", "set", "fuel", "--from", "tank");
    await store(server, [
      ...fixes.slice(0, 61),
      { device: "van", time: `${NEXT_DAY}T08:00:00Z`, ...DUOMO },
    ]);
    await open(`${VAN_ON_THE_DAY}&time=${fixes[0].time}`);
    await expectText(page.locator("#sensors"), /fuel\s+100,?000\b/i);

    const bothAreDone = server
      .command("sensors", "set", "fuel", "--from", "tank", "--scale", "0.005")
      .then(() => store(server, fixes.slice(61)));
    await page.route("**/revision?*", (route) => bothAreDone.then(() => route.continue()));
    await expectText(page.locator("#history-totals"), /18\.0 km/);
    await expectText(page.locator("#sensors"), /fuel\s+500\b/i);
  },
);

scenario("a day at rest is not loaded again", {}, async ({ server, page, open }) => {
  await store(server, [
    ...workingMorning("van"),
    { device: "van", time: `${NEXT_DAY}T08:00:00Z`, ...DUOMO },
  ]);
  await open(VAN_ON_THE_DAY);
  await expectText(page.locator("#history-totals"), /10\.0 km/);
  const loads = [];
  page.on("request", (request) => /trips|route/.test(request.url()) && loads.push(request.url()));
  await store(server, [{ device: "van", ...DUOMO }]);
  for (let checks = 0; checks < 3; checks++) await page.waitForResponse(/revision/);
  assert.deepEqual(loads, []);
});

for (const [view, totals] of [
  ["reports?month=2024-03", "#report-totals"],
  [`logbook?date=${DAY}`, "#logbook-totals"],
]) {
  scenario(
    `${view} takes in late fixes and an approval`,
    { settings: HOLD },
    async ({ server, page, open }) => {
      const fixes = workingMorning("van");
      await server.command("devices", "add", "van");
      await store(server, [...fixes.slice(0, 61), ...workingMorning("stranger", 40)]);
      await open(`#/${view}`);
      await expectText(page.locator(totals), /Distance\s+3\.3 km/);

      await store(server, fixes.slice(61));
      await expectText(page.locator(totals), /Distance\s+10\.0 km/);
      await server.command("devices", "approve", "stranger");
      await expectText(page.locator(totals), /Distance\s+30\.0 km/);
    },
  );
}

scenario(
  "a held tracker's history waits for approval",
  { settings: HOLD },
  async ({ server, page, open }) => {
    await store(server, workingMorning("van"));
    await open(VAN_ON_THE_DAY);
    await expectText(page.locator("#history-note"), /^Its fixes are held.*approved\.$/);

    await server.command("devices", "approve", "van");
    await expectText(page.locator("#history-totals"), /10\.0 km/);
    await expectText(page.locator("#history-note"), /^$/);
  },
);

scenario(
  "a report that ran out of time does not claim that nobody drove",
  {
    settings: '[breaker]\nlatency = "1ms"\nmin_samples = 1\nopen_for = "1h"',
    clock: `${DAY}T20:00:00Z`,
  },
  async ({ server, page, open }) => {
    // Today's totals are not worked out in advance, and an open breaker leaves no time for them.
    await store(server, northwards("van", `${DAY}T08:00:00Z`, [[500, 20]], 1));
    await server.get(`devices/van/route?from=${DAY}`);
    await open(`#/reports?date=${DAY}`);
    await expectText(page.locator("#report-note"), /ran out of time/);
    assert.equal(await page.locator("#report-empty").isVisible(), false);
  },
);

scenario(
  "an open vehicle that is erased stays erased",
  { expectedErrors: /status of 404/ },
  async ({ server, page, open }) => {
    const fixes = workingMorning("van");
    await store(server, fixes);
    await open(`${VAN_ON_THE_DAY}&at=43.75,11.25,11`);
    await expectMarker(page, fixes.at(-1));
    await expectText(page.locator("#sensors"), /Ignition/);

    await server.command("erase", "--device", "van", "--yes");
    await page.locator("#playback").waitFor({ state: "hidden" });
    // Each of the page's sources has had its chance to bring it back.
    for (let loads = 0; loads < 2; loads++) await page.waitForResponse("**/api/v1/devices");
    await expectMarker(page, fixes.at(-1), false);
    assert.doesNotMatch(await page.locator("#vehicle").innerText(), /km|Ignition|43\.7/);
  },
);

scenario(
  "open pages move on at midnight, unless a moment is being looked at",
  { clock: `${DAY}T22:57:00Z` },
  async ({ server, page, open }) => {
    await store(server, workingMorning("van"));
    await open("#/map?vehicle=van");
    const report = await page.context().newPage();
    await report.goto(`${server.web}/#/reports`);
    const replay = await page.context().newPage();
    await replay.goto(`${server.web}/#/map?vehicle=van&time=${DAY}T08:05:00Z`);
    await expectText(page.locator("#history-totals"), /10\.0 km/);
    await expectText(report.locator("#report-period"), /5 March 2024/);
    await expectText(replay.locator("#playback-readout"), /^09:05:00/);

    await server.setClock(`${DAY}T22:59:53Z`);
    await eventually(() => assert.equal(paramsOf(page).day, NEXT_DAY));
    await server.setClock(`${DAY}T23:06:00Z`);
    await store(server, northwards("van", `${DAY}T23:00:10Z`, [[5, 48]]));
    await expectText(page.locator("#history-totals"), /Distance\s+4\.0 km/);
    assert.equal(await page.getByLabel("Day", { exact: true }).inputValue(), NEXT_DAY);
    await expectText(report.locator("#report-totals"), /Distance\s+4\.0 km/);
    await expectText(report.locator("#report-period"), /6 March 2024/);
    assert.equal(await report.getByLabel("Report date").inputValue(), NEXT_DAY);
    await expectText(replay.locator("#playback-readout"), /^5 Mar, 09:05:00/);
  },
);
