// Zones as the server has them.
/** @import { ZoneRecord } from "../core/types.js" */
import { get } from "../core/api.js";
import { quoted } from "../core/format.js";
import { confirmRemoval } from "../editing/removal.js";

/** @typedef {ZoneRecord & {version: string}} SavedZone */

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<SavedZone[]>}
 */
export const loadZones = async (signal) => (await get("zones", {}, signal)).body.zones;

/** @param {string} name */
export const loadZone = async (name) => (await loadZones()).find((zone) => zone.name === name);

/** @param {SavedZone} zone */
export function deleteZone({ name, version }) {
  return confirmRemoval({
    path: "zones",
    query: { name, version },
    what: `the zone ${quoted(name)}`,
    consequence:
      "Log books and reports will no longer call this place by its name, for past days too. This cannot be undone.",
  });
}
