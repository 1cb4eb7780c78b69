// The one way in which a view of history learns that its data has changed.
import { explainFailure, get, isRefusal } from "./api.js";
import { Poller } from "./poll.js";

const ASK_EVERY_SECONDS = 2;
/** Loading takes at most one part in this many of the time, which spares the server and the link. */
const REST_PER_LOAD = 10;
const REST_AFTER_REFUSAL_SECONDS = 10;

/**
 * @typedef {{from: string, to: string, vehicle?: string}} Scope What a view's figures are about.
 *
 * @typedef {object} RefreshedView
 * @property {(signal: AbortSignal) => Promise<boolean>} load Fetches and shows the figures. Gives
 *   false if they should be loaded again even if nothing changes.
 * @property {(explanation: string) => void} warn The figures that are shown may be old.
 * @property {(explanation: string) => void} clear There are no figures to show.
 * @property {number} leastRestSeconds Between two loads.
 */

/** Asks for the revision of a view's history, and loads the view whenever that has changed. */
export class Refresher {
  /** @type {Scope | undefined} */
  #scope;
  /** @type {string | null} */
  #shownRevision = null;
  #restsUntil = 0;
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
    const restSeconds = (this.#restsUntil - performance.now()) / 1000;
    if (restSeconds > 0) return restSeconds;
    // A busy server may still have a saved answer, and any other failure shows in the load too.
    const answer = await get("revision", this.#scope, signal).catch(() => null);
    signal.throwIfAborted();
    /** @type {string | null} */
    const revision = answer?.body.revision ?? null;
    if (revision === null || revision !== this.#shownRevision) await this.#load(revision, signal);
    return ASK_EVERY_SECONDS;
  }

  /**
   * @param {string | null} revision
   * @param {AbortSignal} signal
   */
  async #load(revision, signal) {
    const startedAt = performance.now();
    this.#shownRevision = null;
    try {
      const isSettled = await this.#view.load(signal);
      signal.throwIfAborted();
      if (isSettled) this.#shownRevision = revision;
      const loadSeconds = (performance.now() - startedAt) / 1000;
      this.#rest(Math.max(this.#view.leastRestSeconds, loadSeconds * REST_PER_LOAD));
    } catch (error) {
      if (signal.aborted || !isRefusal(error)) throw error;
      this.#view.clear(explainFailure(error));
      this.#shownRevision = revision;
      if (revision === null) this.#rest(REST_AFTER_REFUSAL_SECONDS);
    }
  }

  /** @param {number} seconds */
  #rest(seconds) {
    this.#restsUntil = performance.now() + seconds * 1000;
  }
}
