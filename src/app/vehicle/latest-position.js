/** @import { Position } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { devicePath, get, isRefusal } from "../core/api.js";
import { Poller } from "../core/poll.js";
import { Signal } from "../core/signal.js";

const REFRESH_SECONDS = 3;
const WAIT_SECONDS = 0.25;

/** Follows the open vehicle. The stream has no sensor values, and nothing from outside the view. */
export class LatestPosition {
  position = new Signal(/** @type {Position | null} */ (null));

  #subject = "";
  #poller = new Poller((signal) => this.#load(signal));
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    fleet.revision.watch(() => {
      const vehicle = fleet.find(this.#subject);
      fleet.watch(vehicle);
      // It may have been erased, or have had its tracker swapped.
      if (this.position.value?.device !== vehicle?.id) this.position.set(null);
    });
  }

  /** @param {string} subject Empty for none. */
  follow(subject) {
    this.#subject = subject;
    this.position.set(null);
    this.#fleet.watch(this.#fleet.find(subject));
    if (subject) this.#poller.restart();
    else this.#poller.stop();
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const fleet = this.#fleet;
    const vehicle = fleet.find(this.#subject);
    if (!vehicle || (vehicle.fixTime === undefined && !vehicle.place)) return WAIT_SECONDS;
    const askedAt = performance.now();
    const answer = await get(`${devicePath(vehicle.id)}/position`, {}, signal).catch((error) => {
      if (isRefusal(error)) return null;
      throw error;
    });
    // An answer that was on its way must not bring a removed vehicle back.
    if (fleet.find(this.#subject) !== vehicle) return WAIT_SECONDS;

    this.position.set(answer?.body ?? null);
    if (vehicle.placedAt > askedAt) return REFRESH_SECONDS;
    if (answer) fleet.applyPositions({ positions: [answer.body] });
    else fleet.forgetPlace(vehicle);
    return REFRESH_SECONDS;
  }
}
