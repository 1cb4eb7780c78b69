// The server's health, and what the app says when that is bad.
import assert from "node:assert/strict";
import { DAY, DUOMO, OVER_FLORENCE, northwards, store } from "./support/fixtures.js";
import { expectMarker } from "./support/map.js";
import {
  CONNECTION_ERRORS,
  eventually,
  expectText,
  expectTexts,
  scenario,
} from "./support/scenario.js";

scenario("operations shows alarms, lanes and dead letters", {}, async ({ server, page, open }) => {
  await server.command("devices", "add", "van", "--name", "<b>Van 7</b>");
  await store(server, [{ device: "van", lat: 95, lon: 11 }]);
  await open("#/operations");
  await expectText(page.locator("#dead-letter-rows"), /bad_coordinates\s+1\s/);
  await expectText(
    page.locator("#dead-letter-sender-rows"),
    /^<b>Van 7<\/b>\s+van\s.*out of range/s,
  );
  await expectText(page.locator("#cache-facts"), /Breaker\s+Closed/);
  await expectText(page.locator("#disk-facts"), /Free\s+[\d.]+ [MGT]iB/);

  await server.command("lanes", "pause", "backfill");
  await server.post({ device: "van", time: `${DAY}T08:00:00Z`, ...DUOMO });
  await expectText(page.locator("#alarms"), /A lane is paused.*What to do: Resume/s);
  await expectTexts(page.locator("#alarms code"), ["trackyard lanes resume backfill"]);
  assert.doesNotMatch(await page.locator("#alarms").innerText(), /`/);
  await expectText(page.locator("#lane-facts"), /Backfill\s+Paused · 1 waiting/);
  await page.getByRole("img", { name: /^Backfill depth .* at most 1 / }).waitFor();
  await page.locator("#alarm-count").waitFor();

  await server.command("lanes", "resume", "backfill");
  await expectText(page.locator("#alarms"), /^No alarms$/);
  await expectText(page.locator("#cleared-alarms"), /A lane is paused\s+cleared \d\d:\d\d/);
});

scenario(
  "a backlog that has been uploaded has a finish time",
  // Each upload then waits for a seal, which writes a file for each of its 417 days.
  { settings: '[writer]\nbatch_size = 16\nbackfill_head = "64KiB"' },
  async ({ server, page, open }) => {
    const hourly = northwards("van", "2020-01-01T00:00:00Z", [[600_000, 0]], 3600);
    async function upload() {
      for (let van = 0; van < 10; van++) {
        await server.post(...hourly.map((fix) => ({ ...fix, device: `van-${van}` })));
      }
    }
    await server.command("lanes", "pause", "backfill");
    await upload();
    await open("#/operations");
    const totals = page.locator("#operations-totals");
    await expectText(totals, /100,010\s+paused, so no finish time/);
    await server.command("lanes", "resume", "backfill");
    await eventually(async () => {
      // A quick disk stores one backlog between two of the page's refreshes.
      await upload();
      const finish = /Backfill waiting\s+[\d,]+\s+about .* left, done by \d\d:\d\d/;
      assert.match(await totals.innerText(), finish);
    });
  },
);

scenario(
  "a server that is down has no clean bill of health",
  { expectedErrors: CONNECTION_ERRORS },
  async ({ server, page, open }) => {
    await open("#/operations");
    const alarms = page.locator("#alarms");
    await expectText(alarms, /^No alarms$/);
    await server.stop();
    await expectText(alarms, /^The server is not answering[^]*from \d\d:\d\d:\d\d or earlier\.$/);
    await server.start();
    await expectText(alarms, /^No alarms$/);
  },
);

scenario(
  "a server that refuses fixes is not called live",
  { settings: '[store]\nmin_free_disk = "900TiB"' },
  async ({ page, open }) => {
    await open();
    await expectText(page.locator("#connection"), /^Not recording$/);
    await expectText(
      page.locator("#refusing"),
      /refusing new fixes, because its disk is nearly full/,
    );
  },
);

scenario(
  "markers stay while the view is moved with no connection",
  { expectedErrors: CONNECTION_ERRORS },
  async ({ server, page, open }) => {
    await store(server, [{ device: "van", ...DUOMO }]);
    await open(OVER_FLORENCE);
    await expectMarker(page, DUOMO);
    await server.stop();
    await page.getByText("Disconnected from the server").waitFor();

    for (const address of ["#/map?at=41.9,12.5,14", "#/map?at=45.5,9.2,14", OVER_FLORENCE]) {
      await open(address);
      await eventually(() => assert.match(page.url(), /at=\d+\.\d{5},/));
    }
    await expectMarker(page, DUOMO);
  },
);

scenario(
  "the storm drill leaves a server that holds strangers alone",
  { settings: '[devices]\nunknown = "hold"' },
  async ({ server, page, open }) => {
    const drill = [
      "drill",
      "storm",
      "--on-running-server",
      "--devices",
      "5",
      "--outage",
      "1m",
      "--calm",
      "1s",
    ];
    await assert.rejects(server.command(...drill), /not begun.*devices\.unknown/s);
    await open();
    await expectText(page.locator("#fleet-empty"), /No vehicles yet/);
  },
);

scenario(
  "the top bar fits 320 pixels, with an alarm and a token",
  {
    settings: "[web]\nrequire_token = true",
    device: { viewport: { width: 320, height: 640 }, hasTouch: true },
  },
  async ({ server, page, open }) => {
    const { token } = await server.createReadToken();
    await page.addInitScript((value) => sessionStorage.setItem("trackyard.token", value), token);
    await server.command("lanes", "pause", "backfill");
    for (const view of ["operations", "reports?month=2024-09", "logbook", "events", "map"]) {
      await open(`#/${view}`);
      await page.locator("#alarm-count").waitFor();
      const overflows = await page
        .locator("html, main, .top-bar, .top-bar nav")
        .evaluateAll((all) => all.map((one) => one.scrollWidth - one.clientWidth));
      assert.deepEqual(overflows, [0, 0, 0, 0], view);
    }
  },
);
