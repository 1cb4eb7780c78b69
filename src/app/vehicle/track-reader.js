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

/** @typedef {{track: Track, complete: boolean, staleSeconds: number | null}} TrackAnswer */

export class TrackReader {
  /**
   * The fixes last read, if more may be added to them, and the revision's `edits` before that.
   * @type {{fixes: Fix[], edits: string} | null}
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
    const { start, end } = this.period;
    const query = periodQuery(this.period);
    if (this.#known?.edits !== edits) this.#known = null;
    /** @type {Answer<Trips>} */
    const trips = await get(`${devicePath(this.subject)}/trips`, query, signal);
    const isSimplified = end - start > FULL_DETAIL_MS && trips.body.fixes > FULL_DETAIL_FIXES;
    const route = isSimplified
      ? await this.#route({ ...query, ...SIMPLIFIED }, signal)
      : ((await this.#extended(trips.body.fixes, signal)) ?? (await this.#route(query, signal)));
    const isExact = !isSimplified && route.staleSeconds === null;
    this.#known = isExact && edits ? { fixes: route.body.fixes, edits } : null;
    return {
      track: new Track(route.body.fixes, trips.body, isSimplified),
      complete: route.body.complete && trips.body.complete,
      staleSeconds: route.staleSeconds ?? trips.staleSeconds,
    };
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
    return new Track(route.body.fixes, track.summary);
  }

  /**
   * Fetches only the fixes since the last. Null unless they are all that has been added.
   * @param {number} total How many fixes the period has now.
   * @param {AbortSignal} signal
   * @returns {Promise<Answer<Route> | null>}
   */
  async #extended(total, signal) {
    const known = this.#known?.fixes ?? [];
    const from = Date.parse(known.at(-1)?.time ?? "") + 1;
    const mayHaveGrown = total > known.length && from < this.period.end;
    if (!mayHaveGrown) return null;
    const rest = await this.#route(
      { from: toInstant(from), to: toInstant(this.period.end) },
      signal,
    );
    const fixes = known.concat(rest.body.fixes);
    return fixes.length === total ? { ...rest, body: { ...rest.body, fixes } } : null;
  }

  /**
   * @param {Query} query
   * @param {AbortSignal} signal
   * @returns {Promise<Answer<Route>>}
   */
  #route(query, signal) {
    return get(`${devicePath(this.subject)}/route`, query, signal);
  }
}
