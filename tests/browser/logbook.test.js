import assert from "node:assert/strict";
import {
  DAY,
  changed,
  downloadFrom,
  store,
  swapTrackers,
  workingMorning,
} from "./support/fixtures.js";
import { paramsOf } from "./support/map.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";

const MARCH = "#/logbook?month=2024-03";

function countRequests(page) {
  const requests = { count: 0 };
  page.on("request", (request) => {
    if (request.url().includes("/api/v1/logbook")) requests.count++;
  });
  return requests;
}

scenario(
  "the log book lists a group's or a vehicle's trips",
  {},
  async ({ server, page, open }) => {
    await swapTrackers(server);
    await server.command("vehicles", "retire", "Bus 12", "--on", "2024-04-01");
    const totals = page.locator("#logbook-totals");
    const vehicles = page.getByRole("combobox", { name: "Log book vehicle" });
    await open(MARCH);
    await expectText(totals, /Distance\s+45\.0 km.*Trips\s+6/s);
    await expectTexts(vehicles.locator("option"), ["All vehicles", "Bus 12 (retired)", "Van"]);

    await vehicles.selectOption("Bus 12 (retired)");
    await expectText(totals, /Distance\s+30\.0 km.*Trips\s+4/s);
    await expectText(
      page.locator("#logbook-rows tr").first(),
      /^5 Mar, 09:00–09:10\s+Bus 12\s+Ada\s+43\.70+, 11\.250+\s+43\.7\d+, 11\.250+\s+3\.3 km\s+10 min/,
    );
    const csv = await downloadFrom(page, "Download CSV");
    assert.equal(csv.name, "logbook-Bus 12-2024-03.csv");
    assert.equal(csv.text.match(/Bus 12,North,AB-123/g).length, 4);
    assert.doesNotMatch(csv.text, /Van/);

    await page.getByRole("combobox", { name: "Log book group" }).selectOption("South");
    await expectTexts(page.locator("#logbook-rows .name"), ["Van", "Van"]);
    const workbook = await downloadFrom(page, "Download XLSX");
    assert.equal(workbook.name, "logbook-South-2024-03.xlsx");
    assert.match(workbook.text, /^PK/);

    await page.getByRole("button", { name: "Later" }).click();
    await page.getByText("No trips").waitFor();
  },
);

scenario("a log book's row opens its trip on the map", {}, async ({ server, page, open }) => {
  await swapTrackers(server);
  // A tracker in no vehicle, whose name is hard on a reader of JSON and of HTML.
  const name = '<b>"}],\\</b>';
  await server.command("devices", "add", "p1", "--name", name);
  await store(server, changed(workingMorning("p1", 60), { driver: "<i>Bo</i>" }));
  const requests = countRequests(page);
  await open(MARCH);

  await page.getByRole("cell", { name: "Ada" }).last().click();
  await expectText(page.locator("#vehicle-name"), /^Bus 12$/);
  await expectText(page.locator("#history-totals"), /Distance\s+6\.7 km.*Trips\s+1/s);
  await eventually(() => assert.match(paramsOf(page).at, /^43\.7[56]/));

  await page.goBack();
  await expectText(page.locator("#logbook-rows a:focus"), /^5 Mar, 09:30/);
  assert.equal(await page.locator("main").locator("b, i").count(), 0);
  await page.getByRole("row").filter({ hasText: name }).first().getByRole("link").press("Enter");
  await expectText(page.locator("#history-totals"), /Distance\s+10\.0 km/);
  assert.equal(paramsOf(page).vehicle, "p1");
  assert.equal(requests.count, 1);
});

scenario(
  "an incomplete log book says so, until it is whole",
  {},
  async ({ server, page, open }) => {
    const fixes = workingMorning("van");
    await store(server, fixes.slice(0, 100));
    await server.command("lanes", "pause", "backfill");
    await server.post(...fixes.slice(100));
    await open(`#/logbook?date=${DAY}`);
    await expectText(page.locator("#logbook-note"), /This log book is incomplete/);
    await expectText(page.locator("#logbook-rows"), /incomplete/);

    await server.command("lanes", "resume", "backfill");
    await expectText(page.locator("#logbook-totals"), /Distance\s+10\.0 km/);
    await expectText(page.locator("#logbook-note"), /^$/);
  },
);

scenario(
  "a huge log book is summed whole and drawn in part",
  {},
  async ({ server, page, open }) => {
    await store(server, workingMorning("van"));
    // So many trips would take long to store, so the server's row is repeated on its way.
    await page.route("**/api/v1/logbook?*", async (route) => {
      const json = await (await route.fetch()).json();
      const trip = { ...json.trips[0], driving_seconds: 600 };
      return route.fulfill({ json: { ...json, trips: Array(180_000).fill(trip) } });
    });
    await open(MARCH);
    await expectText(page.locator("#logbook-totals"), /Driving\s+30,000 h.*Trips\s+180,000/s);
    const rows = page.locator("#logbook-rows tr");
    assert.equal(await rows.count(), 200);

    const more = page.locator("#logbook-more");
    while (await more.isVisible()) await more.click();
    assert.equal(await rows.count(), 2000);
    await expectText(page.locator("#logbook-cut"), /^2,000 of 180,000 shown/);
  },
);

scenario(
  "a log book that fails or is cut short shows no totals",
  { expectedErrors: /status of 40[04]/ },
  async ({ server, page, open }) => {
    await store(server, workingMorning("van"));
    const note = page.locator("#logbook-note");
    await open(`${MARCH}&vehicle=ghost`);
    await expectText(note, /could not answer.*ghost/);
    await page.getByRole("button", { name: "Download CSV" }).click();
    await expectText(page.locator("#logbook-download-note"), /The download failed/);
    await open("#/logbook?first=2000-01-01&last=2024-01-01");
    await expectText(note, /at most \d+ days/);

    await page.route("**/api/v1/logbook?*", async (route) => {
      const text = await (await route.fetch()).text();
      return route.fulfill({ body: text.slice(0, text.lastIndexOf("]")) });
    });
    await open(MARCH);
    await expectText(note, /cannot be reached\. Trying again/);
    assert.equal(await page.locator("#logbook-totals").isVisible(), false);
    await page.unrouteAll({ behavior: "ignoreErrors" });
  },
);
