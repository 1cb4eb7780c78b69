/** @import { Answer } from "../core/api.js" */
/** @import { Signal } from "../core/signal.js" */
/** @import { Route, Status, Trips } from "../core/types.js" */
/** @import { Vehicle } from "../fleet/fleet.js" */
/** @import { LiveMap } from "../map/map.js" */
/** @import { Period } from "./period.js" */
/** @import { Playback } from "./playback.js" */
import { devicePath, download, explainFailure, explainStale, get } from "../core/api.js";
import { byId, element, icon, setText } from "../core/dom.js";
import { sentences } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { dateOf, now } from "../core/time.js";
import { completionForecast } from "../shell/status.js";
import { periodOf, periodQuery } from "./period.js";
import { onTimelinePick, renderTimeline } from "./timeline.js";
import { Track } from "./track.js";

const FORMATS = { gpx: "GPX", csv: "CSV", geojson: "GeoJSON" };
const FULL_DETAIL_MS = 49 * 3_600_000;
const SIMPLIFY_METRES = 15;
/** A longer route is too costly to redraw for each live fix, and waits for its next refresh. */
const MOST_POINTS_TO_EXTEND = 20_000;

/** Loads the open vehicle's route, and shows it in the panel, on the map and in the playback bar. */
export class VehicleHistory {
  #id = "";
  #period = periodOf({});
  #fitOnLoad = false;
  /** @type {Track | null} */
  #track = null;
  #note = byId("history-note");
  #poller = new Poller(
    (signal) => this.#load(signal),
    (explanation) => setText(this.#note, explanation),
  );
  #status;
  #map;
  #playback;

  /**
   * @param {Signal<Status>} status
   * @param {LiveMap | null} map
   * @param {Playback} playback
   */
  constructor(status, map, playback) {
    this.#status = status;
    this.#map = map;
    this.#playback = playback;

    byId("fit-route").addEventListener("click", () => map?.camera.fit(this.#track?.points ?? []));
    onTimelinePick((span) => {
      map?.camera.fit(this.#track?.pointsDuring(span) ?? []);
      playback.seek(span.start);
    });
    for (const [format, label] of Object.entries(FORMATS)) {
      const button = element(
        "button",
        { "aria-label": `Download ${label}` },
        icon("download"),
        label,
      );
      button.addEventListener("click", () => this.#download(format));
      byId("downloads").append(button);
    }
  }

  /**
   * @param {string} id
   * @param {Period} period
   * @param {boolean} fit Whether the map should move to the route.
   */
  open(id, period, fit) {
    this.close();
    [this.#id, this.#period, this.#fitOnLoad] = [id, period, fit];
    setText(this.#note, "Loading…");
    this.#poller.restart();
  }

  close() {
    this.#poller.stop();
    this.#show(null);
  }

  /**
   * Draws the route on to where the vehicle is now, between refreshes.
   * @param {Vehicle} vehicle
   */
  extend({ id, place }) {
    const track = this.#track;
    if (id !== this.#id || !place || !track || track.points.length > MOST_POINTS_TO_EXTEND) return;
    const { time, lat, lon, heading, speedKmh } = place;
    if (Date.parse(time) <= track.end || Date.parse(time) >= this.#period.end) return;
    track.append({ device: id, time, lat, lon, heading, speed_kmh: speedKmh });
    this.#map?.showTrack(track);
    this.#playback.show(track);
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const period = this.#period;
    const query = periodQuery(period);
    const simplify = period.end - period.start > FULL_DETAIL_MS ? `${SIMPLIFY_METRES}` : undefined;
    /** @type {[Answer<Route>, Answer<Trips>]} */
    const [route, trips] = await Promise.all([
      get(`${devicePath(this.#id)}/route`, { ...query, simplify }, signal),
      get(`${devicePath(this.#id)}/trips`, query, signal),
    ]);

    const { fixes } = route.body;
    this.#show(fixes.length > 0 ? new Track(fixes, trips.body) : null);
    if (this.#fitOnLoad && this.#track) {
      this.#map?.camera.fit(this.#track.points);
      this.#fitOnLoad = false;
    }

    const complete = route.body.complete && trips.body.complete;
    const staleSeconds = route.staleSeconds ?? trips.staleSeconds;
    const note = sentences(
      fixes.length === 0 && `No fixes ${period.day ? "on this day" : "in this range"}.`,
      !complete && "Part of this history may still be on its way.",
      !complete && completionForecast(this.#status.value),
      explainStale(staleSeconds),
      simplify && fixes.length > 0 && "A long range is drawn simplified; downloads hold every fix.",
    );
    setText(this.#note, note);

    const unsettled = !complete || staleSeconds !== null;
    if (!unsettled && period.end < now()) return null;
    return Math.max(unsettled ? 4 : 20, fixes.length / 500);
  }

  /** @param {Track | null} track */
  #show(track) {
    this.#track = track;
    byId("downloads").hidden = !track;
    byId("fit-route", HTMLButtonElement).disabled = !track;
    renderTimeline(track);
    this.#map?.showTrack(track);
    this.#playback.show(track);
  }

  /** @param {string} format */
  async #download(format) {
    const { day, start, end } = this.#period;
    const name = `${this.#id}-${day ?? `${dateOf(start)}-to-${dateOf(end - 1)}`}.${format}`;
    try {
      await download(
        `${devicePath(this.#id)}/route`,
        { ...periodQuery(this.#period), format },
        name,
      );
    } catch (error) {
      setText(this.#note, `The download failed. ${explainFailure(error)}`);
    }
  }
}
