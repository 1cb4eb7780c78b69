/** @import { Device, Position, PositionChanges, State, VehicleRecord } from "../core/types.js" */
import { compareNames } from "../core/format.js";
import { Signal } from "../core/signal.js";
import { mercatorX, mercatorY } from "../map/mercator.js";
import { Catalogue, distinctGroups, hasRetired } from "./catalogue.js";

/**
 * @typedef {object} Place
 * @property {string} time
 * @property {number} lat
 * @property {number} lon
 * @property {number} x Web Mercator, 0 to 1.
 * @property {number} y
 * @property {number} [speedKmh]
 * @property {number} [heading]
 * @property {number} receivedAt On the page's own clock, performance.now().
 *
 * @typedef {object} Vehicle
 * @property {string} id Its tracker's, or its own name while it has no tracker.
 * @property {string} subject What the address and the API call it: its name, or else the id of a
 *   tracker that is in no vehicle.
 * @property {string} label
 * @property {string} words All that a search looks through.
 * @property {string} searchText
 * @property {State} state
 * @property {string} [group]
 * @property {boolean} [lacksTracker]
 * @property {number} [fixTime]
 * @property {number} [lastSeen]
 * @property {Place} [place] Known only while the stream covers it.
 *
 * @typedef {{text?: string, group?: string, state?: string}} Filter
 */

/**
 * Lets "sisli" find "Şişli".
 * @param {string} text
 */
function fold(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ı", "i");
}

/** Every vehicle that the page knows of: the register, overlaid with streamed positions. */
export class Fleet {
  /** @type {Map<string, Vehicle>} */
  vehicles = new Map();
  /** Counts changes of any kind. */
  revision = new Signal(0);
  /** Counts the vehicles that the stream named before the register did. */
  strangers = new Signal(0);
  groups = new Signal(/** @type {string[]} */ ([]));
  /** With those that are no longer on the map, but have a past. */
  allGroups = new Signal(/** @type {string[]} */ ([]));
  catalogue = new Signal(new Catalogue());
  registerLoaded = false;

  /** @type {Map<string, Vehicle>} */
  #bySubject = new Map();
  /** @type {Filter} */
  #filter = {};
  /** @type {Vehicle[] | null} */
  #sorted = null;
  /** @type {{matches: Vehicle[], countByState: Record<State, number>} | null} */
  #filtered = null;

  /** @param {string} subject A tracker's id or a vehicle's name. */
  find(subject = "") {
    return this.vehicles.get(subject) ?? this.vehicles.get(this.#bySubject.get(subject)?.id ?? "");
  }

  /** @param {Filter} filter */
  setFilter(filter) {
    this.#filter = filter;
    this.#changed();
  }

  /** The vehicles that pass the filter, by name; the counts ignore the filter on state. */
  get filtered() {
    if (this.#filtered) return this.#filtered;
    this.#sorted ??= [...this.vehicles.values()].sort((a, b) => compareNames(a.label, b.label));
    const { text = "", group, state } = this.#filter;
    const words = fold(text).split(/\s+/).filter(Boolean);
    const countByState = { moving: 0, stopped: 0, catching_up: 0, offline: 0, held: 0 };
    const matches = this.#sorted.filter((vehicle) => {
      if (group && vehicle.group !== group) return false;
      if (!words.every((word) => vehicle.searchText.includes(word))) return false;
      countByState[vehicle.state]++;
      return !state || vehicle.state === state;
    });
    return (this.#filtered = { matches, countByState });
  }

  /**
   * @param {Catalogue} catalogue
   * @param {number} askedAt What was streamed after this is newer than the register.
   */
  applyRegister(catalogue, askedAt) {
    /** @param {Vehicle} vehicle */
    const streamedSince = (vehicle) => (vehicle.place?.receivedAt ?? 0) > askedAt;
    const unlisted = new Map(this.vehicles);
    this.#bySubject.clear();

    for (const device of catalogue.trackers.values()) {
      if (device.retired) continue;
      const vehicle = this.#findOrAdd(device.device);
      unlisted.delete(vehicle.id);
      this.#describe(vehicle, device, catalogue.vehicles.get(device.vehicle ?? ""));
      if (streamedSince(vehicle)) continue;
      vehicle.state = device.state;
      vehicle.fixTime = device.last_fix ? Date.parse(device.last_fix) : undefined;
      vehicle.lastSeen = device.last_seen ? Date.parse(device.last_seen) : undefined;
    }
    for (const record of catalogue.vehicles.values()) {
      const isListed = this.#bySubject.has(record.name) || catalogue.trackers.has(record.name);
      if (isListed || hasRetired(record)) continue;
      unlisted.delete(record.name);
      this.#describe(this.#findOrAdd(record.name), undefined, record);
    }
    for (const vehicle of unlisted.values()) if (!streamedSince(vehicle)) this.#remove(vehicle.id);

    this.registerLoaded = true;
    this.catalogue.set(catalogue);
    this.allGroups.set(catalogue.groups);
    this.groups.set(distinctGroups([...this.vehicles.values()].map(({ group }) => group)));
    this.#changed();
  }

  /** @param {PositionChanges} changes */
  applyPositions({ positions, removed = [] }) {
    const receivedAt = performance.now();
    for (const id of removed) this.#remove(id);
    const known = this.vehicles.size;
    for (const position of positions) this.#place(position, receivedAt);
    this.strangers.set(this.strangers.value + this.vehicles.size - known);
    this.#changed();
  }

  /** @param {(place: Place) => boolean} isOutOfDate */
  forgetPlaces(isOutOfDate) {
    for (const vehicle of this.vehicles.values()) {
      if (vehicle.place && isOutOfDate(vehicle.place)) vehicle.place = undefined;
    }
    this.#changed();
  }

  /**
   * @param {Position} position
   * @param {number} receivedAt
   */
  #place({ device, state, time, last_seen, lat, lon, speed_kmh, heading }, receivedAt) {
    const vehicle = this.#findOrAdd(device);
    const [x, y] = [mercatorX(lon), mercatorY(lat)];
    vehicle.state = state ?? vehicle.state;
    vehicle.fixTime = Date.parse(time);
    vehicle.lastSeen = Date.parse(last_seen);
    vehicle.place = { time, lat, lon, x, y, speedKmh: speed_kmh, heading, receivedAt };
  }

  /** @param {string} id */
  #findOrAdd(id) {
    let vehicle = this.vehicles.get(id);
    if (!vehicle) {
      vehicle = { id, subject: id, label: id, words: id, searchText: fold(id), state: "offline" };
      this.vehicles.set(id, vehicle);
      this.#sorted = null;
    }
    return vehicle;
  }

  /**
   * @param {Vehicle} vehicle
   * @param {Device | undefined} tracker
   * @param {VehicleRecord | undefined} record
   */
  #describe(vehicle, tracker, record) {
    vehicle.subject = tracker?.vehicle ?? vehicle.id;
    vehicle.group = tracker?.vehicle_group ?? tracker?.group ?? record?.group ?? undefined;
    vehicle.lacksTracker = !tracker;
    this.#bySubject.set(vehicle.subject, vehicle);

    const label = tracker?.vehicle || tracker?.name || vehicle.id;
    const fields = Object.values(record?.fields ?? {});
    const words = [label, vehicle.id, tracker?.name, ...fields].join("\n");
    // Folding and sorting a large fleet afresh would be felt.
    if (vehicle.words === words) return;
    vehicle.label = label;
    vehicle.words = words;
    vehicle.searchText = fold(words);
    this.#sorted = null;
  }

  /** @param {string} id */
  #remove(id) {
    if (this.vehicles.delete(id)) this.#sorted = null;
  }

  #changed() {
    this.#filtered = null;
    this.revision.set(this.revision.value + 1);
  }
}
