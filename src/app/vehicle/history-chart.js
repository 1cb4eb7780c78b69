/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Track, TrackPoint } from "./track.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { Chart } from "../core/chart.js";
import { byId, element, setChildren } from "../core/dom.js";
import { quantity, speed } from "../core/format.js";
import { units } from "../core/units.js";
import { knownMeasures, sensorMeasures } from "./measures.js";
import { measurePlot, speedPlot } from "./plots.js";

/**
 * @param {string} key
 * @param {string} label
 * @param {string} unit
 */
const option = (key, label, unit) =>
  element("option", { value: key }, unit ? `${label} (${unit})` : label);

/** Charts a track's speed, or the measure that `chart` in the address names. */
export class HistoryChart {
  chart = new Chart(byId("history-chart"));

  /** @type {Track | null} */
  #track = null;
  /** @type {Measure | undefined} */
  #chosen;
  #select = byId("chart-measure", HTMLSelectElement);
  #fleet;

  /**
   * @param {Fleet} fleet
   * @param {() => void} onRedraw
   */
  constructor(fleet, onRedraw) {
    this.#fleet = fleet;
    const redraw = () => {
      if (!this.#track) return;
      this.show(this.#track);
      onRedraw();
    };
    this.#select.addEventListener("change", () => amend({ chart: this.#select.value }));
    watchAddress(({ params }) => params.chart, redraw);
    fleet.catalogue.watch(redraw);
  }

  /** @param {Track | null} track */
  show(track) {
    this.#track = track;
    if (!track) return;
    const measures = this.#measuresOf(track);
    this.#chosen = measures.find(({ key }) => key === address.value.params.chart);
    setChildren(this.#select, [
      option("", "Speed", units.speed),
      ...measures.map(({ key, label, unit }) => option(key, label, unit)),
    ]);
    const key = this.#chosen?.key ?? "";
    if (this.#select.value !== key) this.#select.value = key;
    this.#select.hidden = measures.length === 0;
    this.chart.show(this.#chosen ? measurePlot(track, this.#chosen) : speedPlot(track));
  }

  /**
   * What is charted, at a point.
   * @param {TrackPoint} point
   */
  readOut(point) {
    if (!this.#chosen) return speed(point.speedKmh);
    const { read, unit, decimals } = this.#chosen;
    const value = read(point.fix);
    return typeof value === "number" ? quantity(value, unit, decimals) : "no reading";
  }

  /**
   * Those of which the track has a number.
   * @param {Track} track
   */
  #measuresOf({ points }) {
    const trackers = [...new Set(points.map(({ fix }) => fix.device))];
    const sensors = trackers.flatMap((id) => sensorMeasures(this.#fleet.catalogue.value, id));
    const byKey = new Map([...sensors, ...knownMeasures()].map((each) => [each.key, each]));
    return [...byKey.values()].filter(({ read }) =>
      points.some(({ fix }) => typeof read(fix) === "number"),
    );
  }
}
