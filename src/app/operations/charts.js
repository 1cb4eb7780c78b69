/** @import { Sample, StatusHistory } from "../core/types.js" */
import { Chart } from "../core/chart.js";
import { byId, element, setChildren } from "../core/dom.js";
import { count } from "../core/format.js";
import { exactTime, now } from "../core/time.js";

/**
 * @typedef {object} Definition
 * @property {string} title
 * @property {string} unit
 * @property {number} leastTop
 * @property {{label: string, field: Exclude<keyof Sample, "time">}[]} lines The second is dashed.
 */

const LEAST_SPAN_MS = 5 * 60_000;

/** @type {Definition[]} */
const DEFINITIONS = [
  {
    title: "Live age",
    unit: "seconds that the oldest live fix has waited",
    leastTop: 1,
    lines: [{ label: "Age", field: "live_age_seconds" }],
  },
  {
    title: "Backfill depth",
    unit: "fixes waiting",
    leastTop: 10,
    lines: [{ label: "Depth", field: "backfill_depth" }],
  },
  {
    title: "Live lane",
    unit: "fixes a second",
    leastTop: 2,
    lines: [
      { label: "In", field: "live_in_per_second" },
      { label: "Out", field: "live_out_per_second" },
    ],
  },
  {
    title: "Backfill lane",
    unit: "fixes a second",
    leastTop: 2,
    lines: [
      { label: "In", field: "backfill_in_per_second" },
      { label: "Out", field: "backfill_out_per_second" },
    ],
  },
];

/** @param {number} value */
const spell = (value) => (value < 10 ? String(Number(value.toFixed(2))) : count(value));

/** One chart, with a legend that reads out the latest sample or the one under the pointer. */
class ChartCard {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {number | null} */
  #pointedAt = null;
  #legend = element("p", { class: "chart-legend" });
  #definition;
  #chart;

  /** @param {Definition} definition */
  constructor(definition) {
    const area = element("div", { class: "chart" });
    const title = element("h2", {}, definition.title, element("small", {}, definition.unit));
    byId("operations-charts").append(
      element("section", { class: "card" }, title, this.#legend, area),
    );
    this.#definition = definition;
    this.#chart = new Chart(area);
    area.addEventListener("pointermove", (event) => this.#readOut(this.#chart.timeUnder(event)));
    area.addEventListener("pointerleave", () => this.#readOut(null));
  }

  /** @param {Sample[]} samples */
  show(samples) {
    const { title, unit, leastTop, lines } = this.#definition;
    const times = samples.map(({ time }) => Date.parse(time));
    const series = lines.map(({ field }, index) => ({
      values: samples.map((sample) => sample[field]),
      dashed: index > 0,
    }));
    const peak = Math.max(0, ...series.flatMap(({ values }) => values));
    const to = times.at(-1) ?? now();
    const from = Math.min(times[0] ?? to, to - LEAST_SPAN_MS);
    const description = `${title} since ${exactTime(from)}: at most ${spell(peak)} ${unit}`;
    this.#samples = samples;
    this.#chart.show({ description, times, series, from, to, leastTop });
    this.#readOut(this.#pointedAt);
  }

  /** @param {number | null} time */
  #readOut(time) {
    this.#pointedAt = time;
    const pointed = this.#samples.find((each) => Date.parse(each.time) >= (time ?? Infinity));
    const sample = pointed ?? this.#samples.at(-1);
    this.#chart.setCursor(pointed ? Date.parse(pointed.time) : null);
    setChildren(this.#legend, [
      ...this.#definition.lines.map(({ label, field }, index) =>
        element(
          "span",
          { class: index > 0 ? "key dashed" : "key" },
          `${label} `,
          element("strong", {}, sample ? spell(sample[field]) : "–"),
        ),
      ),
      element(
        "span",
        { class: "muted at-end" },
        sample ? exactTime(Date.parse(sample.time)) : "No samples yet",
      ),
    ]);
  }
}

/** @returns {(history: StatusHistory) => void} Shows a newer history. */
export function createCharts() {
  const cards = DEFINITIONS.map((definition) => new ChartCard(definition));
  return ({ samples }) => cards.forEach((card) => card.show(samples));
}
