import assert from "node:assert/strict";
import {
  DAY,
  DUOMO,
  NEXT_DAY,
  OVER_FLORENCE,
  STATION,
  addVehicle,
  downloadFrom,
  store,
  swapTrackers,
} from "./support/fixtures.js";
import { clickPlace, expectMarker, paramsOf } from "./support/map.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";

const names = (page) => page.locator("#fleet-list .name");

scenario("the list, search and groups go by vehicle", {}, async ({ server, page, open }) => {
  await server.command("devices", "add", "t1", "--name", "Old name", "--group", "Stores");
  await addVehicle(server, "Bus 12", "t1", "--group", "North", "--field", "plate=<b>AB-123</b>");
  await server.command("vehicles", "add", "Spare", "--group", "South");
  await server.post({ device: "t1", ...DUOMO }, { device: "phone", ...STATION });
  await open(OVER_FLORENCE);
  await expectTexts(names(page), ["Bus 12", "phone", "Spare"]);
  await expectText(page.getByRole("option", { name: /Spare/ }), /No tracker/);

  for (const words of ["ab-123", "t1", "bus 12"]) {
    await page.getByRole("searchbox").fill(words);
    await expectTexts(names(page), ["Bus 12"]);
    await page.getByRole("button", { name: "Clear filters" }).click();
    await expectText(page.locator("#fleet-count"), /^3 vehicles/);
  }
  await expectTexts(page.locator("#fleet-group option"), ["All groups", "North", "South"]);
  await page.getByRole("combobox", { name: "Group" }).selectOption("North");
  await expectTexts(names(page), ["Bus 12"]);

  await clickPlace(page, DUOMO);
  await expectText(page.locator("#vehicle-name"), /^Bus 12$/);
  await expectText(page.locator("#vehicle-details"), /^t1 · North$/);
  await expectText(page.locator("#vehicle-fields"), /plate\s+<b>AB-123<\/b>/);
  assert.equal(paramsOf(page).vehicle, "Bus 12");
});

scenario("a vehicle keeps its past when its tracker moves", {}, async ({ server, page, open }) => {
  await swapTrackers(server);
  const totals = page.locator("#history-totals");
  await open(`#/map?day=${DAY}`);
  await page.getByRole("option", { name: /Bus 12/ }).click();
  await expectText(page.locator("#vehicle-details"), /^t2 /);
  await expectText(totals, /Distance\s+10\.0 km/);
  assert.equal((await downloadFrom(page, "Download GPX")).name, `Bus 12-${DAY}.gpx`);
  await page.getByRole("button", { name: "Next day" }).click();
  await expectText(totals, /Distance\s+20\.0 km/);

  // Over both days, the way from one tracker's last fix to the other's first is not drawn as driven.
  await open(`#/map?vehicle=Bus 12&from=${DAY}T00:00Z&to=${NEXT_DAY}T20:00Z`);
  await expectText(totals, /Distance\s+30\.0 km/);
  const line = await page.locator("#history-chart .line").getAttribute("d");
  assert.equal(line.match(/M/g).length, 2);

  await open(`#/map?vehicle=Van&day=${DAY}`);
  await expectText(page.locator("#history-note"), /No fixes on this day/);

  await open(`#/map?vehicle=t1&from=${DAY}T00:00Z&to=${NEXT_DAY}T20:00Z`);
  await expectText(
    page.locator("#vehicle-note"),
    /now in Van\. The history below is the tracker's/,
  );
  await expectText(totals, /Distance\s+25\.0 km/);
});

scenario("an open vehicle follows a change of tracker", {}, async ({ server, page, open }) => {
  await store(server, [
    { device: "t1", ...DUOMO },
    { device: "t2", ...STATION },
  ]);
  await addVehicle(server, "Bus", "t1");
  await open(`${OVER_FLORENCE}&vehicle=Bus`);
  await expectText(page.locator("#vehicle-facts"), /43\.77310/);
  await server.command("vehicles", "assign", "Bus", "--tracker", "t2", "--from", "now");
  await expectText(page.locator("#vehicle-facts"), /43\.77650/);
  await expectTexts(names(page), ["Bus", "t1"]);
});

scenario("a retired vehicle leaves the map and the list", {}, async ({ server, page, open }) => {
  await swapTrackers(server);
  await server.post({ device: "t2", ...DUOMO });
  await open(OVER_FLORENCE);
  await expectTexts(names(page), ["Bus 12", "Van"]);
  await expectMarker(page, DUOMO);

  await server.command("vehicles", "retire", "Bus 12", "--on", "2024-04-01");
  await expectMarker(page, DUOMO, false);
  await expectTexts(names(page), ["Van"]);

  await open(`#/map?vehicle=Bus 12&day=${DAY}`);
  await page.reload();
  await expectText(page.locator("#vehicle-note"), /retired on 1 April 2024/);
  await expectText(page.locator("#vehicle-fields"), /AB-123/);
  await expectText(page.locator("#history-totals"), /Distance\s+10\.0 km/);
  await expectTexts(names(page), ["Van"]);
});
