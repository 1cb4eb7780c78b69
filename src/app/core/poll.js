import { ApiError, explainFailure, isRefusal } from "./api.js";

const RETRY_SECONDS = 3;

/** Repeats a load, one at a time, and rests while the tab is hidden. */
export class Poller {
  #run = new AbortController();
  #timer = 0;
  #load;
  #onFailure;

  /**
   * @param {(signal: AbortSignal) => Promise<number | null>} load Gives the seconds until the next
   *   load, or null when there is nothing more to learn.
   * @param {(explanation: string) => void} [onFailure]
   */
  constructor(load, onFailure) {
    this.#load = load;
    this.#onFailure = onFailure;
  }

  /** Loads now, abandoning a load that is under way. */
  restart() {
    this.stop();
    this.#run = new AbortController();
    this.#step(this.#run.signal);
  }

  stop() {
    this.#run.abort();
    clearTimeout(this.#timer);
  }

  /** @param {AbortSignal} signal */
  async #step(signal) {
    const seconds = await this.#load(signal).catch((error) =>
      signal.aborted ? null : this.#secondsAfter(error),
    );
    if (signal.aborted || seconds === null) return;
    this.#timer = setTimeout(() => {
      if (!document.hidden) this.#step(signal);
      else addEventListener("visibilitychange", () => this.#step(signal), { once: true, signal });
    }, seconds * 1000);
  }

  /** @param {unknown} error */
  #secondsAfter(error) {
    if (isRefusal(error)) {
      this.#onFailure?.(explainFailure(error));
      return null;
    }
    const seconds = error instanceof ApiError ? error.retrySeconds : RETRY_SECONDS;
    this.#onFailure?.(`${explainFailure(error)} Trying again in ${seconds} s.`);
    return seconds;
  }
}
