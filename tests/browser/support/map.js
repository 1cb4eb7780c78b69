// Reads the map as a person does: from its pixels.
import assert from "node:assert/strict";
import { eventually } from "./scenario.js";

const mercator = ({ lat, lon }) => ({
  x: lon / 360,
  y: -Math.log(Math.tan(Math.PI / 4 + (lat * Math.PI) / 360)) / (2 * Math.PI),
});

export function paramsOf(page) {
  return Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
}

export const zoomOf = (page) => Number(paramsOf(page).at.split(",")[2]);

/** Where a place is on the map, going by the camera in the address bar. */
export async function pixelOf(page, place) {
  const [lat, lon, zoom] = paramsOf(page).at.split(",").map(Number);
  const { width, height } = await page.locator("#map").boundingBox();
  const [point, centre] = [mercator(place), mercator({ lat, lon })];
  const across = point.x - centre.x - Math.round(point.x - centre.x);
  return {
    x: Math.round(width / 2 + across * 512 * 2 ** zoom),
    y: Math.round(height / 2 + (point.y - centre.y) * 512 * 2 ** zoom),
  };
}

export function expectMarker(page, place, present = true) {
  return eventually(async () => {
    const opacity = await page
      .locator("#markers")
      .evaluate(
        (canvas, { x, y }) => canvas.getContext("2d").getImageData(x, y, 1, 1).data[3],
        await pixelOf(page, place),
      );
    assert.equal(opacity > 200, present, `a marker at ${place.lat}, ${place.lon}`);
  });
}

export function expectZone(page, place, present = true) {
  return eventually(async () => {
    const opacity = await page
      .locator("#zones")
      .evaluate(
        (canvas, { x, y }) =>
          canvas.hidden ? 0 : canvas.getContext("2d").getImageData(x, y, 1, 1).data[3],
        await pixelOf(page, place),
      );
    assert.equal(opacity > 0, present, `a zone at ${place.lat}, ${place.lon}`);
  });
}

export async function clickPlace(page, place, button = "left") {
  await page.locator("#map").click({ position: await pixelOf(page, place), button });
}

export function paletteOf(page, theme = "light") {
  return page.evaluate(async (name) => (await import("/app/map/palette.js")).PALETTES[name], theme);
}

/** Waits until at least `least` pixels of the map have a colour, given as #rrggbb. */
export function expectColour(page, colour, least) {
  const wanted = [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
  return eventually(async () => {
    const png = (await page.locator("#map").screenshot()).toString("base64");
    const found = await page.evaluate(
      async ([base64, rgb]) => {
        const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
        const image = await createImageBitmap(new Blob([bytes]));
        const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
        pen.drawImage(image, 0, 0);
        const { data } = pen.getImageData(0, 0, image.width, image.height);
        let pixels = 0;
        for (let at = 0; at < data.length; at += 4) {
          if (rgb.every((value, channel) => Math.abs(data[at + channel] - value) <= 2)) pixels++;
        }
        return pixels;
      },
      [png, wanted],
    );
    assert.ok(found >= least, `${found} pixels of ${colour}, not ${least} or more`);
  });
}
