// How the rest of the app opens the zone editor, and learns that it is open.
/** @import { Place } from "../places/shape.js" */
import { mayDispatch, mayEditGroup } from "../core/account.js";
import { Signal } from "../core/signal.js";

/** @typedef {{name?: string, centre?: Place}} EditorRequest Without a name, it is for a new zone. */

export const editorRequest = new Signal(/** @type {EditorRequest | null} */ (null));

/** Meanwhile a click on the map is the editor's. */
export const isEditingZone = new Signal(false);

/** @param {{group: string | null}} zone */
export const mayEditZone = ({ group }) => mayDispatch() && mayEditGroup(group);

/** @param {Place} [centre] It begins as a circle there. */
export const drawZone = (centre) => editorRequest.set({ centre });

/** @param {string} name */
export const editZone = (name) => editorRequest.set({ name });
