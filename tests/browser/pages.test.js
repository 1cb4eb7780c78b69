import assert from "node:assert/strict";
import { DAY, DUOMO, downloadFrom, store, workingMorning } from "./support/fixtures.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";

scenario("the report sorts, filters and downloads", {}, async ({ server, page, open }) => {
  await server.command("devices", "add", "a", "--name", "Alfa", "--group", "North");
  await server.command("devices", "add", "b", "--name", "Bravo", "--group", "South");
  await store(server, [...workingMorning("a", 20), ...workingMorning("b", 40)]);
  const vehicles = page.locator("#report-rows a");

  await open("#/reports");
  await page.getByText("No driving recorded").waitFor();
  await page.getByLabel("Report date").fill(DAY);
  await expectTexts(vehicles, ["Bravo", "Alfa"]);
  await expectText(page.locator("#report-totals"), /Distance\s+30\.0 km/);
  await page.getByRole("button", { name: "Vehicle", exact: true }).click();
  await expectTexts(vehicles, ["Alfa", "Bravo"]);

  await page.getByRole("button", { name: "Month" }).click();
  await page.getByRole("combobox", { name: "Report group" }).selectOption("South");
  await expectText(page.locator("#report-period"), /^March 2024/);
  await expectTexts(vehicles, ["Bravo"]);
  const csv = await downloadFrom(page, "Download CSV");
  assert.equal(csv.name, "fleet-2024-03.csv");
  assert.match(csv.text, /Bravo/);
  assert.doesNotMatch(csv.text, /Alfa/);

  await vehicles.click();
  await expectText(page.locator("#history-totals"), /Distance\s+20\.0 km/);
});

scenario("operations shows alarms, lanes and dead letters", {}, async ({ server, page, open }) => {
  await store(server, [{ device: "van", lat: 95, lon: 11 }]);
  await open("#/operations");
  await expectText(page.locator("#dead-letter-rows"), /bad_coordinates\s+1\s/);
  await expectText(page.locator("#cache-facts"), /Breaker\s+Closed/);
  await expectText(page.locator("#disk-facts"), /Free\s+[\d.]+ [MGT]iB/);

  await server.command("lanes", "pause", "backfill");
  await server.post({ device: "van", time: `${DAY}T08:00:00Z`, ...DUOMO });
  await expectText(page.locator("#alarms"), /A lane is paused/);
  await expectText(page.locator("#lane-facts"), /Backfill\s+Paused · 1 waiting/);
  await page.getByRole("img", { name: /^Backfill depth .* at most 1 / }).waitFor();
  await page.locator("#alarm-count").waitFor();

  await server.command("lanes", "resume", "backfill");
  await page.getByText("A lane is paused").waitFor({ state: "detached" });
});
