// The one way in which a view of history learns that its data has changed.
/** @import { Revision } from "./types.js" */
import { explainFailure, get, isRefusal } from "./api.js";
import { Poller } from "./poll.js";

const ASK_EVERY_SECONDS = 2;
/** Loading takes at most one part in this many of the time, which spares the server and the link. */
const REST_PER_LOAD = 10;
const LONGEST_REST_SECONDS = 60;
/** A view that is to stay behind for longer says so. */
const LONGEST_QUIET_REST_SECONDS = 10;
const BEHIND = "Newer data has arrived, and will be shown here within a minute.";

/**
 * @typedef {{from: string, to: string, vehicle?: string}} Scope What a view's figures are about.
 *
 * @typedef {object} RefreshedView
 * @property {(signal: AbortSignal, edits?: string) => Promise<boolean>} load Fetches and shows the
 *   figures. Gives false if they should be loaded again even if nothing changes.
 * @property {(explanation: string) => void} warn The figures that are shown may be old.
 * @property {(explanation: string) => void} clear There are no figures to show.
 * @property {number} leastRestSeconds Between two loads.
 * @property {keyof Revision} [changesWith] "edits" for a view that no fix or event can change.
 */

/** Asks for the revision of a view's history, and loads the view whenever that has changed. */
export class Refresher {
  /** @type {Scope | undefined} */
  #scope;
  /** @type {string | null} */
  #shownRevision = null;
  #restsUntil = 0;
  #lastLoadSeconds = 0;
  #view;
  #poller;

  /** @param {RefreshedView} view */
  constructor(view) {
    this.#view = view;
    this.#poller = new Poller((signal) => this.#check(signal), view.warn);
  }

  /** @param {Scope} scope */
  follow(scope) {
    this.#scope = scope;
    this.#shownRevision = null;
    this.#lastLoadSeconds = 0;
    this.resume();
  }

  /** Goes on with the same scope, and loads only if it has changed meanwhile. */
  resume() {
    this.#restsUntil = 0;
    this.#poller.restart();
  }

  stop() {
    this.#poller.stop();
  }

  /** @param {AbortSignal} signal */
  async #check(signal) {
    // A busy server may still have a saved answer, and any other failure shows in the load too.
    const answer = await get("revision", this.#scope, signal).catch(() => null);
    signal.throwIfAborted();
    /** @type {Revision | undefined} */
    const latest = answer?.body;
    if (latest && this.#revisionIn(latest) === this.#shownRevision) return ASK_EVERY_SECONDS;

    const restSeconds = (this.#restsUntil - performance.now()) / 1000;
    if (restSeconds <= 0) {
      await this.#load(latest, signal);
      return ASK_EVERY_SECONDS;
    }
    // An answer that was not settled has a note of its own.
    const hasChanged = latest && this.#shownRevision;
    if (hasChanged && restSeconds > LONGEST_QUIET_REST_SECONDS) this.#view.warn(BEHIND);
    return restSeconds;
  }

  /**
   * @param {Revision | undefined} latest
   * @param {AbortSignal} signal
   */
  async #load(latest, signal) {
    const startedAt = performance.now();
    const revision = latest ? this.#revisionIn(latest) : null;
    this.#shownRevision = null;
    try {
      const isSettled = await this.#view.load(signal, latest?.edits);
      signal.throwIfAborted();
      if (isSettled) this.#shownRevision = revision;
      this.#restAfter((performance.now() - startedAt) / 1000);
    } catch (error) {
      if (signal.aborted || !isRefusal(error)) throw error;
      this.#view.clear(explainFailure(error));
      this.#shownRevision = revision;
      if (!latest) this.#rest(LONGEST_QUIET_REST_SECONDS);
    }
  }

  /** @param {Revision} answer */
  #revisionIn(answer) {
    return answer[this.#view.changesWith ?? "revision"];
  }

  /** @param {number} loadSeconds */
  #restAfter(loadSeconds) {
    // One slow load may have been a stall or a cold cache.
    const usualSeconds = Math.min(loadSeconds, this.#lastLoadSeconds);
    this.#lastLoadSeconds = loadSeconds;
    const earned = Math.min(usualSeconds * REST_PER_LOAD, LONGEST_REST_SECONDS);
    this.#rest(Math.max(this.#view.leastRestSeconds, earned));
  }

  /** @param {number} seconds */
  #rest(seconds) {
    this.#restsUntil = performance.now() + seconds * 1000;
  }
}
