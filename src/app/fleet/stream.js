/** @import { Box } from "../core/types.js" */
/** @import { Fleet } from "./fleet.js" */
import { request } from "../core/api.js";
import { Signal } from "../core/signal.js";
import { now, setClock } from "../core/time.js";
import { takeTurns } from "./stream-turns.js";

/** The server ticks every 5 s, so a longer silence means a dead connection. */
const SILENCE_MS = 16_000;
const LONGEST_RETRY_MS = 5000;
/** Between the looks of a window that may not hold its stream open. */
const SHORTEST_PAUSE_MS = 1500;

/**
 * Server-sent events, read by hand because EventSource cannot send a token.
 * @param {Response} response
 */
async function* serverEvents(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [unfinished, name, data] = ["", "", ""];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice("event:".length).trim();
      else if (line.startsWith("data:")) data += line.slice("data:".length);
      else if (line.trim() === "") {
        if (data) yield { name, data: JSON.parse(data) };
        [name, data] = ["", ""];
      }
    }
  }
}

/** Feeds the fleet with the positions inside a box, and reconnects for as long as it takes. */
export class PositionStream {
  connection = new Signal(/** @type {"connecting" | "live" | "lost"} */ ("connecting"));
  lostAt = 0;
  /** Whether every position in the box has come, since the box was last set. */
  isLoaded = new Signal(false);

  /**
   * Undefined until one is subscribed to.
   * @type {Box | null | undefined}
   */
  #box;
  #attempt = new AbortController();
  #retryTimer = 0;
  #failures = 0;
  #mayHold = takeTurns();
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    addEventListener("visibilitychange", () => this.#connect());
    this.#mayHold.watch(() => this.#connect());
  }

  /** @param {Box | null} box Null is the whole world. */
  subscribe(box) {
    this.#box = box;
    this.isLoaded.set(false);
    this.#connect();
  }

  async #connect() {
    this.#attempt.abort();
    clearTimeout(this.#retryTimer);
    const attempt = (this.#attempt = new AbortController());
    if (document.hidden || this.#box === undefined) return;

    const openedAt = performance.now();
    // However a stream breaks, the remedy is the same.
    const hasLetGo = await this.#read(this.#box, attempt).catch(() => false);
    attempt.abort();
    if (attempt !== this.#attempt) return;

    const pause = Math.max(SHORTEST_PAUSE_MS, 2 * (performance.now() - openedAt));
    const wait = hasLetGo ? Math.min(pause, LONGEST_RETRY_MS) : this.#noteFailure();
    this.#retryTimer = setTimeout(() => this.#connect(), wait);
  }

  /** @returns {number} Milliseconds to wait. */
  #noteFailure() {
    if (this.connection.value !== "lost") this.lostAt = now();
    this.connection.set("lost");
    const longest = Math.min(LONGEST_RETRY_MS, 500 * 2 ** this.#failures++);
    return longest * (0.5 + Math.random() / 2);
  }

  /**
   * @param {Box | null} box
   * @param {AbortController} attempt
   * @returns {Promise<boolean>} True if it let go of a sound stream, to make room for other windows.
   */
  async #read(box, attempt) {
    const openedAt = performance.now();
    const watchForSilence = () => setTimeout(() => attempt.abort(), SILENCE_MS);
    let watchdog = watchForSilence();
    let isLoading = true;
    const response = await request("stream", { bbox: box?.join(",") }, attempt.signal);
    this.#fleet.streamedBox = box;

    for await (const { name, data } of serverEvents(response)) {
      attempt.signal.throwIfAborted();
      clearTimeout(watchdog);
      watchdog = watchForSilence();
      if (name === "tick") this.#tick(data.now);
      if (name !== "positions") continue;

      this.#fleet.applyPositions(data);
      if (!isLoading || data.loading) continue;
      isLoading = false;
      // Only now is it known which vehicles left the box while nobody was listening.
      this.#fleet.forgetPlacesBefore(openedAt);
      this.isLoaded.set(true);
      if (!this.#mayHold.value) return true;
    }
    return false;
  }

  /** @param {string} serverTime */
  #tick(serverTime) {
    setClock(serverTime);
    this.#failures = 0;
    this.connection.set("live");
  }
}
