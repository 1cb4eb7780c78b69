// "Who was here?" and "Nearest vehicles".
import assert from "node:assert/strict";
import {
  DAY,
  DUOMO,
  OVER_FLORENCE,
  STATION,
  addVehicle,
  downloadFrom,
  store,
} from "./support/fixtures.js";
import { clickPlace, expectMarker, paramsOf, pixelOf } from "./support/map.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";
import { MARKUP, OVER_THE_YARD, YARD, pastTheYard } from "./support/zones.js";

scenario(
  "who was here finds a bus between two fixes, and one whose fixes are late",
  {},
  async ({ server, page, open }) => {
    const visitors = page.locator("#place-rows bdi");
    const note = page.locator("#place-note");
    // Its nearest fixes are 600 m to each side.
    await store(server, pastTheYard("t1", "08:00", 120));
    await addVehicle(server, MARKUP, "t1");
    await open(`#/map?${OVER_THE_YARD}`);
    await clickPlace(page, YARD, "right");
    await page.getByRole("menuitem", { name: "Who was here?" }).click();
    await expectText(page.locator("#place-count"), /^0 visits/);

    await page.getByLabel("Since", { exact: true }).fill(`${DAY}T09:00`);
    await page.getByLabel("Until").fill(`${DAY}T12:00`);
    await page.getByLabel("Within").selectOption("250 m");
    await expectTexts(visitors, [MARKUP]);
    await expectText(page.locator("#place-rows"), /Entered .*09:04:3\d\s+Left .*09:05:2\d/);

    await server.command("lanes", "pause", "backfill");
    await server.post(...pastTheYard("van", "09:00"));
    await expectText(note, /incomplete/);
    await server.command("lanes", "resume", "backfill");
    await expectTexts(visitors, ["van", MARKUP]);
    await expectText(note, /^$/);

    const csv = await downloadFrom(page, "Download CSV");
    assert.match(csv.name, /^visits-43\.72.*-2024-03-05\.csv$/);
    assert.match(csv.text, /09:04:3\d.*\nvan,.*10:04:3\d/s);

    await visitors.first().click();
    await expectText(page.locator("#playback-readout"), /10:04:3\d/);
  },
);

scenario(
  "who was here is asked about the day of the open route",
  {},
  async ({ server, page, open }) => {
    await store(server, pastTheYard("van", "08:00"));
    await open(`#/map?vehicle=van&day=${DAY}&${OVER_THE_YARD}`);
    await page.getByRole("button", { name: "Ask about the middle of the map" }).press("Enter");
    await page.keyboard.press("Escape");
    assert.equal(paramsOf(page).vehicle, "van");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await expectTexts(page.locator("#place-rows bdi"), ["van"]);
  },
);

scenario(
  "a long press lists the nearest vehicles as they move",
  { device: { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true } },
  async ({ server, page, open }) => {
    const between = { lat: 43.774, lon: 11.254 };
    const nearest = page.locator("#place-rows bdi");
    await store(server, [
      { device: "bus", ...DUOMO },
      { device: "van", ...STATION },
    ]);
    await open(OVER_FLORENCE);
    await expectMarker(page, DUOMO);

    const corner = await page.locator("#map").boundingBox();
    const { x, y } = await pixelOf(page, between);
    const touchPoints = [{ x: corner.x + x, y: corner.y + y }];
    const screen = await page.context().newCDPSession(page);
    await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
    await page.getByRole("menu").waitFor();
    await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await page.getByRole("menuitem", { name: "Nearest vehicles" }).tap();
    await expectTexts(nearest, ["bus", "van"]);
    await expectText(page.locator("#place-rows"), /bus\s+0\.2 km.*van\s+0\.6 km/s);

    await server.post({ device: "van", ...between });
    await expectTexts(nearest, ["van", "bus"]);
  },
);
