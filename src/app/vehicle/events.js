/** @import { Query } from "../core/api.js" */
/** @import { Period } from "../core/period.js" */
/** @import { Events, FleetEvent } from "../core/types.js" */
import { address } from "../core/address.js";
import { get } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { sentences } from "../core/format.js";
import { periodQuery } from "../core/period.js";
import { Refresher } from "../core/refresher.js";
import { parseInstant } from "../core/time.js";
import { isUrgent } from "../events/kinds.js";

const MOST_EVENTS = 500;
const CUT = `Only the latest ${MOST_EVENTS} events are listed.`;
const INCOMPLETE = "Some events may be missing.";

/** The open vehicle's events. They load apart from its route, which must not wait for them. */
export class VehicleEvents {
  /** @type {FleetEvent[]} */
  list = [];

  /** @type {Query} */
  #query = {};
  #refresher = new Refresher({
    load: (signal) => this.#load(signal),
    warn: (explanation) => this.#show(this.list, `Events may be missing. ${explanation}`),
    clear: (explanation) => this.#show([], `Events are not shown. ${explanation}`),
    leastRestSeconds: 8,
  });
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** The one at the time that is being replayed. */
  get current() {
    const time = parseInstant(address.value.params.time);
    const events = this.list.filter((event) => Date.parse(event.time) === time);
    return events.find(isUrgent) ?? events.at(0);
  }

  /**
   * @param {string} subject A vehicle's name or a tracker's id.
   * @param {Period} period
   */
  follow(subject, period) {
    this.#query = { ...periodQuery(period), device: subject, limit: String(MOST_EVENTS) };
    this.#refresher.follow({ ...periodQuery(period), vehicle: subject });
  }

  stop() {
    this.#refresher.stop();
    this.#show([], "");
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    /** @type {Events} */
    const { events, has_more, complete } = (await get("events", this.#query, signal)).body;
    this.#show(events, sentences(has_more && CUT, !complete && INCOMPLETE));
    return complete;
  }

  /**
   * @param {FleetEvent[]} events
   * @param {string} note
   */
  #show(events, note) {
    this.list = events;
    setText(byId("timeline-note"), note);
    this.#onChange();
  }
}
