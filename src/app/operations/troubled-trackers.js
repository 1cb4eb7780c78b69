/** @import { Diagnoses, Diagnosis } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { get } from "../core/api.js";
import { byId, element, setChildren, setText, withCode } from "../core/dom.js";
import { count } from "../core/format.js";
import { senderLink } from "./sender.js";

const MOST_ROWS = 20;

/**
 * @param {Diagnosis} diagnosis
 * @param {Fleet} fleet
 */
function trackerItem({ device, problems }, fleet) {
  return element(
    "li",
    {},
    ...senderLink(device, fleet),
    ...problems.map(({ explanation }) => element("p", {}, ...withCode(explanation))),
  );
}

/** The trackers that are in contact, and yet have a fault or a wrong clock. */
export class TroubledTrackers {
  /** @type {Diagnosis[]} */
  #listed = [];
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    fleet.catalogue.watch(() => this.#render());
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    /** @type {Diagnoses} */
    const { devices, count: total } = (await get("diagnoses", {}, signal)).body;
    this.#listed = devices.slice(0, MOST_ROWS);
    this.#render();
    const unlisted = total - this.#listed.length;
    const more = unlisted > 0 ? `Not listed: ${count(unlisted)} more.` : "";
    const none = "None. Silent and held trackers are in the map's list, as Offline and Held.";
    setText(byId("troubled-trackers-note"), total === 0 ? none : more);
  }

  #render() {
    setChildren(
      byId("troubled-trackers"),
      this.#listed.map((diagnosis) => trackerItem(diagnosis, this.#fleet)),
    );
  }
}
