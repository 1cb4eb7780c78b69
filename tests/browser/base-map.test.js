import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { DUOMO } from "./support/fixtures.js";
import { expectColour, paletteOf } from "./support/map.js";
import { CONNECTION_ERRORS, eventually, expectText, scenario } from "./support/scenario.js";

const SAMPLES = fileURLToPath(new URL("../../../shared/data/tiles/", import.meta.url));
const skip = !existsSync(SAMPLES) && "the sample tiles are not beside the repository";
const tiles = (source) => `[map]\ntiles = ${JSON.stringify(source)}\n`;
/** Black, as the light theme mutes it. */
const RASTER_BLACK = "#333333";

const tileRequests = [];
const tileServer = createServer((request, response) => {
  const BLACK_PIXEL =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
  tileRequests.push(request);
  response.writeHead(200, { "Content-Type": "image/png", "Access-Control-Allow-Origin": "*" });
  response.end(Buffer.from(BLACK_PIXEL, "base64"));
});
await once(tileServer.listen(0, "127.0.0.1"), "listening");
const tileOrigin = `http://127.0.0.1:${tileServer.address().port}`;
after(() => tileServer.close());

scenario("with no tiles, the world outline draws in both themes", {}, async ({ page, open }) => {
  await open("#/map?at=42,12,4");
  const [light, dark] = [await paletteOf(page), await paletteOf(page, "dark")];
  await expectColour(page, light.land, 100_000);
  await expectColour(page, light.water, 100_000);
  await expectText(page.locator(".maplibregl-ctrl-scale"), /^\d+\skm$/);

  await page.getByRole("button", { name: "Dark theme" }).click();
  await expectColour(page, dark.land, 100_000);
  await page.reload();
  await expectColour(page, dark.land, 100_000);
});

scenario(
  "the vector sample draws, behind a token, with its credit as text",
  { skip, settings: `${tiles(`${SAMPLES}firenze-vector.pmtiles`)}[web]\nrequire_token = true` },
  async ({ server, page, open }) => {
    const { token } = await server.createReadToken();
    await page.addInitScript((value) => sessionStorage.setItem("trackyard.token", value), token);
    await open("#/map?at=43.768,11.25,14.5");
    const palette = await paletteOf(page);
    for (const part of ["water", "park", "building"]) await expectColour(page, palette[part], 5000);
    await expectText(page.locator("#credit"), /^Protomaps © OpenStreetMap$/);
  },
);

const FLORENCE = tiles(`${SAMPLES}firenze-vector.pmtiles`);

scenario(
  "a city's tiles leave the seas around it",
  { skip, settings: FLORENCE },
  async ({ page, open }) => {
    await open("#/map?at=43.768,11.25,14.5");
    const palette = await paletteOf(page);
    await expectColour(page, palette.building, 5000);
    for (const at of ["43,10,5", "43.2,10.2,7.5"]) {
      await Promise.all([page.waitForResponse(/map\/tiles/), open(`#/map?at=${at}`)]);
      // The outline has the sea at once, so the tiles are given their time to cover it.
      for (let polls = 0; polls < 2; polls++) await page.waitForResponse(/status/);
      await expectColour(page, palette.water, 250_000);
    }
  },
);

/** Fine enough for the strokes of letters to have their full colour. */
const SHARP_SCREEN = { viewport: { width: 800, height: 560 }, deviceScaleFactor: 2 };

scenario(
  "a pedestrian street is named",
  { skip, settings: FLORENCE, device: SHARP_SCREEN },
  async ({ page, open }) => {
    // Nothing but pedestrian streets is in sight here.
    await open("#/map?at=43.7712,11.2552,18.5");
    const palette = await paletteOf(page);
    await expectColour(page, palette.building, 5000);
    await expectColour(page, palette.placeName, 10);
  },
);

scenario(
  "another file's tiles take the place of those that the browser has kept",
  { skip, settings: FLORENCE, expectedErrors: CONNECTION_ERRORS },
  async ({ server, page, open }) => {
    const firstTile = page.waitForResponse(/map\/tiles/);
    await open("#/map?at=43,11,2");
    await firstTile;
    await server.stop();
    server.settings = tiles(`${SAMPLES}world-raster.pmtiles`);
    await server.start();
    await expectColour(page, RASTER_BLACK, 100_000);
    await eventually(async () =>
      assert.doesNotMatch(await page.locator("#credit").innerText(), /could not/),
    );
  },
);

scenario(
  "the raster sample draws, with the configured credit",
  { skip, settings: `${tiles(`${SAMPLES}world-raster.pmtiles`)}attribution = "Stamen Design"` },
  async ({ page, open }) => {
    await open("#/map?at=20,0,2");
    await expectColour(page, RASTER_BLACK, 100_000);
    await expectColour(page, "#ffffff", 50_000);
    await expectText(page.locator("#credit"), /^Stamen Design$/);
  },
);

scenario(
  "an XYZ server's tiles draw, and it never sees the token",
  {
    settings: `${tiles(`${tileOrigin}/{z}/{x}/{y}.png`)}[web]\nrequire_token = true`,
    otherOrigin: tileOrigin,
  },
  async ({ server, page, open }) => {
    const { token } = await server.createReadToken();
    await page.addInitScript((value) => sessionStorage.setItem("trackyard.token", value), token);
    await open("#/map?at=43.77,11.25,12");
    await expectColour(page, RASTER_BLACK, 400_000);
    const heard = JSON.stringify(
      tileRequests.map(({ method, url, headers }) => [method, url, headers]),
    );
    assert.ok(!heard.includes(token) && !heard.includes("OPTIONS"));
  },
);

scenario("without WebGL, everything but the map works", {}, async ({ server, page, open }) => {
  await page.addInitScript(() => (HTMLCanvasElement.prototype.getContext = () => null));
  await server.post({ device: "van", ...DUOMO });
  await open();
  await expectText(page.locator("#map"), /needs WebGL 2/);
  await page.getByRole("option", { name: /van/ }).click();
  await expectText(page.locator("#vehicle-facts"), /43\.77310, 11\.25600/);
});
