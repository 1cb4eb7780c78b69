import { DAY, store, workingMorning } from "./support/fixtures.js";
import { expectText, scenario } from "./support/scenario.js";

scenario(
  "a depot can read miles",
  { settings: 'units = "miles"' },
  async ({ server, page, open }) => {
    const fixes = workingMorning("van").map((fix) => ({ ...fix, altitude_m: 100 }));
    await store(server, fixes);
    await open(`#/map?vehicle=van&day=${DAY}`);
    await expectText(page.locator("#history-totals"), /Distance\s+6\.2 miles/);
    await expectText(page.locator("#timeline"), /Drove 2\.1 miles.*top 12 mph/s);
    await expectText(page.locator("#vehicle-facts"), /25 mph/);
    await expectText(page.locator("#sensors"), /Altitude\s+328 ft/);
    await expectText(page.locator("#speed-legend"), /55\+\s+mph/);
    await expectText(page.locator(".maplibregl-ctrl-scale"), /\d\s(ft|mi)$/);
    await page.getByRole("img", { name: /^Speed .* 25 mph/ }).waitFor();

    await open(`#/reports?date=${DAY}`);
    await expectText(page.locator("#report-totals"), /Distance\s+6\.2 miles/);
    await expectText(page.locator("#report-rows"), /6\.2 miles/);
    await page.getByRole("link", { name: "Log book" }).click();
    await expectText(page.locator("#logbook-totals"), /Distance\s+6\.2 miles/);
    await expectText(page.locator("#logbook-rows"), /2\.1 miles/);
  },
);
