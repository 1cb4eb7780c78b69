/** @import { Period } from "../core/period.js" */
/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { LiveMap } from "../map/map.js" */
/** @import { Playback } from "./playback.js" */
/** @import { TrackAnswer } from "./track-reader.js" */
import { amend, watchAddress } from "../core/address.js";
import { devicePath, explainStale } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { sentences } from "../core/format.js";
import { periodOf, periodQuery } from "../core/period.js";
import { Poller } from "../core/poll.js";
import { Refresher } from "../core/refresher.js";
import { dateOf } from "../core/time.js";
import { pointOf } from "../events/wording.js";
import { completionForecast } from "../shell/forecast.js";
import { VehicleEvents } from "./events.js";
import { markTimelineEvent, onTimelinePick, renderTimeline } from "./timeline.js";
import { TrackReader } from "./track-reader.js";

const FORMATS = { gpx: "GPX", csv: "CSV", geojson: "GeoJSON" };
const DETAIL_CHECK_SECONDS = 0.2;
const HELD = "Its fixes are held, and will appear here once the tracker is approved.";
const SIMPLIFIED =
  "A long range is drawn simplified, so its chart has average speeds and may miss peaks. Replay and downloads have every fix.";

/** Shows the open vehicle's route in the panel, on the map and in the playback bar. */
export class VehicleHistory {
  #reader = new TrackReader("", periodOf({}));
  /** @type {TrackAnswer | null} */
  #answer = null;
  #fitOnLoad = false;
  /** Said in place of the answer's own note. */
  #warning = "";
  #refresher = new Refresher({
    load: (signal, edits) => this.#load(signal, edits),
    warn: (explanation) => this.#renderNote(explanation),
    clear: (explanation) => this.#show(null, explanation),
    leastRestSeconds: 2,
  });
  #events = new VehicleEvents(() => this.#renderTimeline());
  /** @type {string | undefined} */
  #markedEventId;
  #detailPoller = new Poller((signal) => this.#loadDetail(signal));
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

    status.watch(() => this.#renderNote());
    fleet.catalogue.watch(() => this.#renderNote());
    byId("fit-route").addEventListener("click", () => map?.camera.fit(this.#track?.places ?? []));
    watchAddress(
      ({ params }) => params.time,
      () => this.#markEvent(),
    );
    onTimelinePick((span, eventId) => {
      if (eventId) {
        this.#goToEvent(eventId);
        return;
      }
      map?.camera.fit(this.#track?.placesDuring(span) ?? []);
      playback.seek(this.#track?.firstKnownTime(span) ?? span.start);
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
    this.#reader = new TrackReader(subject, period);
    this.#fitOnLoad = fit;
    this.#refresher.follow({ ...periodQuery(period), vehicle: subject });
    this.#events.follow(subject, period);
  }

  close() {
    this.#refresher.stop();
    this.#events.stop();
    setText(byId("download-note"), "");
    this.#show(null, "Loading…");
  }

  /** Null if there is nothing in it. A vehicle that slept through the period still has its stop. */
  get #track() {
    if (!this.#answer) return null;
    const { track } = this.#answer;
    const parts = [track.readings, track.stops, track.gaps, track.carried];
    return parts.some((part) => part.length > 0) ? track : null;
  }

  /**
   * @param {AbortSignal} signal
   * @param {string} [edits]
   */
  async #load(signal, edits) {
    const answer = await this.#reader.read(signal, edits);
    this.#show(answer, "");
    if (this.#fitOnLoad && this.#track) {
      if (!this.#map?.camera.following.value) this.#map?.camera.fit(this.#track.places);
      this.#fitOnLoad = false;
    }
    return answer.staleSeconds === null;
  }

  /**
   * Keeps every fix around the playhead at hand, for a simplified track.
   * @param {AbortSignal} signal
   */
  async #loadDetail(signal) {
    const track = this.#track;
    const time = this.#playback.playhead.value?.time ?? NaN;
    if (track?.covers(time) && !track.detail?.covers(time)) {
      track.detail = await this.#reader.readDetail(track, time, signal);
      this.#playback.render();
    }
    return DETAIL_CHECK_SECONDS;
  }

  /**
   * @param {TrackAnswer | null} answer
   * @param {string} warning
   */
  #show(answer, warning) {
    const shown = this.#track;
    this.#answer = answer;
    const track = this.#track;
    byId("downloads").hidden = !track?.readings.length;
    byId("fit-route", HTMLButtonElement).disabled = !track;
    this.#renderNote(warning);
    this.#playback.show(track);
    this.#renderTimeline();
    if (track === shown) return;
    this.#map?.showTrack(track);
    if (track?.isSimplified) this.#detailPoller.restart();
    else this.#detailPoller.stop();
  }

  #renderTimeline() {
    renderTimeline(this.#track, this.#events.list, this.#reader.period);
    this.#markEvent();
  }

  #markEvent() {
    // Until the trips are listed, the event's place in the timeline is not settled.
    const event = this.#answer ? this.#events.current : undefined;
    markTimelineEvent(event, event?.id !== this.#markedEventId);
    this.#markedEventId = event?.id;
    const point = event && pointOf(event);
    this.#map?.showEvent(
      point ? { ...point, time: Date.parse(event.time), label: event.summary } : null,
    );
  }

  /** @param {string} id */
  #goToEvent(id) {
    const event = this.#events.list.find((each) => each.id === id);
    if (!event) return;
    const point = pointOf(event);
    // Not through the playback bar, which a vehicle with no route lacks.
    amend({ time: event.time });
    if (point) this.#map?.camera.fit([point]);
  }

  #renderNote(warning = this.#warning) {
    this.#warning = warning;
    setText(byId("history-note"), warning || (this.#answer ? this.#noteOn(this.#answer) : ""));
  }

  /** @param {TrackAnswer} answer */
  #noteOn({ track, complete, staleSeconds }) {
    const { subject, period } = this.#reader;
    const isHeld = this.#fleet.find(subject)?.state === "held";
    if (isHeld && !complete) return HELD;
    const within = period.day ? "on this day" : "in this range";
    return sentences(
      track.readings.length === 0 && `No fixes ${within}${complete ? "" : " so far"}.`,
      !complete && "Part of this history may still be on its way.",
      !complete && completionForecast(this.#status.value),
      explainStale(staleSeconds),
      track.isSimplified && SIMPLIFIED,
    );
  }

  /** @param {string} format */
  #file(format) {
    const { subject, period } = this.#reader;
    const { day, start, end } = period;
    return {
      path: `${devicePath(subject)}/route`,
      query: { ...periodQuery(period), format },
      fileName: `${subject}-${day ?? `${dateOf(start)}-to-${dateOf(end - 1)}`}.${format}`,
    };
  }
}
