/** @import { BaseMap } from "../core/types.js" */

/** @type {Record<string, string>} */
const ENTITIES = { copy: "©", amp: "&", nbsp: " ", mdash: "—", ndash: "–", quot: '"' };

/**
 * A tile file's credit often holds HTML. Only its words are shown.
 * @param {BaseMap} baseMap
 */
export function creditOf({ kind, attribution }) {
  if (kind === "none") return "Natural Earth";
  return (attribution ?? "")
    .replace(/<[^>]*>/g, "")
    .replace(/&(#\d{1,5}|\w+);/g, (entity, name) =>
      name.startsWith("#")
        ? String.fromCodePoint(Number(name.slice(1)))
        : (ENTITIES[name] ?? entity),
    )
    .replace(/\s+/g, " ");
}
