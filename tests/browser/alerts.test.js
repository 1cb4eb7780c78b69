// The banner for an SOS, the links that alerts carry, and the channels that carry them.
import assert from "node:assert/strict";
import { DAY, DUOMO, NEXT_DAY, addVehicle, changed, store } from "./support/fixtures.js";
import { expectMarker, paramsOf, zoomOf } from "./support/map.js";
import {
  CONNECTION_ERRORS,
  eventually,
  expectText,
  expectTexts,
  scenario,
} from "./support/scenario.js";
import { Webhook } from "./support/webhook.js";
import { MARKUP, YARD, pastTheYard } from "./support/zones.js";

// Before any test is declared, or the runner may finish with the first and leave a browser open.
const desk = await Webhook.start();
const siren = await Webhook.start();

scenario(
  "an SOS stays on the banner until it is acknowledged",
  { expectedErrors: CONNECTION_ERRORS },
  async ({ server, page, open }) => {
    const banner = page.locator("#urgent");
    const alerts = banner.locator("li strong");
    await store(server, [{ device: "t1", ...DUOMO }]);
    await addVehicle(server, MARKUP, "t1");
    // The SOS must come to a page that has already been told of none.
    await Promise.all([page.waitForResponse("**/events/unacknowledged"), open("#/operations")]);
    assert.equal(await banner.isVisible(), false);

    await server.post({ device: "t1", ...DUOMO, attributes: { alarm: "sos" } });
    await expectTexts(alerts, [`SOS: ${MARKUP}`]);
    await server.post({ device: "t1", ...DUOMO });
    await server.post({ device: "van", attributes: { alarm: "power_cut" } });
    await server.post({ device: "car", ...DUOMO, attributes: { alarm: "crash" } });
    await expectTexts(alerts, ["Crash: car", "Power cut: van", `SOS: ${MARKUP}`]);
    await expectText(banner, /^3 alerts are not acknowledged.*No position known/s);

    await server.stop();
    await page.getByText("Disconnected from the server").waitFor();
    assert.equal(await alerts.count(), 3);
    await server.start();
    await banner.getByRole("link").last().click();
    await expectTexts(page.locator("#timeline [aria-current] .title"), ["SOS"]);
    await expectMarker(page, DUOMO);

    const { events } = await server.get("events/unacknowledged");
    await server.command("events", "acknowledge", events.at(-1).id);
    await expectTexts(alerts, ["Crash: car", "Power cut: van"]);
    await expectText(page.locator("#timeline [aria-current]"), /acknowledged/);
    await server.command("events", "acknowledge", "--all");
    await banner.waitFor({ state: "hidden" });
  },
);

scenario(
  "a banner that cannot be loaded says so",
  { expectedErrors: /status of 503/ },
  async ({ page, open }) => {
    const busy = { status: 503, headers: { "Retry-After": "1" } };
    await page.route("**/events/unacknowledged", (route) => route.fulfill(busy));
    await open("#/operations");
    await expectText(page.locator("#urgent-unknown"), /would not be shown.*busy/);
    await page.unrouteAll();
    await page.locator("#urgent-unknown").waitFor({ state: "hidden" });
  },
);

scenario(
  "an alert's link opens its vehicle at that time and place",
  { settings: desk.settingsAs("desk") },
  async ({ server, page, open }) => {
    const device = "depot/van #1";
    const fixes = pastTheYard(device, "08:00");
    fixes[30] = changed([fixes[30]], { alarm: "sos" })[0];
    await server.command("rules", "add", "Panic", "--on", "sos", "--notify", "desk");
    await addVehicle(server, "Bus 12", device);
    await server.command("vehicles", "add", "Van");
    await server.command("vehicles", "assign", "Van", "--tracker", device, "--from", NEXT_DAY);
    await store(server, fixes);
    await eventually(() => assert.equal(desk.events.length, 1));

    const { link } = desk.events[0];
    const inMilliseconds = link.replace(/time=[^&]+/, `time=${Date.parse(fixes[30].time)}`);
    for (const address of [link, inMilliseconds]) {
      await page.goto("about:blank");
      await open(new URL(address).hash);
      await expectTexts(page.locator("#vehicle-name"), ["Bus 12"]);
      await expectText(page.locator("#playback-readout"), /09:05:00/);
      await expectTexts(page.locator("#timeline [aria-current] .title"), ["SOS"]);
      await expectMarker(page, YARD);
      assert.equal(paramsOf(page).day, DAY);
      assert.equal(zoomOf(page), 16);
      assert.equal(await page.locator("#link-problem").isVisible(), false);
    }

    await open(`#/map?vehicle=${encodeURIComponent(device)}&day=${DAY}&time=${fixes[30].time}`);
    await expectTexts(page.locator("#vehicle-name"), [device]);
  },
);

scenario(
  "operations shows a channel that fails, and then recovers",
  { settings: siren.settingsAs("siren") },
  async ({ server, page, open }) => {
    const channels = page.locator("#channels");
    siren.status = 500;
    await server.command("rules", "add", "Panic", "--on", "sos", "--notify", "siren");
    await server.post({ device: "van", ...DUOMO, attributes: { alarm: "sos" } });
    await open("#/operations");
    await expectText(channels, /siren\s+1 waiting · nothing delivered.*Failing: .*500/s);
    await expectText(page.locator("#alarms"), /Alerts are not being delivered.*siren/s);

    siren.status = 200;
    await expectText(channels, /^siren\s+0 waiting · last delivered \d\d:\d\d:\d\d$/);
    await expectText(page.locator("#cleared-alarms"), /Alerts are not being delivered/);
  },
);
