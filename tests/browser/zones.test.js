// Zones on the map, and who is inside them.
import assert from "node:assert/strict";
import { DUOMO, OVER_FLORENCE, STATION, addVehicle, store } from "./support/fixtures.js";
import { clickPlace, expectMarker, expectZone, paramsOf, zoomOf } from "./support/map.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";
import { MARKUP, addCircle, circle, importZones, polygon, rectangle } from "./support/zones.js";

scenario(
  "a zone is drawn, and lists who is inside, until it is removed",
  { expectedErrors: /status of 404/ },
  async ({ server, page, open }) => {
    const eastOfDuomo = (metres) => ({ lat: DUOMO.lat, lon: DUOMO.lon + metres / 80_290 });
    const inside = page.locator("#place-rows bdi");
    await store(server, [
      { device: "t1", ...DUOMO },
      { device: "van", ...STATION },
    ]);
    await addVehicle(server, `Bus ${MARKUP}`, "t1");
    await open(OVER_FLORENCE);
    await expectMarker(page, DUOMO);

    await addCircle(server, MARKUP, DUOMO, 300, "--group", "North");
    await expectZone(page, eastOfDuomo(285));
    await expectZone(page, eastOfDuomo(315), false);
    await clickPlace(page, eastOfDuomo(-200));
    await expectTexts(page.locator("#place-name"), [MARKUP]);
    await expectTexts(page.locator("#place-details"), ["Zone · North"]);
    await expectTexts(inside, [`Bus ${MARKUP}`]);

    await server.post({ device: "van", ...eastOfDuomo(100) });
    await expectTexts(inside, [`Bus ${MARKUP}`, "van"]);
    await expectText(page.locator("#place-count"), /^2 vehicles inside/);

    // Esc closes the vehicle first, and the zone only then.
    await inside.last().click();
    await expectTexts(page.locator("#vehicle-name"), ["van"]);
    await page.keyboard.press("Escape");
    await page.locator("#vehicle").waitFor({ state: "hidden" });
    assert.equal(paramsOf(page).zone, MARKUP);

    await server.command("zones", "remove", MARKUP);
    await expectZone(page, eastOfDuomo(285), false);
    await expectText(page.locator("#place-note"), /could not answer/);
    await expectTexts(inside, []);
    await page.keyboard.press("Escape");
    await page.locator("#fleet-list").waitFor();
  },
);

scenario("a polygon has its hole, across the antimeridian", {}, async ({ server, page, open }) => {
  const inTheWest = { lat: -16.8, lon: 179.7 };
  const inTheEast = { lat: -16.8, lon: -179.7 };
  const inTheHole = { lat: -16.8, lon: -179.95 };
  await importZones(server, [
    polygon("Strait", rectangle(179.6, -17, -179.6, -16.6), rectangle(179.9, -16.9, -179.9, -16.7)),
  ]);
  await store(server, [
    { device: "ferry", lat: -16.65, lon: -179.7 },
    { device: "yacht", lat: -16.75, lon: 179.95 },
  ]);

  for (const lon of [179.99, -179.99]) {
    await open(`#/map?at=-16.8,${lon},9`);
    await expectZone(page, inTheWest);
    await expectZone(page, inTheEast);
    await expectZone(page, inTheHole, false);
    await expectZone(page, { lat: -16.8, lon: -179.5 }, false);
  }
  await clickPlace(page, inTheHole, "right");
  await expectTexts(page.getByRole("menuitem"), ["Who was here?", "Nearest vehicles"]);
  await clickPlace(page, inTheWest, "right");
  await page.getByRole("menuitem", { name: "Zone: Strait" }).click();
  await expectTexts(page.locator("#place-rows bdi"), ["ferry"]);

  // A link with no camera goes to the zone, the short way round.
  await page.goto("about:blank");
  await open("#/map?zone=Strait");
  await eventually(() => assert.match(paramsOf(page).at, /^-16\.\d+,-?(179\.9|180)/));
  assert.ok(zoomOf(page) > 8);
});

scenario("one of 10,000 zones is found by its name", {}, async ({ server, page, open }) => {
  const placeOf = (number) => ({
    lat: 43.5 + Math.floor(number / 100) * 0.005,
    lon: 11 + (number % 100) * 0.005,
  });
  const customer = (number) => {
    const { lat, lon } = placeOf(number);
    const name = `Customer ${number}`;
    if (number % 2 === 0) return circle(name, { lat, lon }, 100);
    return polygon(name, rectangle(lon - 0.001, lat - 0.001, lon + 0.001, lat + 0.001));
  };
  await importZones(
    server,
    Array.from({ length: 10_000 }, (_, number) => customer(number)),
  );
  await store(server, [{ device: "van", ...placeOf(7341) }]);

  await open("#/map?at=43.75,11.25,9");
  await expectZone(page, placeOf(5050));
  await page.getByRole("searchbox").fill("customer 734");
  await expectTexts(page.locator("#found-zones button"), [
    "Customer 734",
    "Customer 7340",
    "Customer 7341",
  ]);
  await page.getByRole("button", { name: "Customer 7341" }).click();
  await expectTexts(page.locator("#place-rows bdi"), ["van"]);
  await eventually(() => assert.ok(zoomOf(page) > 14));
  await expectMarker(page, placeOf(7341));
  await expectZone(page, placeOf(7342));

  await page.getByRole("link", { name: "Events" }).click();
  await expectText(page.getByLabel("Events zone").locator("option:checked"), /Customer 7341/);
});
