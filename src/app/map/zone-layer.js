/** @import { Question } from "../places/question.js" */
/** @import { Point } from "../places/shape.js" */
/** @import { Zone, ZoneList } from "../places/zone-list.js" */
/** @import { Pixel } from "./markers.js" */
/** @import { Viewport } from "./mercator.js" */
/** @import { Palette } from "./palette.js" */
import { watchAddress } from "../core/address.js";
import { element } from "../core/dom.js";
import { currentQuestion } from "../places/question.js";
import { Shape } from "../places/shape.js";
import { clearedPen } from "./canvas.js";

/**
 * @typedef {{name: string, places: Pixel[]}} Label Where a zone's name may go, best first.
 * @typedef {{pixel: (point: Point) => Pixel, size: number}} Placing A shape on the screen.
 */

/** A smaller zone is a dot, and each square of this size has one dot at most. */
const DOT_PIXELS = 6;
const LEAST_NAMED_PIXELS = 12;
/** A narrower zone has its name above or below it. */
const NAME_INSIDE_PIXELS = 120;
const NAME_GAP_PIXELS = 9;
/** Among more than this, a few names would be a random choice. Only the wide zones keep theirs. */
const MOST_NAMED = 100;

/**
 * @param {Shape} shape
 * @param {Viewport} viewport
 * @returns {Placing | null} Null if it is out of sight.
 */
export function placeOnScreen({ bounds, middle }, viewport) {
  const { worldSize } = viewport;
  const size = Math.max(bounds.east - bounds.west, bounds.south - bounds.north) * worldSize;
  const middleLeft = viewport.left(middle.x);
  if (!viewport.shows(middleLeft, viewport.top(middle.y), size / 2 + 2)) return null;
  // From its middle, so that all of it is on one copy of the world.
  /** @param {Point} point */
  const pixel = ({ x, y }) => ({
    left: middleLeft + (x - middle.x) * worldSize,
    top: viewport.top(y),
  });
  return { pixel, size };
}

/**
 * Leaves out the corners that are within a pixel of the one before.
 * @param {CanvasRenderingContext2D} pen
 * @param {Point[]} ring
 * @param {Placing} placing
 */
function traceRing(pen, ring, { pixel }) {
  let last = pixel(ring[0]);
  pen.moveTo(last.left, last.top);
  for (const corner of ring) {
    const next = pixel(corner);
    if (Math.abs(next.left - last.left) + Math.abs(next.top - last.top) < 1) continue;
    pen.lineTo(next.left, next.top);
    last = next;
  }
  pen.closePath();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Shape} shape
 * @param {Placing} placing
 */
export function paintShape(pen, { parts, middle }, placing) {
  if (!parts) {
    const { left, top } = placing.pixel(middle);
    pen.beginPath();
    pen.arc(left, top, placing.size / 2, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
  // One by one, since parts may overlap.
  for (const rings of parts ?? []) {
    pen.beginPath();
    for (const ring of rings) traceRing(pen, ring, placing);
    pen.fill("evenodd");
    pen.stroke();
  }
}

/**
 * @param {Zone} zone
 * @param {Placing} placing
 * @returns {Label}
 */
function labelOf({ name, shape }, { pixel, size }) {
  const top = pixel(shape.top);
  const bottom = pixel(shape.bottom);
  const above = { ...top, top: top.top - NAME_GAP_PIXELS };
  const below = { ...bottom, top: bottom.top + NAME_GAP_PIXELS };
  const fitsInside = size >= NAME_INSIDE_PIXELS && shape.covers(shape.middle);
  return { name, places: fitsInside ? [pixel(shape.middle), above, below] : [above, below] };
}

/**
 * The zones, and the place that is being asked about. They have a canvas of their own, since they
 * stay still while the markers move. As a MapLibre source, each circle would be a polygon to tile.
 */
export class ZoneLayer {
  canvas = element("canvas", { id: "zones", "aria-hidden": "true" });

  /** What the canvas shows, apart from the zones and the question. Empty once those change. */
  #drawnView = "";
  /** @type {Label[]} */
  #labels = [];
  #zones;

  /**
   * @param {ZoneList} zones
   * @param {() => void} requestDraw
   */
  constructor(zones, requestDraw) {
    this.#zones = zones;
    const outdate = () => {
      this.#drawnView = "";
      requestDraw();
    };
    zones.all.watch(outdate);
    watchAddress(currentQuestion, outdate);
  }

  /**
   * @param {Viewport} viewport
   * @param {Palette} palette
   * @returns {Label[]} For the caller to write where there is room.
   */
  draw(viewport, palette) {
    const question = currentQuestion();
    // An empty canvas would still cost its share of every frame.
    this.canvas.hidden = !question && this.#zones.all.value.size === 0;
    if (this.canvas.hidden) return [];

    const view = JSON.stringify([viewport, palette.zone, devicePixelRatio]);
    if (view === this.#drawnView) return this.#labels;
    const pen = clearedPen(this.canvas, viewport.width, viewport.height);
    if (!pen) return [];
    this.#drawnView = view;
    pen.lineJoin = "round";
    this.#labels = this.#drawZones(pen, viewport, palette);
    if (question) this.#drawQuestion(pen, viewport, palette, question);
    return this.#labels;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Viewport} viewport
   * @param {Palette} palette
   */
  #drawZones(pen, viewport, { zone: colour }) {
    /** @type {{zone: Zone, placing: Placing}[]} */
    const nameable = [];
    /** @type {Map<number, Pixel>} */
    const dots = new Map();
    pen.fillStyle = `${colour}14`;
    pen.strokeStyle = `${colour}c0`;
    pen.lineWidth = 1.25;
    for (const zone of this.#zones.all.value.values()) {
      const placing = placeOnScreen(zone.shape, viewport);
      if (!placing) continue;
      if (placing.size < DOT_PIXELS) {
        const at = placing.pixel(zone.shape.middle);
        const row = Math.round(at.top / DOT_PIXELS);
        dots.set(row * viewport.width + Math.round(at.left / DOT_PIXELS), at);
        continue;
      }
      paintShape(pen, zone.shape, placing);
      if (placing.size >= LEAST_NAMED_PIXELS) nameable.push({ zone, placing });
    }
    pen.fillStyle = `${colour}70`;
    for (const { left, top } of dots.values()) pen.fillRect(left - 1.5, top - 1.5, 3, 3);

    const isCrowded = nameable.length > MOST_NAMED;
    return nameable
      .filter(({ placing }) => !isCrowded || placing.size >= NAME_INSIDE_PIXELS)
      .slice(0, MOST_NAMED)
      .map(({ zone, placing }) => labelOf(zone, placing));
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Viewport} viewport
   * @param {Palette} palette
   * @param {Question} question
   */
  #drawQuestion(pen, viewport, { accent }, { zone = "", point, radiusM, period }) {
    const shape = point ? Shape.circle(point, radiusM) : this.#zones.all.value.get(zone)?.shape;
    const placing = shape && placeOnScreen(shape, viewport);
    if (!placing) return;
    pen.fillStyle = `${accent}24`;
    pen.strokeStyle = accent;
    pen.lineWidth = 2.5;
    // The nearest vehicles may be at any distance, so they have no circle.
    if (!point || period) paintShape(pen, shape, placing);
    if (!point) return;

    const { left, top } = placing.pixel(Shape.circle(point, 0).middle);
    pen.beginPath();
    pen.moveTo(left - 8, top);
    pen.lineTo(left + 8, top);
    pen.moveTo(left, top - 8);
    pen.lineTo(left, top + 8);
    pen.stroke();
  }
}
