/** @import { Box } from "../core/types.js" */
/** @import { Fleet } from "./fleet.js" */
import { request } from "../core/api.js";
import { Signal } from "../core/signal.js";
import { now, setClock } from "../core/time.js";
import { boxContains } from "../map/mercator.js";

/** The server ticks every 5 s, so a longer silence means a dead connection. */
const SILENCE_MS = 16_000;
const LONGEST_RETRY_MS = 5000;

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

  /** @type {Box | null} */
  #box = null;
  #attempt = new AbortController();
  #retryTimer = 0;
  #failures = 0;
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    // Browsers allow six connections to a host, which hidden tabs would soon use up.
    addEventListener("visibilitychange", () => this.#connect());
  }

  /** @param {Box | null} box Null is the whole world. */
  subscribe(box) {
    const previous = this.#box;
    if (previous) this.#fleet.forgetPlaces((place) => !boxContains(previous, place));
    this.#box = box;
    this.#connect();
  }

  async #connect() {
    this.#attempt.abort();
    clearTimeout(this.#retryTimer);
    const attempt = (this.#attempt = new AbortController());
    if (document.hidden) return;

    // However a stream ends, the remedy is the same.
    await this.#read(attempt).catch(() => attempt.abort());
    if (attempt !== this.#attempt) return;

    if (this.connection.value !== "lost") this.lostAt = now();
    this.connection.set("lost");
    const wait = Math.min(LONGEST_RETRY_MS, 500 * 2 ** this.#failures++);
    this.#retryTimer = setTimeout(() => this.#connect(), wait * (0.5 + Math.random() / 2));
  }

  /** @param {AbortController} attempt */
  async #read(attempt) {
    const openedAt = performance.now();
    const watchForSilence = () => setTimeout(() => attempt.abort(), SILENCE_MS);
    let watchdog = watchForSilence();
    let ticks = 0;
    const response = await request("stream", { bbox: this.#box?.join(",") }, attempt.signal);

    for await (const { name, data } of serverEvents(response)) {
      if (attempt.signal.aborted) return;
      clearTimeout(watchdog);
      watchdog = watchForSilence();
      if (name === "positions") this.#fleet.applyPositions(data);
      if (name !== "tick") continue;

      setClock(data.now);
      this.#failures = 0;
      this.connection.set("live");
      // By now everything in the box has been sent, so the rest left while nobody was listening.
      if (++ticks === 2) this.#fleet.forgetPlaces((place) => place.receivedAt < openedAt);
    }
  }
}
