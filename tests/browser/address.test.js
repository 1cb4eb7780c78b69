// Links, the Back button, and days and hours as the depot's clocks have them.
import assert from "node:assert/strict";
import {
  DAY,
  DUOMO,
  NEXT_DAY,
  daysLater,
  northwards,
  store,
  workingMorning,
} from "./support/fixtures.js";
import { expectMarker, paramsOf, zoomOf } from "./support/map.js";
import { eventually, expectText, scenario } from "./support/scenario.js";

const dayField = (page) => page.getByLabel("Day", { exact: true });

scenario("a typed time gives its place, and is in the link", {}, async ({ server, page, open }) => {
  const fixes = workingMorning("van");
  await store(server, fixes);
  await open(`#/map?vehicle=van&day=${DAY}`);
  const readout = page.locator("#playback-readout");
  const expected = /09:05:00 · 20 km\/h · 43\.71499, 11\.25000$/;

  await page.getByLabel("Go to time").fill("09:05");
  await expectText(readout, expected);
  await eventually(() => assert.equal(paramsOf(page).time, `${DAY}T08:05:00Z`));
  await page.reload();
  await expectText(readout, expected);
  await expectMarker(page, fixes[30]);
  assert.equal(await page.getByLabel("Go to time").inputValue(), "09:05");

  await page.getByLabel("Go to time").fill("06:00");
  await expectText(readout, /06:00:00 · No data$/);
  await page
    .locator("#timeline")
    .getByRole("button", { name: /Stopped/ })
    .click();
  await expectText(readout, /Stopped.* 43\.72998, 11\.25000$/);

  await page.getByRole("button", { name: "Range", exact: true }).click();
  await expectText(readout, /Replay the route/);
  await page.getByLabel("Go to time").fill(`${DAY}T09:05`);
  await expectText(readout, expected);
});

scenario(
  "picking a vehicle closes in, and names today",
  { clock: `${DAY}T12:00:00Z` },
  async ({ server, page, open }) => {
    await store(server, [{ device: "van", time: `${DAY}T11:59:00Z`, ...DUOMO }]);
    await open("#/map?at=43,11,6");
    await page.getByRole("option", { name: /van/ }).click();
    await eventually(() => assert.equal(paramsOf(page).at, "43.77310,11.25600,14"));
    assert.equal(paramsOf(page).day, DAY);
    await page.goBack();
    await page.locator("#vehicle").waitFor({ state: "hidden" });
    await eventually(() => assert.equal(zoomOf(page), 6));
  },
);

scenario("Back returns to the day before, as it was zoomed", {}, async ({ server, page, open }) => {
  const fixes = workingMorning("van");
  await store(server, [...fixes, ...daysLater(workingMorning("van", 40), 1)]);
  const totals = page.locator("#history-totals");
  await open(`#/map?vehicle=van&day=${DAY}&at=43.72998,11.25000,16`);
  await expectText(totals, /10\.0 km/);

  await page.getByRole("button", { name: "Next day" }).click();
  await expectText(totals, /20\.0 km/);
  await eventually(() => assert.ok(zoomOf(page) < 12));
  await page.goBack();
  await expectText(totals, /10\.0 km/);
  await page.waitForResponse(/revision/);
  assert.equal(paramsOf(page).at, "43.72998,11.25000,16");
  await expectMarker(page, fixes[100]);

  await dayField(page).press("Escape");
  await dayField(page).fill(NEXT_DAY);
  await expectText(totals, /20\.0 km/);
});

scenario("a bad date or time in a link is named", {}, async ({ server, page, open }) => {
  await store(server, workingMorning("van"));
  const banner = page.locator("#link-problem");
  for (const [link, complaint] of [
    ["map?vehicle=van&day=2024-02-31", /“day=2024-02-31” is not a date/],
    [`map?vehicle=van&from=1&to=${DAY}T09:00:00Z`, /“from=1” is not a time/],
    [`map?vehicle=van&day=${DAY}&time=${DAY}T25:00`, /“time=.*” is not a time/],
    [`map?vehicle=van&day=${DAY}&time=${NEXT_DAY}T09:00`, /outside its day/],
    ["map?vehicle=van&day=1000-01-01", /“day=1000-01-01” is not a date/],
    ["reports?month=2024-13", /“month=2024-13” is not a month/],
    [`logbook?first=${NEXT_DAY}&last=${DAY}`, /in that order/],
  ]) {
    await open(`#/${link}`);
    await expectText(banner, complaint);
  }
  await open(`#/map?vehicle=van&time=${DAY}T09:05:00+01:00`);
  await expectText(page.locator("#playback-readout"), /09:05:00 · 20 km/);
  assert.equal(await banner.isVisible(), false);
});

scenario(
  "a day that has no midnight is stepped through",
  { zone: "America/Santiago" },
  async ({ server, page, open }) => {
    await store(server, northwards("van", "2020-09-06T03:50:00Z", [[30, 36]]));
    await open("#/map?vehicle=van&day=2020-09-05");
    for (const [button, day, shown] of [
      ["Next day", "2020-09-06", /^Drove.*\s01:00–01:20/s],
      ["Next day", "2020-09-07", /^$/],
      ["Previous day", "2020-09-06", /\s01:00–01:20/],
      ["Previous day", "2020-09-05", /\s23:50–23:59/],
    ]) {
      await page.getByRole("button", { name: button }).click();
      await expectText(page.locator("#timeline"), shown);
      assert.equal(await dayField(page).inputValue(), day);
    }
  },
);

scenario(
  "the repeated hour is told apart, and covered whole",
  {},
  async ({ server, page, open }) => {
    // From 02:00 in summer time, to 02:40 in winter time.
    await store(
      server,
      northwards("van", "2024-10-27T00:00:00Z", [
        [50, 12],
        [20, 0],
        [30, 12],
      ]),
    );
    await open("#/map?vehicle=van&day=2024-10-27");
    await expectText(page.locator("#timeline"), /Stopped.*02:50 CEST–02:10 CET/s);
    await open("#/map?vehicle=van&time=2024-10-27T01:30:00Z");
    await expectText(page.locator("#playback-readout"), /02:30:00 CET/);
    await page.getByLabel("Go to time").fill("02:31");
    await expectText(page.locator("#playback-readout"), /02:31:00 CET/);

    await page.getByRole("button", { name: "Range", exact: true }).click();
    await page.getByLabel("From", { exact: true }).fill("2024-10-27T02:00");
    await page.getByLabel("To", { exact: true }).fill("2024-10-27T02:45");
    await page.getByRole("button", { name: "Show range" }).click();
    await eventually(() => assert.equal(paramsOf(page).to, "2024-10-27T01:45:00Z"));
    assert.equal(paramsOf(page).from, "2024-10-27T00:00:00Z");
    await expectText(page.locator("#history-totals"), /Distance\s+16\.0 km/);
  },
);

scenario("a range with a two-digit year is not shown as today", {}, async ({ page, open }) => {
  await open(`#/reports?first=${DAY}&last=${NEXT_DAY}`);
  await page.locator("#report-toolbar").getByLabel("First day").fill("0024-03-01");
  await page.getByRole("button", { name: "Show", exact: true }).click();
  assert.equal(paramsOf(page).first, DAY);
});
