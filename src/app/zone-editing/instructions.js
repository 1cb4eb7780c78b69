// What to do next with a draft, in the words of the reader's device.
/** @import { Draft, Polygon } from "./draft.js" */
import { counted, sentences } from "../core/format.js";
import { LEAST_CORNERS, countCorners } from "./draft.js";

const byTouch = matchMedia("(pointer: coarse)");

/**
 * Empty for a plain outline.
 * @param {Polygon} polygon
 */
export function spellPartsAndHoles({ parts }) {
  const holes = parts.flat().length - parts.length;
  const words = [
    parts.length > 1 && counted(parts.length, "part"),
    holes && counted(holes, "hole"),
  ];
  return words.filter(Boolean).join(" and ");
}

/**
 * @param {Draft} draft
 * @param {boolean} isCrowded
 */
export function instructionsFor(draft, isCrowded) {
  const press = byTouch.matches ? "Tap" : "Click";
  if (draft.kind === "circle") {
    if (!draft.centre) return `${press} the map at the middle of the zone.`;
    return "Drag the middle to move the circle, or the dot on its edge to resize it.";
  }
  if (draft.isOpen) {
    const corners = countCorners(draft);
    if (corners === 0) return `${press} the map at the first corner.`;
    if (corners < LEAST_CORNERS) return `${press} the next corner.`;
    return `${press} the next corner, or the first one to finish.`;
  }
  const pieces = spellPartsAndHoles(draft);
  return sentences(
    isCrowded
      ? "Zoom in to change its corners."
      : `Drag a corner to move it, or a + to add one. ${press} a corner to choose it.`,
    pieces && `It has ${pieces}, and is saved that way.`,
  );
}
