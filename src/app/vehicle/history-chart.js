/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Moment, Track } from "./track.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { Chart } from "../core/chart.js";
import { byId, element, setChildren, setValue } from "../core/dom.js";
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
    setValue(this.#select, this.#chosen?.key ?? "");
    this.#select.hidden = measures.length === 0;
    this.chart.show(this.#chosen ? measurePlot(track, this.#chosen) : speedPlot(track));
  }

  /**
   * What is charted, at a moment.
   * @param {Moment} moment
   */
  readOut({ isStopped, isEstimate, speedKmh, fix }) {
    if (!this.#chosen) {
      if (isStopped) return `Stopped, ${speed(0)}`;
      return speedKmh === undefined ? "" : `${isEstimate ? "about " : ""}${speed(speedKmh)}`;
    }
    const { read, unit, decimals } = this.#chosen;
    const value = fix && read(fix);
    return typeof value === "number" ? quantity(value, unit, decimals) : "no reading";
  }

  /**
   * Those of which the track has a number.
   * @param {Track} track
   */
  #measuresOf({ readings }) {
    const trackers = [...new Set(readings.map(({ fix }) => fix.device))];
    const sensors = trackers.flatMap((id) => sensorMeasures(this.#fleet.catalogue.value, id));
    const byKey = new Map([...sensors, ...knownMeasures()].map((each) => [each.key, each]));
    return [...byKey.values()].filter(({ read }) =>
      readings.some(({ fix }) => typeof read(fix) === "number"),
    );
  }
}
