/** @import { Box, Device, Position, PositionChanges, State, VehicleRecord } from "../core/types.js" */
/** @import { SearchKeys } from "./search.js" */
import { compareNames } from "../core/format.js";
import { Signal } from "../core/signal.js";
import { boxContains, mercatorX, mercatorY } from "../map/mercator.js";
import { Catalogue, distinctGroups, hasRetired } from "./catalogue.js";
import { search, searchKeys } from "./search.js";

/**
 * @typedef {object} Place
 * @property {number} lat
 * @property {number} lon
 * @property {number} x Web Mercator, 0 to 1.
 * @property {number} y
 * @property {number} [heading]
 *
 * @typedef {object} Vehicle
 * @property {string} id Its tracker's, or its own name while it has no tracker.
 * @property {string} subject What the address and the API call it: its name, or else the id of a
 *   tracker that is in no vehicle.
 * @property {string} label
 * @property {string} words Its label and details, to notice when they change.
 * @property {SearchKeys} keys
 * @property {State} state
 * @property {string} [group]
 * @property {boolean} [lacksTracker]
 * @property {number} [fixTime]
 * @property {number} [lastSeen]
 * @property {number} [speedKmh] At `fixTime`.
 * @property {number} placedAt When its position last came, on the page's own clock.
 * @property {Place} [place] Known only while something keeps it current: the stream, or the panel.
 *
 * @typedef {{text?: string, group?: string, state?: string}} Filter
 */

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
  /**
   * What the stream covers. Null is the whole world.
   * @type {Box | null}
   */
  streamedBox = null;

  /** @type {Map<string, Vehicle>} */
  #bySubject = new Map();
  /** @type {Filter} */
  #filter = {};
  /** @type {Vehicle[] | null} */
  #sorted = null;
  /** @type {{among: Vehicle[], text: string, vehicles: Vehicle[]} | null} */
  #found = null;
  /** @type {Vehicle | undefined} */
  #watched;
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

  /** The vehicles that pass the filter, best match first; the counts ignore the filter on state. */
  get filtered() {
    if (this.#filtered) return this.#filtered;
    const { text = "", group, state } = this.#filter;
    const countByState = { moving: 0, stopped: 0, catching_up: 0, offline: 0, held: 0 };
    const matches = this.#search(text).filter((vehicle) => {
      if (group && vehicle.group !== group) return false;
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
    const streamedSince = (vehicle) => vehicle.placedAt > askedAt;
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
      vehicle.speedKmh = device.speed_kmh ?? undefined;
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

  /**
   * Keeps one vehicle's place wherever it goes. The caller keeps that current.
   * @param {Vehicle | undefined} vehicle
   */
  watch(vehicle) {
    const before = this.#watched;
    this.#watched = vehicle;
    if (before !== vehicle && before?.place && !this.#isStreamed(before.place)) {
      this.forgetPlace(before);
    }
  }

  /** @param {Vehicle} vehicle */
  forgetPlace(vehicle) {
    vehicle.place = undefined;
    this.#changed();
  }

  /** @param {number} time On the page's own clock. */
  forgetPlacesBefore(time) {
    for (const vehicle of this.vehicles.values()) {
      if (vehicle.placedAt < time && vehicle !== this.#watched) vehicle.place = undefined;
    }
    this.#changed();
  }

  /** @param {{lat: number, lon: number}} place */
  #isStreamed(place) {
    return !this.streamedBox || boxContains(this.streamedBox, place);
  }

  /**
   * Positions change twice a second and names seldom, so a search is kept until a name does.
   * @param {string} text
   */
  #search(text) {
    this.#sorted ??= [...this.vehicles.values()].sort((a, b) => compareNames(a.label, b.label));
    if (this.#found?.among !== this.#sorted || this.#found.text !== text) {
      this.#found = { among: this.#sorted, text, vehicles: search(this.#sorted, text) };
    }
    return this.#found.vehicles;
  }

  /**
   * @param {Position} position
   * @param {number} receivedAt
   */
  #place(position, receivedAt) {
    const { device, state, time, last_seen, lat, lon, speed_kmh, heading } = position;
    const vehicle = this.#findOrAdd(device);
    vehicle.state = state;
    vehicle.fixTime = Date.parse(time);
    vehicle.lastSeen = Date.parse(last_seen);
    vehicle.speedKmh = speed_kmh;
    vehicle.placedAt = receivedAt;
    const isKept = vehicle === this.#watched || this.#isStreamed(position);
    vehicle.place = isKept
      ? { lat, lon, x: mercatorX(lon), y: mercatorY(lat), heading }
      : undefined;
  }

  /** @param {string} id */
  #findOrAdd(id) {
    let vehicle = this.vehicles.get(id);
    if (!vehicle) {
      const keys = searchKeys(id, id, []);
      vehicle = { id, subject: id, label: id, words: id, keys, state: "offline", placedAt: 0 };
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
    const details = Object.values(record?.fields ?? {});
    if (tracker?.name) details.push(tracker.name);
    const words = [label, ...details].join("\n");
    // Folding and sorting a large fleet afresh would be felt.
    if (vehicle.words === words) return;
    vehicle.label = label;
    vehicle.words = words;
    vehicle.keys = searchKeys(label, vehicle.id, details);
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
