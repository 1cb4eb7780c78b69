/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Moment, Place, Track } from "./track.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { byId, element, icon, setChildren, setText } from "../core/dom.js";
import { coordinates, dotted } from "../core/format.js";
import { Signal } from "../core/signal.js";
import { moment, parseInstant, toInstant } from "../core/time.js";
import { units } from "../core/units.js";
import { PALETTES } from "../map/palette.js";
import { speedBands } from "../map/route-style.js";
import { theme } from "../shell/theme.js";
import { HistoryChart } from "./history-chart.js";
import { TimeField } from "./time-field.js";

function timeInAddress() {
  const { time } = address.value.params;
  return time ? parseInstant(time) : null;
}

/** @param {string[]} colours */
function renderLegend(colours) {
  const items = speedBands().map(({ label, width }, band) => {
    const swatch = element("span", { class: "swatch" });
    swatch.style.background = colours[band];
    swatch.style.height = `${width}px`;
    return element("li", {}, swatch, label);
  });
  byId("speed-legend").replaceChildren(...items, element("li", {}, units.speed));
}

/**
 * The chart and the controls that move a marker along a route. The marker's time is `time` in the
 * address, and runs ahead of that only while it is playing.
 */
export class Playback {
  /** Null while the vehicle is shown as it is now. */
  playhead = new Signal(/** @type {Moment | null} */ (null));
  playing = false;

  /** @type {Track | null} */
  #track = null;
  /** @type {number | null} */
  #time = null;
  #frame = 0;
  #slider = byId("playback-time", HTMLInputElement);
  #timeField;
  #history;

  /**
   * @param {Fleet} fleet
   * @param {(place: Place) => void} bringIntoSight
   */
  constructor(fleet, bringIntoSight) {
    this.#timeField = new TimeField((time) => {
      this.seek(time);
      if (this.playhead.value?.place) bringIntoSight(this.playhead.value.place);
    });
    this.#history = new HistoryChart(fleet, () => this.render());
    theme.watch((name) => renderLegend(PALETTES[name].speeds));
    byId("play").addEventListener("click", () => (this.playing ? this.#pause() : this.#play()));
    byId("end-playback").addEventListener("click", () => {
      this.#stopPlaying();
      this.seek(null);
      byId("play").focus();
    });
    this.#slider.addEventListener("input", () => this.#dragTo(this.#slider.valueAsNumber));
    this.#slider.addEventListener("keydown", (event) => this.#stepByKey(event));
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      byId("history-chart").addEventListener(type, (event) => {
        if (event.buttons === 1) this.#dragTo(this.#history.chart.timeUnder(event));
      });
    }
    watchAddress(
      ({ params }) => params.time,
      (time) => {
        this.#time = timeInAddress();
        if (!time) this.#stopPlaying();
        this.render();
      },
    );
  }

  /** @param {Track | null} track */
  show(track) {
    this.#track = track && track.start < track.end ? track : null;
    byId("playback").hidden = !this.#track;
    this.#history.show(this.#track);
    this.#slider.min = String(this.#track?.start ?? 0);
    this.#slider.max = String(this.#track?.end ?? 0);
    if (!this.#track) {
      this.#stopPlaying();
      this.#time = timeInAddress();
    }
    this.render();
  }

  /** @param {number | null} time */
  seek(time) {
    if (!this.#track) return;
    this.#time = time;
    amend({ time: time === null ? null : toInstant(time) });
    this.render();
  }

  render() {
    const at = this.#time === null ? null : (this.#track?.momentAt(this.#time) ?? null);
    const readout = at ? this.#readOut(at) : "Replay the route";
    setText(byId("playback-readout"), readout);
    this.#slider.value = String(at?.time ?? this.#slider.min);
    this.#slider.ariaValueText = at ? readout : "Start";
    this.#timeField.show(this.#time);
    this.#history.chart.setCursor(at?.time ?? null);
    byId("end-playback").hidden = !at;
    byId("play").ariaLabel = this.playing ? "Pause" : "Play";
    setChildren(byId("play"), [icon(this.playing ? "pause" : "play")]);
    this.playhead.set(at);
  }

  /** @param {Moment} at */
  #readOut(at) {
    if (!at.place) return dotted(moment(at.time), "No data");
    const where = `${at.isEstimate ? "near " : ""}${coordinates(at.place)}`;
    return dotted(moment(at.time), this.#history.readOut(at), where);
  }

  /**
   * To a whole second, since that is what the readout and the link say.
   * @param {number} time
   */
  #dragTo(time) {
    const { start = 0, end = 0 } = this.#track ?? {};
    this.seek(Math.max(start, Math.min(end, Math.round(time / 1000) * 1000)));
  }

  #play() {
    if (!this.#track) return;
    const { start, end } = this.#track;
    const from = this.#time ?? start;
    this.playing = true;
    this.seek(start <= from && from < end ? from : start);

    let last = performance.now();
    const advance = () => {
      const track = this.#track;
      if (!track || this.#time === null || this.#time >= track.end) return this.#pause();
      // Frames stop in a hidden tab; playback should not leap ahead on return.
      const elapsed = Math.min(500, performance.now() - last);
      last = performance.now();
      const rate = Number(byId("playback-rate", HTMLSelectElement).value);
      this.#time = Math.min(track.end, track.skipIdle(this.#time + elapsed * rate));
      this.#frame = requestAnimationFrame(advance);
      return this.render();
    };
    this.#frame = requestAnimationFrame(advance);
  }

  #pause() {
    this.#stopPlaying();
    if (this.#time !== null) this.#dragTo(this.#time);
  }

  #stopPlaying() {
    cancelAnimationFrame(this.#frame);
    this.playing = false;
  }

  /** @param {KeyboardEvent} event */
  #stepByKey(event) {
    if (!["ArrowLeft", "ArrowRight"].includes(event.key) || !this.#track) return;
    event.preventDefault();
    const time = this.#time ?? this.#track.start;
    const side = event.key === "ArrowLeft" ? "earlier" : "later";
    this.seek(this.#track.fixBeside(time, side) ?? time);
  }
}
