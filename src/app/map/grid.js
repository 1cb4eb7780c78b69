/** @import { Box } from "../core/types.js" */
/** @import { Viewport } from "./mercator.js" */
/** @import { Palette } from "./palette.js" */
import { longitudeNear, mercatorX, mercatorY } from "./mercator.js";
import { FONT } from "./palette.js";

const STEPS = [
  0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 45,
];
const LEAST_SPACING_PIXELS = 110;

/**
 * @param {number} degrees
 * @param {string} hemispheres The positive one first.
 */
function spell(degrees, hemispheres) {
  const size = Number(Math.abs(degrees).toFixed(4));
  return size % 180 === 0 ? `${size}°` : `${size}°${hemispheres[degrees > 0 ? 0 : 1]}`;
}

/**
 * Lines of latitude and longitude, which give a sense of place where there are no tiles.
 * @param {CanvasRenderingContext2D} pen
 * @param {Viewport} viewport
 * @param {Box} visible
 * @param {Palette} palette
 */
export function drawGrid(pen, viewport, [west, south, east, north], palette) {
  const least = (LEAST_SPACING_PIXELS / viewport.worldSize) * 360;
  const step = STEPS.find((degrees) => degrees >= least) ?? 90;
  pen.font = `10px ${FONT}`;
  pen.textAlign = "left";
  pen.fillStyle = palette.placeName;
  pen.strokeStyle = palette.grid;
  pen.lineWidth = 1;
  pen.beginPath();
  for (let line = Math.ceil(west / step); line * step <= east; line++) {
    const offset = (mercatorX(line * step) - viewport.centreX) * viewport.worldSize;
    const left = Math.round(viewport.width / 2 + offset) + 0.5;
    pen.moveTo(left, 0);
    pen.lineTo(left, viewport.height);
    pen.fillText(spell(longitudeNear(line * step, 0), "EW"), left + 4, 10);
  }
  for (let line = Math.ceil(south / step); line * step <= north; line++) {
    const top = Math.round(viewport.top(mercatorY(line * step))) + 0.5;
    pen.moveTo(0, top);
    pen.lineTo(viewport.width, top);
    const clearOfCorners = top > 32 && top < viewport.height - 32;
    if (clearOfCorners) pen.fillText(spell(line * step, "NS"), 4, top - 8);
  }
  pen.stroke();
}
