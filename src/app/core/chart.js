import { axisAround, axisFromZero } from "./axis.js";
import { element, svg } from "./dom.js";
import { clockTime, dateOf, dayAndMonth, startOfDay } from "./time.js";

/**
 * @typedef {object} Series
 * @property {(number | null)[]} values One for each time; null breaks the line.
 * @property {boolean} [dashed]
 *
 * @typedef {object} Plot
 * @property {string} description Stands in for the picture.
 * @property {number[]} times
 * @property {Series[]} series
 * @property {number} from
 * @property {number} to
 * @property {number} [leastTop] Starts the axis at 0, and keeps small noise from filling the chart.
 *   Without it the axis fits the values.
 */

const MARGIN = { left: 40, right: 10, top: 8, bottom: 20 };
const MOST_MARGIN_LETTERS = 6;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
const TICK_SPACING = 64;

/** @param {Plot} plot */
function axisOf({ series, leastTop }) {
  let lowest = Infinity;
  let highest = -Infinity;
  for (const value of series.flatMap(({ values }) => values)) {
    lowest = Math.min(lowest, value ?? lowest);
    highest = Math.max(highest, value ?? highest);
  }
  if (leastTop === undefined) return axisAround(lowest, highest);
  return axisFromZero(Math.max(highest, leastTop));
}

/**
 * @param {Plot} plot
 * @param {number} most
 * @returns {[time: number, label: string][]}
 */
function timeTicks({ from, to }, most) {
  const least = (to - from) / 60_000 / most;
  const minutes = TICK_MINUTES.find((step) => step >= least) ?? Math.ceil(least / 1440) * 1440;
  const step = minutes * 60_000;
  const midnight = startOfDay(dateOf(from));
  /** @type {[number, string][]} */
  const ticks = [];
  for (let time = midnight + Math.ceil((from - midnight) / step) * step; time <= to; time += step) {
    // Noon's date, since a change to summer time moves these ticks off midnight.
    const newDay = minutes >= 1440 || clockTime(time) === "00:00";
    ticks.push([time, newDay ? dayAndMonth(time + 43_200_000) : clockTime(time)]);
  }
  return ticks;
}

/**
 * Unbroken stretches of a series, keeping the ends and the extremes of each pixel column.
 * @param {number[]} xs
 * @param {(number | null)[]} values
 */
function stretches(xs, values) {
  /** @type {{x: number, first: number, low: number, high: number, last: number}[][]} */
  const found = [[]];
  values.forEach((value, index) => {
    const current = found[found.length - 1];
    const column = current.at(-1);
    if (value === null) {
      found.push([]);
    } else if (column?.x === xs[index]) {
      column.low = Math.min(column.low, value);
      column.high = Math.max(column.high, value);
      column.last = value;
    } else {
      current.push({ x: xs[index], first: value, low: value, high: value, last: value });
    }
  });
  return found.filter((stretch) => stretch.length > 0);
}

/** A line chart over time that fills its container. */
export class Chart {
  /** @type {Plot | null} */
  #plot = null;
  /** @type {number | null} */
  #cursorTime = null;
  #cursor = element("div", { class: "chart-cursor", hidden: "" });
  #width = 0;
  #height = 0;
  #container;

  /** @param {HTMLElement} container */
  constructor(container) {
    this.#container = container;
    new ResizeObserver(([{ contentRect }]) => {
      [this.#width, this.#height] = [contentRect.width, contentRect.height];
      this.#draw();
    }).observe(container);
  }

  /** @param {Plot} plot */
  show(plot) {
    this.#plot = plot;
    this.#draw();
  }

  /** @param {number | null} time */
  setCursor(time) {
    this.#cursorTime = time;
    const { from = 0, to = 0 } = this.#plot ?? {};
    this.#cursor.hidden = time === null || time < from || time > to;
    if (time !== null) this.#cursor.style.left = `${this.#x(time)}px`;
  }

  /** @param {PointerEvent} event */
  timeUnder(event) {
    const { from = 0, to = 0 } = this.#plot ?? {};
    const x = event.clientX - this.#container.getBoundingClientRect().left - MARGIN.left;
    return from + (to - from) * Math.min(1, Math.max(0, x / this.#plotWidth));
  }

  get #plotWidth() {
    return this.#width - MARGIN.left - MARGIN.right;
  }

  /** @param {number} time */
  #x(time) {
    const { from = 0, to = 0 } = this.#plot ?? {};
    return Math.round(MARGIN.left + ((time - from) / (to - from || 1)) * this.#plotWidth);
  }

  #draw() {
    const plot = this.#plot;
    if (!plot || this.#plotWidth <= 0) return;

    const { bottom, top, spell } = axisOf(plot);
    const floor = this.#height - MARGIN.bottom;
    /** @param {number} value */
    const y = (value) =>
      (floor - ((value - bottom) / (top - bottom)) * (floor - MARGIN.top)).toFixed(1);

    const picture = svg("svg", { role: "img", "aria-label": plot.description });
    const rules = [bottom, (bottom + top) / 2, top];
    // An odometer's figures are too long for the margin, so they go above their rules.
    const isLong = rules.some((value) => spell(value).length > MOST_MARGIN_LETTERS);
    const placing = isLong
      ? { class: "long-value", x: 0, dy: -2 }
      : { class: "value", x: MARGIN.left - 6, dy: 0 };
    for (const value of rules) {
      picture.append(
        svg("path", { class: "rule", d: `M${MARGIN.left} ${y(value)}h${this.#plotWidth}` }),
        svg("text", { ...placing, y: y(value) }, spell(value)),
      );
    }
    for (const [time, label] of timeTicks(plot, Math.max(2, this.#plotWidth / TICK_SPACING))) {
      picture.append(svg("text", { class: "time", x: this.#x(time), y: floor + 15 }, label));
    }
    const xs = plot.times.map((time) => this.#x(time));
    for (const { values, dashed } of plot.series) {
      let [line, area] = ["", ""];
      for (const stretch of stretches(xs, values)) {
        const points = stretch
          .flatMap(({ x, first, low, high, last }) =>
            (low === high ? [low] : [first, low, high, last]).map((value) => `${x} ${y(value)}`),
          )
          .join("L");
        line += `M${points}h0`;
        area += `M${stretch[0].x} ${floor}L${points}V${floor}Z`;
      }
      // Shading suggests an amount, which is true only of an axis from 0.
      if (!dashed && bottom === 0) picture.append(svg("path", { class: "area", d: area }));
      picture.append(svg("path", { class: dashed ? "line dashed" : "line", d: line }));
    }
    this.#container.replaceChildren(picture, this.#cursor);
    this.setCursor(this.#cursorTime);
  }
}
