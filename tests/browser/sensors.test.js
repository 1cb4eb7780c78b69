import assert from "node:assert/strict";
import { DAY, DUOMO, changed, store, workingMorning } from "./support/fixtures.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";

const MINUS_18 = 2 ** 32 - 180;
const PROBE_NOT_CONNECTED = 3000;

/** The fridge warms to -4 °C for one fix while the van is parked. */
function fridgeMorning() {
  const fixes = changed(workingMorning("van"), { io72: MINUS_18 });
  fixes[120].attributes.io72 = 2 ** 32 - 40;
  return fixes;
}

scenario("sensors are read with their units", {}, async ({ server, page, open }) => {
  const attributes = { io72: MINUS_18, io73: PROBE_NOT_CONNECTED, io89: 55, io9: 1500 };
  await server.command("devices", "add", "van", "--model", "FMB120");
  await server.post({ device: "van", ...DUOMO, attributes });
  await open("#/map?vehicle=van");
  const sensors = page.locator("#sensors > div");
  await expectTexts(sensors, [
    "Fuel level\n55%",
    "Temperature 1\n-18 °C",
    "Temperature 2\nNo reading",
    "io9\n1500",
  ]);

  const set = (words) => server.command("sensors", "set", ...words.split(" "));
  await set("<i>fridge</i> --from io72 --signed --scale 0.1 --unit °C");
  await set("tank --from io9 --unit l");
  await set("tank --from io9 --scale 0.001 --unit m³ --model fmb120");
  await expectTexts(sensors, [
    "<i>fridge</i>\n-18 °C",
    "Fuel level\n55%",
    "tank\n1.5 m³",
    "Temperature 2\nNo reading",
  ]);
});

scenario("another maker's IO numbers are shown as sent", {}, async ({ server, page, open }) => {
  const attributes = { io_maker: "ruptela", io72: 215, io78: 12, io207: 55, driver: "Ada" };
  await server.post({ device: "van", ...DUOMO, attributes });
  await open("#/map?vehicle=van");
  const sensors = page.locator("#sensors > div");
  const others = ["io_maker\nruptela", "io72\n215"];
  await expectTexts(sensors, ["Driver\nAda", ...others, "io78\n12", "io207\n55"]);

  await server.command(..."sensors set fridge --from io78 --unit °C".split(" "));
  await expectTexts(sensors, ["Driver\nAda", "fridge\n12 °C", ...others, "io207\n55"]);
});

scenario("any sensor can be charted", {}, async ({ server, page, open }) => {
  const fixes = fridgeMorning();
  await store(server, fixes);
  await open(`#/map?vehicle=van&day=${DAY}`);
  const chart = page.getByRole("combobox", { name: "Chart" });
  await expectTexts(chart.locator("option"), ["Speed (km/h)", "Temperature 1 (°C)", "Supply (V)"]);

  await chart.selectOption("Supply (V)");
  await page.getByRole("img", { name: /^Supply .* between 12\.40 V and 13\.80 V/ }).waitFor();
  await chart.selectOption("Temperature 1 (°C)");
  await page.reload();
  await page.getByRole("img", { name: /^Temperature 1 .* between -18 °C and -4 °C/ }).waitFor();
  assert.deepEqual(await page.locator("#history-chart .value").allTextContents(), [
    "-18",
    "-10",
    "-2",
  ]);
  await page.getByRole("slider").fill(String(Date.parse(fixes[120].time)));
  await expectText(page.locator("#playback-readout"), /09:20:00 · -4 °C/);
});

scenario(
  "a week's chart keeps its peak, or says that it may not",
  {},
  async ({ server, page, open }) => {
    await store(server, fridgeMorning());
    await open(
      "#/map?vehicle=van&from=2024-03-01T00:00Z&to=2024-03-08T00:00Z&chart=sensor:temperature_1",
    );
    await page.getByRole("img", { name: /and -4 °C/ }).waitFor();

    // So many fixes would take long to store, so the count is altered on its way.
    await page.route("**/trips?*", async (route) => {
      const json = await (await route.fetch()).json();
      return route.fulfill({ json: { ...json, fixes: 60_000 } });
    });
    await page.reload();
    await expectText(page.locator("#history-note"), /simplified, so its chart .* may miss peaks/);
    await page.unrouteAll({ behavior: "ignoreErrors" });
  },
);
