/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Track, TrackPoint } from "./track.js" */
import { byId, element, icon, setChildren, setText } from "../core/dom.js";
import { dotted } from "../core/format.js";
import { Signal } from "../core/signal.js";
import { moment } from "../core/time.js";
import { units } from "../core/units.js";
import { PALETTES } from "../map/palette.js";
import { speedBands } from "../map/route-style.js";
import { theme } from "../shell/theme.js";
import { HistoryChart } from "./history-chart.js";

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

/** The chart and the controls that move a marker along a route. */
export class Playback {
  /** Null while the vehicle is shown as it is now. */
  playhead = new Signal(/** @type {TrackPoint | null} */ (null));
  playing = false;

  /** @type {Track | null} */
  #track = null;
  #frame = 0;
  #slider = byId("playback-time", HTMLInputElement);
  #history;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#history = new HistoryChart(fleet, () => this.#render());
    theme.watch((name) => renderLegend(PALETTES[name].speeds));
    byId("play").addEventListener("click", () => (this.playing ? this.#pause() : this.#play()));
    byId("end-playback").addEventListener("click", () => {
      this.reset();
      byId("play").focus();
    });
    this.#slider.addEventListener("input", () => this.seek(this.#slider.valueAsNumber));
    this.#slider.addEventListener("keydown", (event) => this.#stepByKey(event));
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      byId("history-chart").addEventListener(type, (event) => {
        if (event.buttons === 1) this.seek(this.#history.chart.timeUnder(event));
      });
    }
    this.reset();
  }

  /** @param {Track | null} track A newer version of the same track keeps its playhead. */
  show(track) {
    this.#track = track && track.start < track.end ? track : null;
    byId("playback").hidden = !this.#track;
    this.#history.show(this.#track);
    if (!this.#track) return this.reset();
    this.#slider.min = String(this.#track.start);
    this.#slider.max = String(this.#track.end);
    return this.#render();
  }

  /** @param {number} time */
  seek(time) {
    const track = this.#track;
    if (!track) return;
    this.playhead.set(track.pointAt(Math.max(track.start, Math.min(track.end, time))));
    this.#render();
  }

  reset() {
    this.playhead.set(null);
    this.#pause();
  }

  #play() {
    if (!this.#track) return;
    const time = this.playhead.value?.time ?? Infinity;
    this.playing = true;
    this.seek(time < this.#track.end ? time : this.#track.start);

    let last = performance.now();
    const advance = () => {
      const [track, playhead] = [this.#track, this.playhead.value];
      if (!track || !playhead || playhead.time >= track.end) return this.#pause();
      // Frames stop in a hidden tab; playback should not leap ahead on return.
      const elapsed = Math.min(500, performance.now() - last);
      last = performance.now();
      const rate = Number(byId("playback-rate", HTMLSelectElement).value);
      this.#frame = requestAnimationFrame(advance);
      return this.seek(track.skipIdle(playhead.time + elapsed * rate));
    };
    this.#frame = requestAnimationFrame(advance);
  }

  #pause() {
    cancelAnimationFrame(this.#frame);
    this.playing = false;
    this.#render();
  }

  /** @param {KeyboardEvent} event */
  #stepByKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || !this.#track) return;
    event.preventDefault();
    const time = this.playhead.value?.time ?? this.#track.start;
    const index = step > 0 ? this.#track.indexAt(time) + 1 : this.#track.indexAt(time - 1);
    this.seek(this.#track.points[index]?.time ?? time);
  }

  #render() {
    const point = this.playhead.value;
    const readout = point
      ? dotted(moment(point.time), this.#history.readOut(point))
      : "Replay the route";
    setText(byId("playback-readout"), readout);
    this.#slider.value = String(point?.time ?? this.#slider.min);
    this.#slider.ariaValueText = point ? readout : "Start";
    this.#history.chart.setCursor(point?.time ?? null);
    byId("end-playback").hidden = !point;
    byId("play").ariaLabel = this.playing ? "Pause" : "Play";
    setChildren(byId("play"), [icon(this.playing ? "pause" : "play")]);
  }
}
