// Fetches one vehicle's track over one period, as often as it changes.
/** @import { Answer, Query } from "../core/api.js" */
/** @import { Period } from "../core/period.js" */
/** @import { Fix, Route, Trips } from "../core/types.js" */
import { devicePath, get } from "../core/api.js";
import { periodQuery } from "../core/period.js";
import { toInstant } from "../core/time.js";
import { Track } from "./track.js";

const FULL_DETAIL_MS = 49 * 3_600_000;
/** Simplifying drops sensor readings along with the fixes, so it waits until it is needed. */
const FULL_DETAIL_FIXES = 50_000;
const SIMPLIFIED = { simplify: "15", keep_every: "10m" };
const DETAIL_REACH_MS = 30 * 60_000;

/**
 * @typedef {{track: Track, complete: boolean, staleSeconds: number | null}} TrackAnswer
 * @typedef {{fixes: Fix[], complete: boolean, staleSeconds: number | null}} RouteAnswer
 */

export class TrackReader {
  /**
   * The last that may be built on, with the revision's `edits` from before it was read.
   * @type {{track: Track, edits: string} | null}
   */
  #known = null;

  /**
   * @param {string} subject A vehicle's name or a tracker's id.
   * @param {Period} period
   */
  constructor(subject, period) {
    this.subject = subject;
    this.period = period;
  }

  /**
   * @param {AbortSignal} signal
   * @param {string} [edits] Of the revision that was taken just now.
   * @returns {Promise<TrackAnswer>}
   */
  async read(signal, edits) {
    if (this.#known?.edits !== edits) this.#known = null;
    /** @type {Answer<Trips>} */
    const trips = await get(`${devicePath(this.subject)}/trips`, periodQuery(this.period), signal);
    const route = await this.#readRoute(trips.body.fixes, signal);
    const isSimplified = this.#needsSimplifying(trips.body.fixes);
    const known = this.#known?.track;
    // Drawing a route again is costly, and a revision may change for nothing.
    const isSame = JSON.stringify(known?.summary) === JSON.stringify(trips.body);
    const track = known && isSame ? known : new Track(route.fixes, trips.body, isSimplified);
    const staleSeconds = route.staleSeconds ?? trips.staleSeconds;
    this.#known = edits && staleSeconds === null ? { track, edits } : null;
    return { track, complete: route.complete && trips.body.complete, staleSeconds };
  }

  /**
   * Every fix around a time of a simplified track.
   * @param {Track} track
   * @param {number} time
   * @param {AbortSignal} signal
   */
  async readDetail(track, time, signal) {
    const { start, end } = track.spanAround(time, DETAIL_REACH_MS);
    const route = await this.#route({ from: toInstant(start), to: toInstant(end + 1) }, signal);
    return new Track(route.fixes, track.summary);
  }

  /** @param {number} total How many fixes the period has. */
  #needsSimplifying(total) {
    return this.period.end - this.period.start > FULL_DETAIL_MS && total > FULL_DETAIL_FIXES;
  }

  /**
   * Fetches no more than it must. With no edit, a route that has as many fixes has the same ones.
   * @param {number} total How many fixes the period has now.
   * @param {AbortSignal} signal
   * @returns {Promise<RouteAnswer>}
   */
  async #readRoute(total, signal) {
    const known = this.#known?.track;
    const fixes = known?.readings.map(({ fix }) => fix) ?? [];
    if (known?.summary.fixes === total) {
      return { fixes, complete: true, staleSeconds: null };
    }
    const query = periodQuery(this.period);
    if (this.#needsSimplifying(total)) return this.#route({ ...query, ...SIMPLIFIED }, signal);

    if (known && fixes.length > 0 && known.end + 1 < this.period.end) {
      const since = { from: toInstant(known.end + 1), to: toInstant(this.period.end) };
      const rest = await this.#route(since, signal);
      const extended = fixes.concat(rest.fixes);
      if (extended.length === total) return { ...rest, fixes: extended };
    }
    return this.#route(query, signal);
  }

  /**
   * @param {Query} query
   * @param {AbortSignal} signal
   * @returns {Promise<RouteAnswer>}
   */
  async #route(query, signal) {
    /** @type {Answer<Route>} */
    const { body, staleSeconds } = await get(`${devicePath(this.subject)}/route`, query, signal);
    return { fixes: body.fixes, complete: body.complete, staleSeconds };
  }
}
