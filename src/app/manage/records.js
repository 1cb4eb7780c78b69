// What the sections share in fetching and showing their records.
/** @import { Fleet } from "../fleet/fleet.js" */
import { get } from "../core/api.js";
import { compareNames } from "../core/format.js";
import { clockTime, dateOf, spellDate } from "../core/time.js";
import { Mistake } from "../editing/refusal.js";

/**
 * @param {string} path A collection whose answer has a list of the same name.
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export const loadList = async (path, signal) => (await get(path, {}, signal)).body[path];

/**
 * @template {{name: string}} Row
 * @param {Row[]} rows
 */
export const byName = (rows) => rows.sort((a, b) => compareNames(a.name, b.name));

/**
 * A list may be seconds old, so a form opens on the record as it is now.
 * @template Row
 * @param {Promise<Row | undefined>} loading
 */
export async function stillThere(loading) {
  const record = await loading;
  if (record === undefined) throw new Mistake("Somebody else has just removed or renamed it.");
  return record;
}

/**
 * The register that the map keeps, so that a large one is not fetched twice.
 * @param {Fleet} fleet
 */
export async function loadedCatalogue(fleet) {
  if (!fleet.registerLoaded) {
    await new Promise((resolve) =>
      fleet.catalogue.watch(() => fleet.registerLoaded && resolve(null)),
    );
  }
  return fleet.catalogue.value;
}

/** @param {string} date */
export const spellDay = (date) =>
  spellDate(date, { day: "numeric", month: "short", year: "numeric" });

/** @param {string} instant */
export function spellInstant(instant) {
  const time = Date.parse(instant);
  return `${spellDay(dateOf(time))}, ${clockTime(time)}`;
}
