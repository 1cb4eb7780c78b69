/** @import { Diagnosis, State } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { devicePath, get, isRefusal } from "../core/api.js";
import { Poller } from "../core/poll.js";
import { Signal } from "../core/signal.js";

const REFRESH_SECONDS = 3;

/**
 * Empty if there is no tracker to ask about. What the register lacks may have been turned away.
 * @param {Fleet} fleet
 * @param {string} subject
 */
function trackerOf(fleet, subject) {
  const vehicle = fleet.find(subject);
  if (vehicle) return vehicle.lacksTracker ? "" : vehicle.id;
  const { trackers, vehicles } = fleet.catalogue.value;
  const isRetired = trackers.has(subject) || vehicles.has(subject);
  return fleet.registerLoaded && !isRetired ? subject : "";
}

/** Follows the server's diagnosis of the tracker that the open vehicle has now. */
export class LatestDiagnosis {
  diagnosis = new Signal(/** @type {Diagnosis | null} */ (null));

  #subject = "";
  #tracker = "";
  /** @type {State | undefined} */
  #state;
  #poller = new Poller((signal) => this.#load(signal));
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    fleet.revision.watch(() => this.follow(this.#subject));
  }

  /** @param {string} subject Empty for none. */
  follow(subject) {
    const tracker = subject && trackerOf(this.#fleet, subject);
    // A new state is asked about at once, so that "Moving" does not stand over "It is silent".
    const state = this.#fleet.find(tracker)?.state;
    this.#subject = subject;
    if (tracker === this.#tracker && state === this.#state) return;

    if (tracker !== this.#tracker) this.diagnosis.set(null);
    this.#tracker = tracker;
    this.#state = state;
    if (tracker) this.#poller.restart();
    else this.#poller.stop();
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const path = `${devicePath(this.#tracker)}/diagnosis`;
    const answer = await get(path, {}, signal).catch((error) => {
      // An installer may be waiting for its first message.
      if (isRefusal(error)) return null;
      throw error;
    });
    if (signal.aborted) return null;
    // The server also answers to a tracker's name, which the panel does not.
    this.diagnosis.set(answer?.body.device === this.#tracker ? answer.body : null);
    return REFRESH_SECONDS;
  }
}
