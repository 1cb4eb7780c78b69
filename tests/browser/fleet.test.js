import assert from "node:assert/strict";
import { DAY, DUOMO, OVER_FLORENCE, STATION, store, workingMorning } from "./support/fixtures.js";
import { clickPlace, expectMarker, paramsOf, zoomOf } from "./support/map.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";

const names = (page) => page.locator("#fleet-list .name");

async function registerFleet(server) {
  await server.command("devices", "add", "007", "--name", "Van 10", "--group", "North");
  await server.command("devices", "add", "7", "--name", "Van 2", "--group", "South");
  await server.command("devices", "add", "bus/1", "--name", "Şişli shuttle", "--group", "North");
  await server.post(
    { device: "007", ...DUOMO, speed_kmh: 40 },
    { device: "bus/1", ...STATION, speed_kmh: 0 },
  );
}

scenario("a posted fix moves its marker", {}, async ({ server, page, open }) => {
  await open(OVER_FLORENCE);
  await expectText(page.locator("#fleet-empty"), /No vehicles yet/);

  await server.post({ device: "van", ...DUOMO, speed_kmh: 30, heading: 300 });
  await expectMarker(page, DUOMO);
  await server.post({ device: "van", ...STATION, speed_kmh: 42, heading: 270 });
  await expectMarker(page, STATION);
  await expectMarker(page, DUOMO, false);

  await clickPlace(page, STATION);
  await expectText(page.locator("#vehicle-facts"), /42 km\/h · W \(270°\).*43\.77650, 11\.24790/s);
});

scenario(
  "a vehicle that leaves the view is found where it went",
  {},
  async ({ server, page, open }) => {
    const rome = { lat: 41.9, lon: 12.5 };
    await server.post({ device: "van", ...DUOMO });
    await open(OVER_FLORENCE);
    await expectMarker(page, DUOMO);

    await server.post({ device: "van", ...rome });
    await expectMarker(page, DUOMO, false);
    await page.getByRole("button", { name: "Show all vehicles" }).click();
    await eventually(() => assert.match(paramsOf(page).at, /^41\.90000,12\.50000/));
    await expectMarker(page, rome);
  },
);

scenario(
  "a fleet across the antimeridian is shown together",
  {},
  async ({ server, page, open }) => {
    const west = { lat: -16.8, lon: 179.9 };
    const east = { lat: -16.8, lon: -179.9 };
    await store(server, [
      { device: "west", ...west },
      { device: "east", ...east },
    ]);
    await open();
    await eventually(() => assert.ok(zoomOf(page) > 9));
    await expectMarker(page, west);

    const further = { lat: -16.83, lon: -179.95 };
    await server.post({ device: "east", ...further });
    await expectMarker(page, further);
  },
);

scenario("a crowd is a cluster that opens on a click", {}, async ({ server, page, open }) => {
  const crowd = Array.from({ length: 9 }, (_, index) => ({
    device: `van-${index}`,
    lat: DUOMO.lat + (Math.floor(index / 3) - 1) * 0.002,
    lon: DUOMO.lon + ((index % 3) - 1) * 0.002,
  }));
  await store(server, crowd);
  await open("#/map?at=43.7,11.2,7");
  await expectMarker(page, DUOMO);

  await clickPlace(page, DUOMO);
  await eventually(() => assert.ok(zoomOf(page) > 14));
  for (const vehicle of crowd) await expectMarker(page, vehicle);
});

scenario("search and filters narrow the list and the map", {}, async ({ server, page, open }) => {
  await registerFleet(server);
  await open(OVER_FLORENCE);
  await expectTexts(names(page), ["Şişli shuttle", "Van 2", "Van 10"]);
  await expectMarker(page, DUOMO);

  const search = page.getByRole("searchbox");
  await search.fill("sisli");
  await expectTexts(names(page), ["Şişli shuttle"]);
  await expectMarker(page, DUOMO, false);
  await search.fill("007");
  await expectTexts(names(page), ["Van 10"]);
  await search.fill("tractor");
  await expectText(page.locator("#fleet-empty"), /No vehicle matches/);

  await page.getByRole("button", { name: "Clear filters" }).click();
  await page.getByRole("combobox", { name: "Group" }).selectOption("North");
  await expectTexts(names(page), ["Şişli shuttle", "Van 10"]);
  await page.getByRole("button", { name: /^Stopped/ }).click();
  await expectTexts(names(page), ["Şişli shuttle"]);

  await page.reload();
  await expectTexts(names(page), ["Şişli shuttle"]);
  await expectText(page.locator("#fleet-count"), /^1 of 3 vehicles$/);
});

scenario("the list scrolls to the end of a large fleet", {}, async ({ server, page, open }) => {
  const fleet = Array.from({ length: 2500 }, (_, index) => ({
    device: `van-${index + 1}`,
    lat: 43 + (index % 50) / 50,
    lon: 11 + index / 2500,
  }));
  await server.post(...fleet);
  await open();
  await expectText(page.locator("#fleet-count"), /^2,500 vehicles$/);

  await page.getByRole("listbox").press("End");
  await expectText(names(page).last(), /^van-2500$/);
  assert.ok((await names(page).count()) < 40);
});

scenario("a vehicle opens and closes from the keyboard", {}, async ({ server, page, open }) => {
  await registerFleet(server);
  await open();
  await expectTexts(names(page), ["Şişli shuttle", "Van 2", "Van 10"]);

  await page.keyboard.press("/");
  await page.keyboard.type("van");
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expectText(page.locator("#vehicle-name"), /^Van 10$/);
  await page.keyboard.press("Escape");
  await page.locator("#vehicle").waitFor({ state: "hidden" });

  await page.goBack();
  await page.getByRole("heading", { name: "Van 10" }).waitFor();
});

scenario(
  "on a phone, a vehicle takes the list's place and nothing overflows",
  { device: { viewport: { width: 360, height: 740 }, hasTouch: true } },
  async ({ server, page, open }) => {
    await registerFleet(server);
    await open();
    await page.getByRole("option", { name: /Şişli/ }).tap();
    await expectText(page.locator("#vehicle-details"), /^bus\/1 · North$/);
    await expectText(page.locator("#vehicle-facts"), /43\.77650/);
    assert.equal(await page.getByRole("listbox").isVisible(), false);
    await page.getByRole("button", { name: "Close vehicle" }).tap();
    await page.getByRole("listbox").waitFor();

    for (const view of ["Log book", "Reports", "Operations", "Map"]) {
      await page.getByRole("link", { name: view }).tap();
      await page.locator(`#${view.toLowerCase().replace(" ", "")}-view`).waitFor();
      const widths = await page
        .locator("html, main")
        .evaluateAll((all) => all.map((one) => one.scrollWidth));
      assert.ok(Math.max(...widths) <= 360, `${view} is ${widths} pixels wide`);
    }
  },
);

scenario("text that looks like HTML stays text", {}, async ({ server, page, open }) => {
  const [id, name, group] = ["<i>id</i>", '<img src="x"><b>Van</b> &amp;', "<u>North</u>"];
  const attributes = { driver: "<b>Ada</b>", "<s>key</s>": 1 };
  await server.command("devices", "add", id, "--name", name, "--group", group);
  await store(
    server,
    workingMorning(id).map((fix) => ({ ...fix, attributes })),
  );

  await open(`#/reports?date=${DAY}`);
  await page.getByRole("cell", { name: group }).waitFor();
  await page.getByRole("link", { name, exact: true }).click();
  await expectTexts(page.locator("#vehicle-name, #fleet-list .name"), [name, name]);
  await expectTexts(page.locator("#vehicle-details"), [`${id} · ${group}`]);
  await expectText(page.locator("#sensors"), /<b>Ada<\/b>.*<s>key<\/s>/s);
  assert.equal(await page.locator("main").locator("img, b, i, u, s").count(), 0);
});

scenario("an erased vehicle leaves the map", {}, async ({ server, page, open }) => {
  await store(server, [{ device: "van", ...DUOMO }]);
  await open(OVER_FLORENCE);
  await expectMarker(page, DUOMO);
  await server.command("erase", "--device", "van", "--yes");
  await expectMarker(page, DUOMO, false);
});

scenario(
  "the list follows a vehicle that has left the view",
  {},
  async ({ server, page, open }) => {
    await server.post({ device: "van", ...DUOMO, speed_kmh: 50 });
    await open(OVER_FLORENCE);
    await expectMarker(page, DUOMO);
    await server.post({ device: "van", lat: 43.9, lon: 11.25, speed_kmh: 88 });
    await expectText(page.getByRole("listbox"), /88 km\/h/);
    await server.post({ device: "van", lat: 44.2, lon: 11.25, speed_kmh: 12 });
    await expectText(page.getByRole("listbox"), /12 km\/h/);

    await page.getByRole("option", { name: /van/ }).click();
    await eventually(() => assert.match(paramsOf(page).at, /^44\.20000/));
  },
);

scenario("search puts the best match first", {}, async ({ server, page, open }) => {
  for (const number of [1, 3, 30, 130, 300]) {
    const imei = `356307042441${String(number).padStart(3, "0")}`;
    await server.command("devices", "add", imei, "--name", `Truck ${number}`);
  }
  await server.command("vehicles", "add", "Łódź 4");
  await server.command("vehicles", "add", "Große Fähre", "--field", "plate=AB-123-CD");
  await open();
  const search = page.getByRole("searchbox");
  for (const [text, found] of [
    ["lodz", ["Łódź 4"]],
    ["GROSSE", ["Große Fähre"]],
    ["ab123", ["Große Fähre"]],
    ["truck 1130", ["Truck 130"]],
    ["30", ["Truck 30", "Truck 130", "Truck 300", "Truck 1", "Truck 3"]],
    ["Truck 30", ["Truck 30", "Truck 300", "Truck 130"]],
  ]) {
    await search.fill(text);
    await expectTexts(names(page), found);
  }
  await search.press("Enter");
  await expectText(page.locator("#vehicle-name"), /^Truck 30$/);
});

scenario("a click counts though its row changes meanwhile", {}, async ({ server, page, open }) => {
  await server.post({ device: "van", ...DUOMO, speed_kmh: 30 });
  await open(OVER_FLORENCE);
  await page.getByText("30 km/h").hover();
  await page.mouse.down();
  await server.post({ device: "van", ...STATION, speed_kmh: 31 });
  await expectText(page.getByRole("listbox"), /31 km\/h/);
  await page.mouse.up();
  await expectText(page.locator("#vehicle-name"), /^van$/);
});

scenario("on a slow link, the whole fleet is still fitted", {}, async ({ server, page, open }) => {
  const nearby = Array.from({ length: 1500 }, (_, index) => ({
    device: `a-${index}`,
    lat: 43.7 + index / 100_000,
    lon: 11.25,
  }));
  const last = { device: "z", lat: 48.1, lon: 11.6 };
  await store(server, [...nearby, last]);
  await open("#/map?at=41.9,12.5,12");
  await expectText(page.locator("#fleet-count"), /^1,501 vehicles$/);
  const link = await page.context().newCDPSession(page);
  await link.send("Network.emulateNetworkConditions", {
    offline: false,
    latency: 100,
    downloadThroughput: 60_000,
    uploadThroughput: 60_000,
  });

  await page.getByRole("button", { name: "Show all vehicles" }).click();
  await eventually(() => assert.match(paramsOf(page).at, /^45\.9/));
  await expectMarker(page, last);
});
