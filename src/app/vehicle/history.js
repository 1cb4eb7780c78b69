/** @import { Answer } from "../core/api.js" */
/** @import { Signal } from "../core/signal.js" */
/** @import { Route, Status, Trips } from "../core/types.js" */
/** @import { Fleet, Vehicle } from "../fleet/fleet.js" */
/** @import { LiveMap } from "../map/map.js" */
/** @import { Period } from "./period.js" */
/** @import { Playback } from "./playback.js" */
import { devicePath, explainStale, get } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { sentences } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { dateOf, now } from "../core/time.js";
import { completionForecast } from "../shell/forecast.js";
import { periodOf, periodQuery } from "./period.js";
import { onTimelinePick, renderTimeline } from "./timeline.js";
import { Track } from "./track.js";

const FORMATS = { gpx: "GPX", csv: "CSV", geojson: "GeoJSON" };
const FULL_DETAIL_MS = 49 * 3_600_000;
/** Simplifying drops sensor readings along with the fixes, so it waits until it is needed. */
const FULL_DETAIL_FIXES = 50_000;
const SIMPLIFY_METRES = 15;
/** A longer route is too costly to redraw for each live fix, and waits for its next refresh. */
const MOST_POINTS_TO_EXTEND = 20_000;

/** Loads the open vehicle's route, and shows it in the panel, on the map and in the playback bar. */
export class VehicleHistory {
  #subject = "";
  #period = periodOf({});
  #fitOnLoad = false;
  /** @type {Track | null} */
  #track = null;
  #note = byId("history-note");
  #poller = new Poller(
    (signal) => this.#load(signal),
    (explanation) => setText(this.#note, explanation),
  );
  #fleet;
  #status;
  #map;
  #playback;

  /**
   * @param {Fleet} fleet
   * @param {Signal<Status>} status
   * @param {LiveMap | null} map
   * @param {Playback} playback
   */
  constructor(fleet, status, map, playback) {
    this.#fleet = fleet;
    this.#status = status;
    this.#map = map;
    this.#playback = playback;

    byId("fit-route").addEventListener("click", () => map?.camera.fit(this.#track?.places ?? []));
    onTimelinePick((span) => {
      map?.camera.fit(this.#track?.placesDuring(span) ?? []);
      playback.seek(span.start);
    });
    for (const [format, label] of Object.entries(FORMATS)) {
      byId("downloads").append(
        downloadButton(label, () => this.#file(format), byId("download-note")),
      );
    }
  }

  /**
   * @param {string} subject A vehicle's name or a tracker's id.
   * @param {Period} period
   * @param {boolean} fit Whether the map should move to the route.
   */
  open(subject, period, fit) {
    this.close();
    [this.#subject, this.#period, this.#fitOnLoad] = [subject, period, fit];
    setText(this.#note, "Loading…");
    this.#poller.restart();
  }

  close() {
    this.#poller.stop();
    setText(byId("download-note"), "");
    this.#show(null);
  }

  /**
   * Draws the route on to where the vehicle is now, between refreshes.
   * @param {Vehicle} vehicle
   */
  extend({ id, place }) {
    const track = this.#track;
    if (!place || !track?.points.length || track.points.length > MOST_POINTS_TO_EXTEND) return;
    const { time, lat, lon, heading, speedKmh } = place;
    if (Date.parse(time) <= track.end || Date.parse(time) >= this.#period.end) return;
    // A tracker that was just fitted still shows where it was before.
    const isOwn =
      id === this.#subject ||
      this.#fleet.catalogue.value.carried(this.#subject, id, Date.parse(time));
    if (!isOwn) return;
    track.append({ device: id, time, lat, lon, heading, speed_kmh: speedKmh });
    this.#map?.showTrack(track);
    this.#playback.show(track);
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const period = this.#period;
    const query = periodQuery(period);
    const path = devicePath(this.#subject);
    /** @type {Answer<Trips>} */
    const trips = await get(`${path}/trips`, query, signal);
    const isLong = period.end - period.start > FULL_DETAIL_MS;
    const simplify = isLong && trips.body.fixes > FULL_DETAIL_FIXES ? `${SIMPLIFY_METRES}` : "";
    /** @type {Answer<Route>} */
    const route = await get(`${path}/route`, { ...query, simplify }, signal);

    const { fixes } = route.body;
    const { stops, gaps, carried } = trips.body;
    // A vehicle that slept through the period has no fix, but has its stop.
    const hasAnything = [fixes, stops, gaps, carried].some((list) => list.length > 0);
    this.#show(hasAnything ? new Track(fixes, trips.body) : null);
    if (this.#fitOnLoad && this.#track) {
      this.#map?.camera.fit(this.#track.places);
      this.#fitOnLoad = false;
    }

    const complete = route.body.complete && trips.body.complete;
    const staleSeconds = route.staleSeconds ?? trips.staleSeconds;
    const note = sentences(
      fixes.length === 0 && `No fixes ${period.day ? "on this day" : "in this range"}.`,
      !complete && "Part of this history may still be on its way.",
      !complete && completionForecast(this.#status.value),
      explainStale(staleSeconds),
      simplify &&
        "A long range is drawn simplified, so its chart may miss peaks; downloads hold every fix.",
    );
    setText(this.#note, note);

    const unsettled = !complete || staleSeconds !== null;
    if (!unsettled && period.end < now()) return null;
    return Math.max(unsettled ? 4 : 20, fixes.length / 500);
  }

  /** @param {Track | null} track */
  #show(track) {
    this.#track = track;
    byId("downloads").hidden = !track?.points.length;
    byId("fit-route", HTMLButtonElement).disabled = !track;
    renderTimeline(track, this.#period);
    this.#map?.showTrack(track);
    this.#playback.show(track);
  }

  /** @param {string} format */
  #file(format) {
    const { day, start, end } = this.#period;
    return {
      path: `${devicePath(this.#subject)}/route`,
      query: { ...periodQuery(this.#period), format },
      fileName: `${this.#subject}-${day ?? `${dateOf(start)}-to-${dateOf(end - 1)}`}.${format}`,
    };
  }
}
