/** @import { ZoneRecord } from "../core/types.js" */
/** @import { SearchKeys } from "../fleet/search.js" */
/** @import { Place } from "./shape.js" */
import { address, watchAddress } from "../core/address.js";
import { edits, get } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { compareNames } from "../core/format.js";
import { Refresher } from "../core/refresher.js";
import { Signal } from "../core/signal.js";
import { searchKeys } from "../fleet/search.js";
import { Shape } from "./shape.js";

/** @typedef {{name: string, group: string | null, shape: Shape, keys: SearchKeys}} Zone */

/** A revision needs a period, and one before any fix costs the least. */
const NO_FIXES = { from: "1995-01-01", to: "1995-01-01" };

/** @param {{view: string}} shown */
const needsZones = ({ view }) => view === "map" || view === "events";

/** Every zone, kept up to date while the map or the Events page is shown. */
export class ZoneList {
  /** By name, largest first. */
  all = new Signal(/** @type {Map<string, Zone>} */ (new Map()));
  /** @type {Zone[]} */
  inNameOrder = [];

  constructor() {
    /** @param {string} explanation */
    const warn = (explanation) =>
      setText(byId("zones-note"), `Zones may be missing or old. ${explanation}`);
    const refresher = new Refresher({
      load: (signal) => this.#load(signal),
      warn,
      clear: warn,
      leastRestSeconds: 4,
      changesWith: "edits",
    });
    let hasBegun = false;
    edits.watch(() => hasBegun && needsZones(address.value) && refresher.resume());
    watchAddress(needsZones, (isShown) => {
      if (!isShown) refresher.stop();
      else if (hasBegun) refresher.resume();
      else refresher.follow(NO_FIXES);
      hasBegun ||= isShown;
    });
  }

  /**
   * Those that hold a place, smallest first.
   * @param {Place} place
   */
  at(place) {
    return [...this.all.value.values()].filter(({ shape }) => shape.contains(place)).reverse();
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    /** @type {ZoneRecord[]} */
    const records = (await get("zones", {}, signal)).body.zones;
    records.sort((a, b) => b.area_m2 - a.area_m2);
    /** @type {Map<string, Zone>} */
    const zones = new Map();
    for (const record of records) {
      const { name, group } = record;
      const keys = searchKeys(name, "", []);
      zones.set(name, { name, group, shape: Shape.ofZone(record), keys });
    }
    this.inNameOrder = [...zones.values()].sort((a, b) => compareNames(a.name, b.name));
    this.all.set(zones);
    setText(byId("zones-note"), "");
    return true;
  }
}
