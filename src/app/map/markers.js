/** @import { State } from "../core/types.js" */
/** @import { Palette } from "./palette.js" */
import { compact } from "../core/format.js";
import { STATES } from "../fleet/states.js";
import { FONT } from "./palette.js";

/** @typedef {{left: number, top: number}} Pixel */
/** @typedef {{left: number, right: number, top: number}} Strip One line of text high. */

const LONGEST_NAME = 24;
const SHAPES = new Map(
  Object.entries(STATES).map(([state, { shape }]) => [state, new Path2D(shape)]),
);
/** For a vehicle that moves with no known heading: an arrow would point somewhere untrue. */
const DOT = new Path2D("M0-7A7 7 0 0 1 0 7 7 7 0 0 1 0-7Z");

/** @param {number} vehicles */
export const clusterRadius = (vehicles) => Math.min(21, 10 + 3 * Math.log10(vehicles));

/** @param {string} name */
function shortened(name) {
  const letters = [...name];
  return letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : name;
}

/** Draws the map's symbols for one frame. */
export class Markers {
  /** @type {Strip[]} */
  #taken = [];
  #pen;
  #palette;

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Palette} palette
   */
  constructor(pen, palette) {
    this.#pen = pen;
    this.#palette = palette;
    pen.lineJoin = "round";
  }

  /**
   * @param {Pixel} at
   * @param {State} state
   * @param {number | undefined} heading
   */
  vehicle(at, state, heading) {
    this.#shape(at, state, heading, this.#palette.states[state]);
  }

  /**
   * @param {Pixel} at
   * @param {State} state
   * @param {number | undefined} heading
   */
  playhead(at, state, heading) {
    this.#disc(at, 14, this.#palette.halo, this.#palette.ink);
    this.#shape(at, state, heading, this.#palette.ink);
  }

  /** @param {Pixel} at */
  selection(at) {
    this.#disc(at, 16, `${this.#palette.halo}d0`, this.#palette.accent);
  }

  /**
   * @param {Pixel} at
   * @param {number} vehicles
   */
  cluster(at, vehicles) {
    const { cluster, clusterCount, halo } = this.#palette;
    this.#disc(at, clusterRadius(vehicles), cluster, halo);
    const rounded = vehicles >= 10_000 ? Math.round(vehicles / 1000) * 1000 : vehicles;
    this.#caption(at, compact(rounded), clusterCount);
  }

  /**
   * @param {Pixel} at
   * @param {number} number
   */
  stop(at, number) {
    const { halo, ink } = this.#palette;
    this.#disc(at, number > 99 ? 12 : 9, halo, ink);
    this.#caption(at, String(number), ink);
  }

  /**
   * Writes a name beside a marker, unless it would cover something drawn before.
   * @param {Pixel} at
   * @param {string} name
   * @param {boolean} important Written whatever it covers.
   */
  name({ left, top }, name, important) {
    const pen = this.#pen;
    const text = shortened(name);
    pen.font = important ? `700 13px ${FONT}` : `500 11.5px ${FONT}`;
    const start = left + (important ? 21 : 13);
    const box = { left: start, right: start + pen.measureText(text).width, top };
    if (!important && this.#isTaken(box)) return;
    this.#write(text, box, this.#palette.ink, important ? 5 : 3);
  }

  /**
   * Writes a zone's name at the first of some places where it covers nothing.
   * @param {Pixel[]} places
   * @param {string} name
   */
  zoneName(places, name) {
    const text = shortened(name);
    this.#pen.font = `italic 600 11.5px ${FONT}`;
    const half = this.#pen.measureText(text).width / 2;
    const boxes = places.map(({ left, top }) => ({ left: left - half, right: left + half, top }));
    const free = boxes.find((box) => !this.#isTaken(box));
    if (free) this.#write(text, free, this.#palette.zone, 3);
  }

  /** @param {Pixel} at */
  event(at) {
    const { danger, halo } = this.#palette;
    this.#disc(at, 11, danger, halo);
    this.#caption(at, "!", halo);
  }

  /** @param {Strip} box */
  #isTaken({ left, right, top }) {
    return this.#taken.some(
      (other) => Math.abs(other.top - top) < 16 && other.left < right && left < other.right,
    );
  }

  /**
   * @param {string} text
   * @param {Strip} box
   * @param {string} colour
   * @param {number} haloWidth
   */
  #write(text, box, colour, haloWidth) {
    const pen = this.#pen;
    this.#taken.push(box);
    pen.textAlign = "left";
    pen.strokeStyle = this.#palette.halo;
    pen.lineWidth = haloWidth;
    pen.strokeText(text, box.left, box.top);
    pen.fillStyle = colour;
    pen.fillText(text, box.left, box.top);
  }

  /**
   * @param {Pixel} at
   * @param {State} state
   * @param {number | undefined} heading
   * @param {string} colour
   */
  #shape({ left, top }, state, heading, colour) {
    const pen = this.#pen;
    const shape = state === "moving" && heading == null ? DOT : (SHAPES.get(state) ?? DOT);
    pen.save();
    pen.translate(left, top);
    if (state === "moving") pen.rotate(((heading ?? 0) * Math.PI) / 180);
    pen.strokeStyle = this.#palette.halo;
    pen.lineWidth = 3.5;
    pen.stroke(shape);
    pen.fillStyle = colour;
    pen.fill(shape);
    pen.restore();
    this.#taken.push({ left: left - 9, right: left + 9, top });
  }

  /**
   * @param {Pixel} at
   * @param {number} radius
   * @param {string} fill
   * @param {string} edge
   */
  #disc({ left, top }, radius, fill, edge) {
    const pen = this.#pen;
    pen.beginPath();
    pen.arc(left, top, radius, 0, 2 * Math.PI);
    pen.fillStyle = fill;
    pen.fill();
    pen.strokeStyle = edge;
    pen.lineWidth = 2;
    pen.stroke();
    this.#taken.push({ left: left - radius, right: left + radius, top });
  }

  /**
   * @param {Pixel} at
   * @param {string} text
   * @param {string} colour
   */
  #caption({ left, top }, text, colour) {
    const pen = this.#pen;
    pen.font = `700 11px ${FONT}`;
    pen.textAlign = "center";
    pen.fillStyle = colour;
    pen.fillText(text, left, top + 0.5);
  }
}
