import assert from "node:assert/strict";
import {
  DAY,
  NEXT_DAY,
  downloadFrom,
  store,
  swapTrackers,
  workingMorning,
} from "./support/fixtures.js";
import {
  CONNECTION_ERRORS,
  eventually,
  expectText,
  expectTexts,
  scenario,
} from "./support/scenario.js";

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
  assert.equal(csv.name, "fleet-South-2024-03.csv");
  assert.match(csv.text, /Bravo/);
  assert.doesNotMatch(csv.text, /Alfa/);

  await vehicles.click();
  await expectText(page.locator("#history-totals"), /Distance\s+20\.0 km/);
});

scenario("the report is summed by vehicle", {}, async ({ server, page, open }) => {
  await swapTrackers(server);
  for (const id of ["p1", "p2"]) await server.command("devices", "add", id, "--name", "Phone");
  await store(server, [...workingMorning("p1", 16), ...workingMorning("p2", 12)]);
  const rows = page.locator("#report-rows tr");

  await open("#/reports?month=2024-03");
  await expectTexts(page.locator("#report-rows a"), ["Bus 12", "Van", "Phone", "Phone"]);
  await expectText(rows.first(), /North\s+30\.0 km\s+4\d min\s+4\s/);
  await expectText(page.locator("#report-head"), /Engine/);
  assert.doesNotMatch(await page.locator("#report-head").innerText(), /Carried/);

  const workbook = await downloadFrom(page, "Download XLSX");
  assert.equal(workbook.name, "fleet-2024-03.xlsx");
  assert.match(workbook.text, /^PK/);
  await page.getByRole("button", { name: "Range" }).click();
  await page.getByLabel("First day").last().fill(DAY);
  await page.getByLabel("Last day").last().fill(NEXT_DAY);
  await page.getByRole("button", { name: "Show", exact: true }).click();
  await expectText(page.locator("#report-period"), /^5 March 2024 to 6 March 2024/);
  const byDay = await downloadFrom(page, "Download by day, CSV");
  assert.equal(byDay.name, `fleet-by-day-${DAY}-to-${NEXT_DAY}.csv`);
  assert.match(byDay.text, /Bus 12,North,AB-123,2024-03-05,2,10\.0.*Bus 12.*2024-03-06,2,20\.0/s);
  assert.match((await downloadFrom(page, "Download by day, XLSX")).text, /^PK/);

  await rows.last().getByRole("link").click();
  await expectText(page.locator("#history-totals"), /Distance\s+6\.0 km/);
  await page.goBack();
  await page.getByRole("link", { name: "Bus 12" }).click();
  await expectText(page.locator("#history-totals"), /Distance\s+30\.0 km/);
});

scenario(
  "a download is in the table's order, and comes once",
  {},
  async ({ server, page, open }) => {
    await store(
      server,
      [20, 40, 30].flatMap((kmh, index) => workingMorning(`van-${index + 9}`, kmh)),
    );
    await open(`#/reports?date=${DAY}`);
    const vehiclesIn = async (button) => [
      ...new Set((await downloadFrom(page, button)).text.match(/van-\d+/g)),
    ];
    await expectTexts(page.locator("#report-rows a"), ["van-10", "van-11", "van-9"]);
    assert.deepEqual(await vehiclesIn("Download CSV"), ["van-10", "van-11", "van-9"]);
    await page.getByRole("button", { name: "Vehicle", exact: true }).click();
    for (const button of ["Download CSV", "Download by day, CSV"]) {
      assert.deepEqual(await vehiclesIn(button), ["van-9", "van-10", "van-11"]);
    }

    const saved = [];
    page.on("download", (download) => saved.push(download.suggestedFilename()));
    await page.getByRole("button", { name: "Download CSV" }).hover();
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await eventually(() => assert.ok(saved.length > 0));
    }
    await downloadFrom(page, "Download XLSX");
    assert.deepEqual(saved, [`fleet-${DAY}.csv`, `fleet-${DAY}.xlsx`]);
  },
);

scenario(
  "a failed download is forgotten at the next",
  { expectedErrors: CONNECTION_ERRORS },
  async ({ server, page, open }) => {
    await open(`#/reports?date=${DAY}`);
    await page.getByText("No driving recorded").waitFor();
    await server.stop();
    await page.getByRole("button", { name: "Download CSV" }).click();
    await expectText(page.locator("#report-download-note"), /The download failed/);
    await server.start();
    await downloadFrom(page, "Download XLSX");
    await expectText(page.locator("#report-download-note"), /^$/);
  },
);

scenario("a month is picked by its name and year", {}, async ({ server, page, open }) => {
  await store(server, workingMorning("van"));
  await open("#/reports?month=2023-12");
  await page.getByLabel("Report month").selectOption("March");
  await page.getByLabel("Report year").fill("2024");
  await page.getByLabel("Report year").press("Enter");
  await expectText(page.locator("#report-totals"), /Distance\s+10\.0 km/);
  await page.goBack();
  await expectText(page.locator("#report-period"), /^March 2023/);
});
